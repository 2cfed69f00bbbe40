// `posts LEFT JOIN (likes counted by post)`, or a subquery in the select list, attaches something to
// each row and has no say in which rows there are. So it depends only on the keys that the result
// shows, though they are not known until it has run. This is how ORMs load counts and relations.
import type { JoinExpr, Node, SelectStmt } from 'libpg-query';
import type { Fact } from './facts.js';
import type { Column, Range } from './scope.js';
import { as, contains, namesOf } from './syntax.js';

export interface JoinSides {
  readonly leftColumns: ReadonlySet<Column>;
  readonly rightRanges: readonly Range[];
  /** A row on the left matches one on the right at most. */
  readonly matchesOnce: boolean;
}

export interface Attachments {
  /** What holds for the rows that matter, on the right of each join that only attaches. */
  readonly joins: ReadonlyMap<JoinExpr, readonly Fact[]>;
  /** The same for the subqueries of the select list. */
  readonly targets: readonly Fact[];
}

export const NO_ATTACHMENTS: Attachments = { joins: new Map(), targets: [] };

/** For an outermost SELECT that calls no set-returning function, with each output's own column. */
export function findAttachments(
  select: SelectStmt,
  outputs: readonly (Column | undefined)[],
  sides: ReadonlyMap<JoinExpr, JoinSides>,
): Attachments {
  const deciding = decidingParts(select);
  if (!deciding) return NO_ATTACHMENTS;
  const shown = (among?: ReadonlySet<Column>) =>
    outputs.flatMap((column, output): Fact[] => {
      if (!column?.family || among?.has(column) === false) return [];
      const list = { family: column.family, operands: [], array: false, output };
      return [{ anyOf: [{ column, list }] }];
    });
  const decides = (node: Node) => 'ResTarget' in node && contains(node, (one) => 'SubLink' in one);
  const targets = deciding.some((node) => node && decides(node)) ? [] : shown();

  // From the last join back to the first, since each can only read the ones before it.
  const joins = new Map<JoinExpr, Fact[]>();
  const [first, ...others] = select.fromClause ?? [];
  deciding.push(...others);
  for (let join = as('JoinExpr', first); join; join = as('JoinExpr', join.larg)) {
    const side = sides.get(join);
    const isLeft = join.jointype === 'JOIN_LEFT';
    if (!side || join.alias || join.usingClause || join.isNatural) break;
    if (!isLeft && join.jointype !== 'JOIN_INNER') break;
    // A second match for a row that the OFFSET skips would shift the page.
    const keepsCount = side.matchesOnce || !select.limitOffset;
    if (isLeft && keepsCount && !mayRead(deciding, side.rightRanges)) {
      joins.set(join, shown(side.leftColumns));
    } else {
      deciding.push(join.quals, join.rarg);
    }
  }
  return { joins, targets };
}

/** The expressions that decide which rows are shown. Undefined if that is too hard to say. */
function decidingParts(select: SelectStmt): (Node | undefined)[] | undefined {
  const { whereClause, sortClause = [], targetList = [], distinctClause, groupClause } = select;
  if (select.havingClause ?? distinctClause) return undefined;
  if (contains(groupClause, (node) => 'GroupingSet' in node)) return undefined;
  if (!select.limitCount && !select.limitOffset) return [whereClause];
  const isWindowed = contains([targetList, sortClause], (node) => !!as('FuncCall', node)?.over);
  if (isWindowed || groupClause) return undefined;

  // ORDER BY may give an output's name or its position.
  const sortedTargets = sortClause.flatMap((item) => {
    const expression = as('SortBy', item)?.node;
    if (as('A_Const', expression)) return targetList;
    const [name, ...more] = namesOf(as('ColumnRef', expression)?.fields);
    if (name === undefined || more.length > 0) return [];
    return targetList.filter((target) => {
      const { name: alias, val } = as('ResTarget', target) ?? {};
      return alias === undefined ? !as('ColumnRef', val) : alias === name;
    });
  });
  return [whereClause, ...sortClause, ...sortedTargets];
}

/** By names alone, so it may say yes of a name that means something else. */
function mayRead(tree: unknown, ranges: readonly Range[]): boolean {
  return contains(tree, (node) => {
    const [last, table] = namesOf(as('ColumnRef', node)?.fields).toReversed();
    if (last === undefined) return false;
    if (table !== undefined) return ranges.some(({ name }) => name === table);
    return ranges.some(
      ({ name, fields, open }) =>
        open ||
        last === '*' ||
        last === name ||
        fields.some((field) => field.name === undefined || field.name === last),
    );
  });
}
