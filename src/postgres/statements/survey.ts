// Finds each use of a table in a SELECT, and the facts that hold for every row of it that matters.
// It goes in two passes. Names are resolved from the tables up, which builds a tree of parts. Then
// `confine` hands facts down that tree, since a WHERE says something of the tables beneath it.
import type { Alias, JoinExpr, Node, RangeVar, SelectStmt } from 'libpg-query';
import type { KeyedTable } from '../key-tags.js';
import { findAttachments, NO_ATTACHMENTS, type JoinSides } from './attachments.js';
import type { Definitions, Relation } from './definitions.js';
import { asFacts, choicesOn, columnOf, equality, FactFinder, type Fact } from './facts.js';
import { Hazards } from './hazards.js';
import { parser } from './parser.js';
import {
  EMPTY_SCOPE,
  fieldOf,
  findCommonTable,
  findRange,
  joinRows,
  namesOnly,
  renamed,
  UNKNOWN_ROW,
  type Column,
  type Range,
  type Row,
  type Scope,
} from './scope.js';
import { as, contains, namesOf, walk } from './syntax.js';
import type { ValueList } from './values.js';

export interface KeyMatch {
  readonly column: string;
  readonly unique: boolean;
  readonly list: ValueList;
}

export interface TableUse {
  readonly table: KeyedTable;
  /** Each row that matters satisfies one match, at least, of every one of these. */
  readonly choices: readonly (readonly KeyMatch[])[];
}

interface Part {
  readonly row: Row;
  /** What is true of each row that it gives. */
  readonly facts: readonly Fact[];
  /** No two of its rows have the same value in one of these. */
  readonly unique?: readonly Column[];
  readonly hasCtid?: boolean;
  /** Tells it that a row of its own matters only if these facts hold. */
  confine(facts: readonly Fact[]): void;
}

interface FromItem extends Part {
  readonly ranges: readonly Range[];
}

export interface Query extends Part {
  /** A plain SELECT's own names, and for each output, the column of its FROM that it repeats. */
  readonly source?: { readonly scope: Scope; readonly columns: readonly (Column | undefined)[] };
}

/** Views can nest so that their tables multiply. */
const MAX_RELATIONS = 200;
const KINDS: Record<string, string> = {
  m: 'a materialized view',
  f: 'a foreign table',
  S: 'a sequence',
};
const UNKNOWN_ITEM: FromItem = { row: UNKNOWN_ROW, ranges: [], facts: [], confine() {} };

export class Survey {
  readonly uses: TableUse[] = [];
  readonly unfollowed: Relation[] = [];
  readonly hazards: Hazards;
  readonly finder: FactFinder;
  private relations = 0;
  private readonly sides = new Map<JoinExpr, JoinSides>();
  private outermost: SelectStmt | undefined;
  private attachments = NO_ATTACHMENTS;

  constructor(private readonly definitions: Definitions) {
    this.hazards = new Hazards(definitions);
    this.finder = new FactFinder(definitions);
  }

  /** Fills in `uses`. */
  statement(select: SelectStmt): Query {
    const query = this.query(select, EMPTY_SCOPE);
    if (query.source && !query.row.open && !this.returnsSets(select)) {
      this.outermost = select;
      this.attachments = findAttachments(select, query.source.columns, this.sides);
    }
    query.confine([]);
    return query;
  }

  /** Inspects expressions, and gives the subqueries in them. */
  expressions(tree: unknown, scope: Scope): Query[] {
    const subqueries: Query[] = [];
    walk(tree, (node) => {
      if (!('SelectStmt' in node)) return this.hazards.inspect(node, scope);
      subqueries.push(this.query(node.SelectStmt, scope));
      return false;
    });
    return subqueries;
  }

  private query(select: SelectStmt, outer: Scope): Query {
    if (select.lockingClause) this.hazards.refuse('It locks rows.');
    if (select.intoClause) this.hazards.refuse('It makes a table.');
    const [parent, commonTables] = this.with(select, outer);
    const query = select.larg ? this.setOperation(select, parent) : this.select(select, parent);
    return {
      ...query,
      confine(facts) {
        confineAll(commonTables, []);
        query.confine(facts);
      },
    };
  }

