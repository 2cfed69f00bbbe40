import type { Alias } from 'libpg-query';
import type { DataType, Family } from './definitions.js';
import { namesOf } from './syntax.js';

/** A column of one use of a table or subquery. Two uses of a table have different objects. */
export interface Column {
  readonly type?: DataType;
  /** Absent unless its equal values are spelled alike. */
  readonly family?: Family;
  /** No index holds it, so whoever reads it reads the table itself. */
  readonly unindexed?: boolean;
}

/** What a table, join or subquery offers under each name. */
export interface Row {
  readonly fields: readonly { readonly name?: string; readonly column: Column }[];
  /** It may have further fields, so the positions of these are not known either. */
  readonly open: boolean;
}

export interface Range extends Row {
  readonly name?: string;
  readonly schema?: string;
  /** It is a table whose rows can be asked for their `ctid`. */
  readonly hasCtid?: boolean;
}

/** The names that an expression can use. */
export interface Scope {
  /** For a name with a table before it. */
  readonly ranges: readonly Range[];
  /** For a bare name, and for `*`. */
  readonly row: Row;
  readonly commonTables?: ReadonlyMap<string, Row>;
  readonly parent?: Scope;
}

export const UNKNOWN_ROW: Row = { fields: [], open: true };
export const EMPTY_SCOPE: Scope = { ranges: [], row: { fields: [], open: false } };

export const joinRows = (rows: readonly Row[]): Row => ({
  fields: rows.flatMap((row) => row.fields),
  open: rows.some((row) => row.open),
});

/** The same names, for columns of which nothing is known. */
export const namesOnly = ({ fields, open }: Row): Row => ({
  fields: fields.map(({ name }) => ({ name, column: {} })),
  open,
});

export function renamed(row: Row, list: Alias['colnames']): Row {
  if (!list) return row;
  const names = namesOf(list);
  if (row.open) return { fields: names.map((name) => ({ name, column: {} })), open: true };
  const fields = row.fields.map(({ name, column }, at) => ({ name: names[at] ?? name, column }));
  return { fields, open: false };
}

export function fieldOf(row: Row, name: string | undefined): Column | undefined {
  const matches = row.fields.filter((field) => field.name === name);
  return matches.length === 1 ? matches[0]?.column : undefined;
}

export function findRange(scope: Scope | undefined, name: readonly string[]): Range | undefined {
  if (!scope) return undefined;
  const [table, schema] = name.toReversed();
  const found = scope.ranges.find(
    (range) => range.name === table && (schema === undefined || range.schema === schema),
  );
  return found ?? findRange(scope.parent, name);
}

/** Undefined unless it is certain which column Postgres will take the name for. */
export function findColumn(scope: Scope | undefined, name: readonly string[]): Column | undefined {
  if (name.length > 1) {
    const range = findRange(scope, name.slice(0, -1));
    return range && fieldOf(range, name.at(-1));
  }
  if (!scope) return undefined;
  const { row } = scope;
  if (row.fields.some((field) => field.name === name[0])) return fieldOf(row, name[0]);
  const mayHide = row.open || row.fields.some((field) => field.name === undefined);
  return mayHide ? undefined : findColumn(scope.parent, name);
}

export function findCommonTable(scope: Scope | undefined, name: string): Row | undefined {
  return scope && (scope.commonTables?.get(name) ?? findCommonTable(scope.parent, name));
}
