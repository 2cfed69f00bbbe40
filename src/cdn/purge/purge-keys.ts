import type { FollowedTable } from '../../postgres/follow-table.js';
import { normalizeTag } from '../../common/tags.js';
import { EVERYTHING, type Keys } from '../keys.js';

const PLAIN_ID = /^[\w-]{1,40}$/;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** Turns changed tags into what a CDN is told to purge: keys of responses, and folders of assets. */
export class PurgeKeys {
  constructor(
    /** Undefined for a CDN that purges by path alone. */
    private readonly keys: Keys | undefined,
    private readonly assets: Readonly<Record<string, string>>,
    private readonly tables: readonly FollowedTable[],
  ) {}

  /** At most `limit` keys. To fit, the busiest tables are purged whole, and at last everything. */
  within(limit: number, changed: ReadonlySet<string>): string[] {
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
    const table = this.tables.find(({ ownTag }) => ownTag === tag);
    for (const [family, folder] of Object.entries(this.assets)) {
      const start = normalizeTag(`${family}:`);
      if (tag.startsWith(start)) {
        const id = tag.slice(start.length);
        keys.push(PLAIN_ID.test(id) ? `${folder}/${id}/` : `${folder}/`);
        // A tag has hyphens in any 32 hex digits, whether or not the id has.
        if (UUID.test(id)) keys.push(`${folder}/${id.replaceAll('-', '')}/`);
      } else if (tag === EVERYTHING || table?.mayEmit(start)) {
        keys.push(`${folder}/`);
      }
    }
    return keys;
  }
}