  private with({ withClause }: SelectStmt, parent: Scope): [Scope, Query[]] {
    if (!withClause) return [parent, []];
    const commonTables = new Map<string, Row>();
    const scope = { ...EMPTY_SCOPE, commonTables, parent };
    const definitions = (withClause.ctes ?? []).flatMap(
      (node) => as('CommonTableExpr', node) ?? [],
    );
    if (withClause.recursive) {
      for (const { ctename = '' } of definitions) commonTables.set(ctename, UNKNOWN_ROW);
    }
    const queries = definitions.flatMap(({ ctename = '', ctequery, aliascolnames, ...rest }) => {
      if (rest.search_clause ?? rest.cycle_clause) this.hazards.refuse('It uses SEARCH or CYCLE.');
      const found = this.expressions(ctequery, scope);
      const row = (as('SelectStmt', ctequery) && found[0]?.row) ?? UNKNOWN_ROW;
      commonTables.set(ctename, renamed(row, aliascolnames));
      return found;
    });
    return [scope, queries];
  }

  private setOperation(select: SelectStmt, parent: Scope): Query {
    const { larg = {}, rarg = {}, sortClause, limitCount, limitOffset } = select;
    const left = this.query(larg, parent);
    const row = namesOnly(left.row);
    const parts = [
      left,
      this.query(rarg, parent),
      ...this.expressions([sortClause, limitCount, limitOffset], { ranges: [], row, parent }),
    ];
    return { row, facts: [], confine: (facts) => confineAll(parts, facts) };
  }

  private select(select: SelectStmt, parent: Scope): Query {
    const {
      fromClause = [],
      whereClause,
      targetList,
      withClause: _,
      lockingClause: __,
      ...rest
    } = select;
    const from: FromItem[] = [];
    for (const node of fromClause) from.push(this.fromItem(node, parent, scopeOf(from, parent)));
    const scope = scopeOf(from, parent);
    const inWhere = this.expressions(whereClause, scope);
    const inTargets = this.expressions(targetList, scope);
    const elsewhere = this.expressions(rest, scope);
    const own = [...from.flatMap(({ facts }) => facts), ...this.finder.factsOf(whereClause, scope)];

    const ownColumns = [scope.row, ...scope.ranges].flatMap(columnsOf);
    const ownColumn = new Set(ownColumns);
    const outputs = this.outputs(select, scope);
    const columns = columnsOf(outputs).map((column) =>
      ownColumn.has(column) ? column : undefined,
    );
    const fields = outputs.fields.map(({ name, column }) => ({ name, column: { ...column } }));
    const row = { fields, open: outputs.open };
    const links = groupsInSets(select)
      ? []
      : fields.flatMap(({ column }, at) => equality(column, columns[at]));
    const passesFacts = treatsRowsApart(select) && !select.limitOffset;
    const [group, ...moreGroups] = select.groupClause ?? [];
    const groupKey = moreGroups.length === 0 && !this.returnsSets(select) && columnOf(group, scope);

    return {
      row,
      source: { scope, columns },
      facts: asFacts(choicesOn(columnsOf(row), [...own, ...links])),
      unique: columnsOf(row).filter((_column, at) => groupKey && columns[at] === groupKey),
      confine: (outside) => {
        const facts = [...outside, ...(passesFacts ? links : []), ...own];
        confineAll([...from, ...inWhere], facts);
        if (inTargets.length + elsewhere.length === 0) return;
        // An aggregate gives a row even if none passes, so WHERE proves nothing of outer columns.
        const ofOwn = [...outside, ...asFacts(choicesOn([...ownColumn], facts))];
        const shown = select === this.outermost ? this.attachments.targets : [];
        confineAll(inTargets, [...ofOwn, ...shown]);
        confineAll(elsewhere, ofOwn);
      },
    };
  }

  /** Such a function in the select list turns a row into several, or into none. */
  private returnsSets({ targetList, sortClause }: SelectStmt): boolean {
    return contains([targetList, sortClause], (node) => {
      const name = namesOf(as('FuncCall', node)?.funcname);
      return this.definitions.functionsNamed(name).some(({ returnsSet }) => returnsSet);
    });
  }

  private outputs({ targetList }: SelectStmt, scope: Scope): Row {
    if (!targetList) return UNKNOWN_ROW;
    const rows = targetList.map((node): Row => {
      const { name, val } = as('ResTarget', node) ?? {};
      if (namesOf(as('A_Indirection', val)?.indirection).at(-1) === '*') return UNKNOWN_ROW;
      const path = namesOf(as('ColumnRef', val)?.fields);
      if (as('A_Star', as('ColumnRef', val)?.fields?.at(-1))) {
        return path.length > 1 ? (findRange(scope, path.slice(0, -1)) ?? UNKNOWN_ROW) : scope.row;
      }
      const column = columnOf(val, scope) ?? {};
      return { fields: [{ name: name ?? path.at(-1), column }], open: false };
    });
    return joinRows(rows);
  }

