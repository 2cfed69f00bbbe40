import { bulkTag, CATALOG_TAG, keyTag, writeTag, type KeyedTable } from '../key-tags.js';
import type { KeyMatch, TableUse } from './survey.js';
import { valuesOf, type Parameter, type ValueList } from './values.js';

/** Past this many values, checking a tag for each costs more than it saves. */
const MAX_KEY_TAGS = 200;

/** One value of a list, standing in for all of it. */
export interface Narrowed {
  readonly list: ValueList;
  readonly value: string;
}

/** The writes that can change a statement's answer. */
export class Dependencies {
  /** Every write to its tables emits one of these. */
  readonly tableTags: readonly string[];
  private readonly fixedTags: readonly string[];
  private readonly confined: { table: KeyedTable; matches: readonly KeyMatch[] }[] = [];
  private readonly whole = new Set<KeyedTable>();

  /** Of the choices that confine a use, it takes the one that should match the fewest rows. */
  constructor(uses: readonly TableUse[], splitList?: ValueList) {
    const breadthOf = ({ unique, list }: KeyMatch) => {
      if (list === splitList) return unique ? 0 : 2;
      if (unique) return 1;
      return list.family === 'boolean' || list.family.startsWith('enum') ? 4 : 3;
    };
    const widest = (matches: readonly KeyMatch[]) => Math.max(...matches.map(breadthOf));
    for (const { table, choices } of uses) if (choices.length === 0) this.whole.add(table);
    for (const { table, choices } of uses) {
      const [matches] = choices.toSorted((one, other) => widest(one) - widest(other));
      if (matches && !this.whole.has(table)) this.confined.push({ table, matches });
    }
    const tables = [...new Set(uses.map(({ table }) => table))];
    const always = [CATALOG_TAG, ...tables.map(bulkTag)];
    this.tableTags = [...always, ...tables.map(writeTag)];
    this.fixedTags = [...always, ...[...this.whole].map(writeTag)];
  }

  tags(parameters: readonly Parameter[], narrowed?: Narrowed): readonly string[] {
    if (this.confined.length === 0) return this.fixedTags;
    const tags = new Set(this.fixedTags);
    for (const { table, matches } of this.confined) {
      for (const { column, list } of matches) {
        const values = list === narrowed?.list ? [narrowed.value] : valuesOf(list, parameters);
        if (!values || tags.size + values.length > MAX_KEY_TAGS) tags.add(writeTag(table));
        else for (const value of values) tags.add(keyTag(table, column, value));
      }
    }
    return [...tags];
  }

  /** In plain words, with no values. */
  describe(): string[] {
    const byKey = this.confined.map(({ table, matches }) => {
      const columns = new Set(matches.map(({ column }) => column));
      return `${table.label} by ${[...columns].join(' or ')}`;
    });
    return [...new Set(byKey), ...[...this.whole].map(({ label }) => `any write to ${label}`)];
  }
}
