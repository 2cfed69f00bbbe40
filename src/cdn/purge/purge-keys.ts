import type { FollowedTable } from '../../postgres/follow-table.js';
import { bulkTag, keyTag, writeTag, type KeyedTable } from '../../postgres/key-tags.js';
import { EVERYTHING, normalizeTag } from '../../common/tags.js';
import type { Keys } from '../keys.js';

const PLAIN_ID = /^[\w-]{1,40}$/;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** A table's own tag is carried by everything that carries a tag that the table may emit. */
export type TableTags = Pick<FollowedTable, 'ownTag' | 'mayEmit'>;

export function tagsOfKeyed(table: KeyedTable): TableTags {
  const starts = [...table.keys.keys()].map((column) => keyTag(table, column, ''));
  const anyWrite = writeTag(table);
  return {
    ownTag: bulkTag(table),
    mayEmit: (tag) => tag === anyWrite || starts.some((start) => tag.startsWith(start)),
  };
}

/** Turns changed tags into what a CDN is told to purge: keys of responses, and folders of assets. */
export class PurgeKeys {
  private tables: readonly TableTags[] = [];

  constructor(
    /** Undefined for a CDN that purges by path alone. */
    private readonly keys: Keys | undefined,
    private readonly assets: Readonly<Record<string, string>>,
    /** `frescor follow` may add tables while the server runs. */
    private readonly tablesNow: () => readonly TableTags[],
  ) {}

  /** At most `limit` keys. To fit, the busiest tables are purged whole, and at last everything. */
  within(limit: number, changed: ReadonlySet<string>): string[] {
    if (changed.size === 0) return [];
    this.tables = this.tablesNow();
    if (changed.has(EVERYTHING)) return this.of(EVERYTHING);
    const keysByTag = new Map([...changed].map((tag) => [tag, this.of(tag)]));
    const tags = [...changed].filter((tag) => keysByTag.get(tag)?.length);
    const quietestFirst = this.tables
      .map((table) => ({ table, own: tags.filter(table.mayEmit) }))
      .sort((a, b) => a.own.length - b.own.length);
    for (;;) {
      const keys = new Set([...keysByTag.values()].flat());
      if (keys.size <= limit) return [...keys];
      const busiest = quietestFirst.pop();
      if (!busiest?.own.length) return this.of(EVERYTHING);
      for (const tag of busiest.own) keysByTag.delete(tag);
      const whole = busiest.table.ownTag;
      keysByTag.set(whole, this.of(whole));
    }
  }

  private of(tag: string): string[] {
    const keys = this.keys?.toPurge(tag) ?? [];
    const tables = this.tables.filter(({ ownTag }) => ownTag === tag);
    for (const [family, folder] of Object.entries(this.assets)) {
      // `users.id` names a key column of `frescor follow`, and `user` a declared tag.
      const starts = [`${family}:`, `key:${family}:`].map(normalizeTag);
      const start = starts.find((one) => tag.startsWith(one));
      if (start) {
        const id = tag.slice(start.length);
        keys.push(PLAIN_ID.test(id) ? `${folder}/${id}/` : `${folder}/`);
        // A tag has hyphens in any 32 hex digits, whether or not the id has.
        if (UUID.test(id)) keys.push(`${folder}/${id.replaceAll('-', '')}/`);
      } else if (tag === EVERYTHING || tables.some(({ mayEmit }) => starts.some(mayEmit))) {
        keys.push(`${folder}/`);
      }
    }
    return keys;
  }
}