  /** `lateral` also has the items to its left, which a function or a LATERAL subquery can see. */
  private fromItem(node: Node | undefined, outer: Scope, lateral: Scope): FromItem {
    if (!node) return UNKNOWN_ITEM;
    if ('JoinExpr' in node) return this.join(node.JoinExpr, outer, lateral);
    if ('RangeVar' in node) return this.relation(node.RangeVar, outer);
    if ('RangeSubselect' in node) {
      const { subquery, alias, lateral: isLateral } = node.RangeSubselect;
      const query = this.query(as('SelectStmt', subquery) ?? {}, isLateral ? lateral : outer);
      return named(query, alias);
    }
    const { functions, coldeflist, alias } = as('RangeFunction', node) ?? {};
    const subqueries = this.expressions(functions ? [functions, coldeflist] : node, lateral);
    const confine = (facts: readonly Fact[]) => confineAll(subqueries, facts);
    // With no alias it takes its function's name, which could hide a table further out.
    const call = as('FuncCall', as('List', functions?.[0])?.items?.[0]);
    if (!alias && !call) this.hazards.refuse('It selects from an expression that has no alias.');
    return named({ ...UNKNOWN_ITEM, confine }, alias, { name: namesOf(call?.funcname).at(-1) });
  }

  private join(join: JoinExpr, outer: Scope, lateral: Scope): FromItem {
    const { jointype, quals, alias } = join;
    if (join.join_using_alias) this.hazards.refuse('It names the columns of a USING with AS.');
    const left = this.fromItem(join.larg, outer, lateral);
    const right = this.fromItem(join.rarg, outer, scopeOf([lateral, left], outer));
    const scope = scopeOf([left, right], outer);
    const subqueries = this.expressions(quals, scope);
    const { row, equalities } = mergeColumns(join, left.row, right.row);
    const on = [...equalities, ...this.finder.factsOf(quals, scope)];

    const leftColumns = new Set(left.ranges.flatMap(columnsOf));
    const matchesOnce = on.some(
      (fact) =>
        'equal' in fact &&
        fact.equal.some((column) => leftColumns.has(column)) &&
        fact.equal.some((column) => right.unique?.includes(column)),
    );
    this.sides.set(join, { leftColumns, rightRanges: right.ranges, matchesOnce });

    // A row of a preserved side is given even if it fails the ON, with NULLs for the other side.
    const preservesLeft = jointype === 'JOIN_LEFT' || jointype === 'JOIN_FULL';
    const preservesRight = jointype === 'JOIN_RIGHT' || jointype === 'JOIN_FULL';
    const facts = [
      ...(preservesRight ? [] : left.facts),
      ...(preservesLeft ? [] : right.facts),
      ...(preservesLeft || preservesRight ? [] : on),
    ];
    const confine = (outside: readonly Fact[]) => {
      const always = [...new Set([...outside, ...facts])];
      const matched = [...new Set([...always, ...on])];
      left.confine(preservesLeft ? always : matched);
      const shown = this.attachments.joins.get(join) ?? [];
      right.confine(preservesRight ? always : [...matched, ...shown]);
      confineAll(subqueries, []);
    };
    const item = { row, ranges: scope.ranges, facts, confine };
    return alias ? named(item, alias) : item;
  }

  private relation({ schemaname, relname = '', alias }: RangeVar, scope: Scope): FromItem {
    const common = schemaname === undefined ? findCommonTable(scope, relname) : undefined;
    if (common) {
      const fields = common.fields.map(({ name, column }) => ({ name, column: { ...column } }));
      return named({ ...UNKNOWN_ITEM, row: { ...common, fields } }, alias, { name: relname });
    }
    const relation = this.definitions.relation(schemaname ? [schemaname, relname] : [relname]);
    return named(this.stored(relation, relname), alias, relation ?? { name: relname });
  }

