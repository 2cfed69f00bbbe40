// The tags that the triggers of `frescor follow` emit. They are spelled in SQL in installer.ts.
import { normalizeTag, tableTag } from '../common/tags.js';

/** The kinds of column whose equal values have one spelling, once a tag is normalized. */
export type KeyType = 'integer' | 'numeric' | 'text' | 'uuid' | 'boolean' | 'enum' | 'date';

/** A table whose `frescor follow` triggers are installed and working. */
export interface KeyedTable {
  readonly oid: number;
  /** What its tags call it: its name when it was followed, with any schema but `public`. */
  readonly label: string;
  /** The columns whose old and new values each changed row emits. */
  readonly keys: ReadonlyMap<string, KeyType>;
}

/** Emitted when a view, function, type, policy, grant, role or relation's name changes. */
export const CATALOG_TAG = 'frescor:catalog';

/** `value` is as Postgres prints it, with `true` or `false` for a boolean and an ISO date. */
export const keyTag = ({ label }: KeyedTable, column: string, value: string): string =>
  normalizeTag(`key:${label}.${column}:${value}`);

/** Emitted by every changed row. */
export const writeTag = ({ label }: KeyedTable): string => normalizeTag(`write:${label}`);

/** Emitted in place of the others when rows cannot be listed. Every dependent must carry it. */
export const bulkTag = ({ label }: KeyedTable): string => tableTag(label);
