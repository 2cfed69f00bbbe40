import type { FollowedTable } from '../../../cache/outbox/follow-table.js';
import { mayYield, normalizeTag, tableTag } from '../../../cache/tags.js';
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
      .map((table) => ({ table, own: tags.filter((tag) => emits(table, tag)) }))
      .sort((a, b) => a.own.length - b.own.length);
    for (;;) {
      const keys = new Set([...keysByTag.values()].flat());
      if (keys.size <= limit) return [...keys];
      const busiest = quietestFirst.pop();
      if (!busiest?.own.length) return this.of(EVERYTHING);
      for (const tag of busiest.own) keysByTag.delete(tag);
      // Whatever carries one of a table's tags carries the table's own too.
      const whole = tableTag(busiest.table.table);
      keysByTag.set(whole, this.of(whole));
    }
  }

  private of(tag: string): string[] {
    const keys = this.keys?.toPurge(tag) ?? [];
    const table = this.tables.find((one) => tableTag(one.table) === tag);
    for (const [family, folder] of Object.entries(this.assets)) {
      const start = normalizeTag(`${family}:`);
      if (tag.startsWith(start)) {
        const id = tag.slice(start.length);
        keys.push(PLAIN_ID.test(id) ? `${folder}/${id}/` : `${folder}/`);
        // A tag has hyphens in any 32 hex digits, whether or not the id has.
        if (UUID.test(id)) keys.push(`${folder}/${id.replaceAll('-', '')}/`);
      } else if (tag === EVERYTHING || (table && emits(table, start))) {
        keys.push(`${folder}/`);
      }
    }
    return keys;
  }
}

const emits = ({ tags }: FollowedTable, tag: string) =>
  tags.some(({ template }) => mayYield(template, tag));