  private stored(relation: Relation | undefined, name: string): Part {
    const refuse = (reason: string) => (this.hazards.refuse(reason), UNKNOWN_ITEM);
    if (++this.relations > MAX_RELATIONS) return refuse(`It reads over ${MAX_RELATIONS} tables.`);
    if (!relation) return refuse(`It reads ${name}, which is temporary or does not exist.`);
    if (relation.system) return refuse(`It reads ${name}, a part of the system catalog.`);
    if (relation.rowSecurity) return refuse(`It reads ${name}, which has row-level security.`);
    if (KINDS[relation.kind]) return refuse(`It reads ${name}, ${KINDS[relation.kind]}.`);
    if (relation.definition !== null) return this.view(relation, relation.definition);

    const table = this.definitions.keyedTable(relation.oid);
    if (table) return this.table(relation, table);
    this.unfollowed.push(relation);
    return refuse(`It reads ${name}, which is not followed.`);
  }

  private view({ columns }: Relation, definition: string): Part {
    const select = as('SelectStmt', parser().parseSync(definition).stmts?.[0]?.stmt) ?? {};
    const query = this.query(select, EMPTY_SCOPE);
    const names = columns.map(({ name }) => ({ String: { sval: name } }));
    return { ...query, row: renamed(query.row, names) };
  }

  private table(relation: Relation, table: KeyedTable): Part {
    const keys = new Map<Column, Omit<KeyMatch, 'list'>>();
    const fields = relation.columns.map(({ name, type: oid, deterministic, unique, indexed }) => {
      const type = this.definitions.type(oid);
      const column = { type, family: deterministic ? type.family : undefined, unindexed: !indexed };
      if (table.keys.has(name)) keys.set(column, { column: name, unique });
      return { name, column };
    });
    const confine = (facts: readonly Fact[]) => {
      const choices = choicesOn([...keys.keys()], facts).map((choice) =>
        choice.map(({ column, list }) => ({ ...keys.get(column), list }) as KeyMatch),
      );
      this.uses.push({ table, choices });
    };
    const unique = [...keys].flatMap(([column, key]) => (key.unique ? column : []));
    return { row: { fields, open: false }, facts: [], unique, hasCtid: relation.readsAll, confine };
  }
}

/** Whether dropping the rows that have some value in an output column leaves the rest as they are. */
export function treatsRowsApart(select: SelectStmt): boolean {
  const { limitCount, distinctClause, targetList, sortClause } = select;
  const distinctOn = distinctClause?.some((node) => Object.keys(node).length > 0);
  const windowed = contains([targetList, sortClause], (node) => !!as('FuncCall', node)?.over);
  return !limitCount && !distinctOn && !windowed && !groupsInSets(select);
}

const groupsInSets = ({ groupClause }: SelectStmt) =>
  contains(groupClause, (node) => 'GroupingSet' in node);

const columnsOf = (row: Row) => row.fields.map(({ column }) => column);

function confineAll(parts: readonly Part[], facts: readonly Fact[]): void {
  for (const part of parts) part.confine(facts);
}

const scopeOf = (items: readonly Pick<Scope, 'ranges' | 'row'>[], parent: Scope): Scope => ({
  ranges: items.flatMap(({ ranges }) => ranges),
  row: joinRows(items.map(({ row }) => row)),
  parent,
});

function named(part: Part, alias: Alias | undefined, own: Partial<Range> = {}): FromItem {
  const row = renamed(part.row, alias?.colnames);
  const name = alias ? { name: alias.aliasname } : { name: own.name, schema: own.schema };
  return { ...part, row, ranges: [{ ...row, ...name, hasCtid: part.hasCtid }] };
}

/** USING and NATURAL put one column, first, in the place of each pair that they compare. */
function mergeColumns({ isNatural, usingClause, jointype }: JoinExpr, left: Row, right: Row) {
  const both = joinRows([left, right]);
  if (isNatural && (both.open || both.fields.some(({ name }) => name === undefined))) {
    return { row: UNKNOWN_ROW, equalities: [] };
  }
  const names = isNatural
    ? left.fields
        .map(({ name }) => name)
        .filter((name) => right.fields.some((f) => f.name === name))
    : namesOf(usingClause);
  const equalities: Fact[] = [];
  const merged = names.map((name) => {
    const [ofLeft, ofRight] = [fieldOf(left, name), fieldOf(right, name)];
    const facts = equality(ofLeft, ofRight);
    equalities.push(...facts);
    const column = jointype === 'JOIN_RIGHT' ? ofRight : ofLeft;
    return { name, column: (facts.length > 0 && jointype !== 'JOIN_FULL' && column) || {} };
  });
  const others = both.fields.filter(({ name }) => !names.includes(name));
  // A column whose name is not known may be one of a pair, and is then not where it seems.
  const open = both.open || (names.length > 0 && others.some(({ name }) => name === undefined));
  return { row: { fields: [...merged, ...others], open }, equalities };
}
