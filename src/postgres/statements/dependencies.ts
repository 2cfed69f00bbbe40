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
      if (list.output !== undefined) return list.family === 'boolean' ? 6 : 4;
      if (list === splitList) return unique ? 0 : 2;
      if (unique) return 1;
      return list.family === 'boolean' || list.family.startsWith('enum') ? 5 : 3;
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

  /** The tags for a result that will not be looked at. */
  tags(parameters: readonly Parameter[]): readonly string[] {
    return this.tagsFor(this.fixedTags, (list) => valuesOf(list, parameters));
  }

  /** The tags that are known before it runs. `tagsAfter` gives the rest. */
  tagsBefore(parameters: readonly Parameter[], narrowed?: Narrowed): readonly string[] {
    return this.tagsFor(this.fixedTags, (list) => {
      if (list.output !== undefined) return [];
      return list === narrowed?.list ? [narrowed.value] : valuesOf(list, parameters);
    });
  }

  tagsAfter(rows: readonly (readonly (string | null)[])[]): readonly string[] {
    return this.tagsFor([], ({ output, family }) => {
      if (output === undefined) return [];
      const operands = rows.map((_row, at) => ({ parameter: at + 1 }));
      return valuesOf(
        { family, operands, array: false },
        rows.map((row) => row[output] ?? null),
      );
    });
  }

  private tagsFor(
    start: readonly string[],
    valuesIn: (list: ValueList) => readonly string[] | undefined,
  ): readonly string[] {
    if (this.confined.length === 0) return start;
    const tags = new Set(start);
    for (const { table, matches } of this.confined) {
      for (const { column, list } of matches) {
        const values = valuesIn(list);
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
      const shown = matches.some(({ list }) => list.output !== undefined)
        ? ' of the rows shown'
        : '';
      return `${table.label} by ${[...columns].join(' or ')}${shown}`;
    });
    return [...new Set(byKey), ...[...this.whole].map(({ label }) => `any write to ${label}`)];
  }
}
