import type { A_Expr, Node, SelectStmt } from 'libpg-query';
import { digest } from '../../common/keys.js';
import { quoteName } from '../quote.js';
import { columnOf, type FactFinder } from './facts.js';
import type { Column } from './scope.js';
import { treatsRowsApart, type Query } from './survey.js';
import { as, conjunctsOf, namesOf, walk, withoutCasts } from './syntax.js';
import type { ValueList } from './values.js';

export interface SortKey {
  readonly position: number;
  readonly type: 'integer' | 'time' | 'bytes';
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

/** How a statement's rows fall apart by the value that each matched in a list. */
export interface Split {
  readonly list: ValueList;
  /** The numbers of the parameters outside the list, in the order in which `identity` has them. */
  readonly otherParameters: readonly number[];
  /** A digest of the statement, whatever the length of its list. */
  readonly identity: string;
  /** Where a row shows its value. */
  readonly position: number;
  /** The parameter of an OFFSET, which must be 0. */
  readonly offsetParameter: number | undefined;
  readonly order: readonly SortKey[];
  /** With no ORDER BY, an expression for where in its table a row lies, if that can be asked. */
  readonly ctid: string | undefined;
}

/** `mentions` has each mention of a parameter. `isWorthIt` says if a list would confine a table. */
export function findSplit(
  select: SelectStmt,
  query: Query,
  finder: FactFinder,
  mentions: readonly number[],
  isWorthIt: (list: ValueList) => boolean,
): Split | undefined {
  if (!query.source || query.row.open || !treatsRowsApart(select)) return undefined;
  const offsetParameter = as('ParamRef', withoutCasts(select.limitOffset))?.number;
  const order = (select.sortClause ?? []).map((node) => sortKeyOf(node, query));
  if ((select.limitOffset && !offsetParameter) || !order.every((key) => !!key)) return undefined;

  for (const node of conjunctsOf(select.whereClause)) {
    const comparison = as('A_Expr', node);
    const match = comparison && comparison.kind !== 'AEXPR_OP' && finder.matches.get(comparison);
    if (!match || !isWorthIt(match.list)) continue;
    const { list, column } = match;
    const position = query.source.columns.indexOf(column);
    const listParameters = list.operands.map((one) => ('parameter' in one ? one.parameter : 0));
    const inList = new Set(listParameters);
    const otherParameters = mentions.filter((number) => !inList.has(number));
    const usedOnce = inList.size === list.operands.length && !inList.has(0);
    if (position < 0 || !usedOnce || otherParameters.length + inList.size !== mentions.length) {
      continue;
    }
    const identity = identityOf(select, comparison, otherParameters);
    if (identity) {
      const plain = order.length === 0 && !select.groupClause && !select.distinctClause;
      const ctid = plain ? ctidOf(column, query.source) : undefined;
      return {
        list,
        otherParameters,
        identity,
        position,
        offsetParameter,
        order,
        ctid,
      };
    }
  }
  return undefined;
}

export function mentionsOf(tree: unknown): Node[] {
  const mentions: Node[] = [];
  walk(tree, (node) => !('ParamRef' in node && mentions.push(node)));
  return mentions;
}

function ctidOf(column: Column, source: NonNullable<Query['source']>): string | undefined {
  const range = source.scope.ranges.find(({ fields }) =>
    fields.some((field) => field.column === column),
  );
  if (!range?.hasCtid) return undefined;
  // Asking for it rules out a scan of an index alone, and another plan may give another order.
  const readsTable = range.fields.some(
    ({ column: own }) => own.unindexed && source.columns.includes(own),
  );
  if (!readsTable) return undefined;
  const path = [range.schema, range.name].flatMap((name) => (name ? quoteName(name) : []));
  return `${path.join('.')}.ctid`;
}

function identityOf(select: SelectStmt, comparison: A_Expr, others: readonly number[]) {
  const print = (tree: unknown) =>
    JSON.stringify(tree, (key, part: unknown) => {
      if (/location$|list_(start|end)$/.test(key)) return undefined;
      if (part === items) return [...spellings];
      return key === 'number' ? others.indexOf(part as number) : part;
    });
  const { rexpr } = comparison;
  const items = as('List', rexpr)?.items ?? as('A_ArrayExpr', rexpr)?.elements ?? [];
  const spellings = new Set(items.map(print));
  // Under different casts, a value could be refused in one place of the list and not in another.
  return spellings.size > 1 ? undefined : digest(print(select));
}

/** Only an output column whose text can be put in Postgres's order without a collation. */
function sortKeyOf(node: Node, { row, source }: Query): SortKey | undefined {
  const { node: expression, sortby_dir, sortby_nulls, useOp } = as('SortBy', node) ?? {};
  if (!source || useOp) return undefined;
  const name = namesOf(as('ColumnRef', expression)?.fields);
  // A bare name means an output before it means a column.
  let position = name.length === 1 ? row.fields.findIndex((field) => field.name === name[0]) : -1;
  if (position < 0) {
    const column = columnOf(expression, source.scope);
    const mayBeHidden = name.length === 1 && row.fields.some((field) => field.name === undefined);
    if (column && !mayBeHidden) position = source.columns.indexOf(column);
  }
  const { family, name: typeName = '' } = source.columns[position]?.type ?? {};
  let type: SortKey['type'];
  if (family === 'integer') type = 'integer';
  else if (family === 'uuid' || family === 'boolean') type = 'bytes';
  else if (/^(date|timestamp|timestamptz)$/.test(typeName)) type = 'time';
  else return undefined;
  const descending = sortby_dir === 'SORTBY_DESC';
  const byDefault = sortby_nulls === 'SORTBY_NULLS_DEFAULT';
  const nullsFirst = byDefault ? descending : sortby_nulls === 'SORTBY_NULLS_FIRST';
  return { position, type, descending, nullsFirst };
}
