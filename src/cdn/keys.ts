import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { EVERYTHING } from '../common/tags.js';

export interface KeyHeader {
  readonly name: string;
  readonly separator: string;
  readonly maxBytes: number;
}

const KNOWN_BYTES = 4 * 2 ** 20;
const OVERHEAD_BYTES = 150;

/** The tags that give way to one key when a header is too long: `event`, or one key column's. */
function familyOf(tag: string): string {
  const [column] = /^key:[^:]+\.[^:]+(?=:)/.exec(tag) ?? [];
  if (column) return `key${hash('sha256', column).slice(0, 4)}`;
  return /^[a-z_-]{1,24}(?=:|$)/.exec(tag)?.[0] ?? 'tag';
}

/**
 * Tags as a CDN knows them: `event:7` is `event.` and a hash. Whatever a tag holds, its key is
 * short, in lower case, safe in a header, and does not spell out a value. A collision only purges more.
 */
export class Keys {
  /** Responses share most of their tags, and hashing is most of a header's cost. */
  private readonly known = new LRUCache<string, string>({
    maxSize: KNOWN_BYTES,
    sizeCalculation: (_, tag) => tag.length + OVERHEAD_BYTES,
  });

  constructor(private readonly prefix: string) {}

  /** What to purge for a tag: its own key, and the one that stands in for its whole family. */
  toPurge(tag: string): string[] {
    return [this.ofTag(tag), this.ofFamily(familyOf(tag))];
  }

  /** The header's value, with the largest families folded until it fits; undefined if it cannot. */
  toHeader(tags: readonly string[], { separator, maxBytes }: KeyHeader): string | undefined {
    let keys = tags.map((tag) => this.ofTag(tag));
    let smallestFirst: [string, number][] | undefined;
    for (;;) {
      // Sorted, so that every replica derives the same ETag from it.
      const value = [this.ofTag(EVERYTHING), ...keys.sort()].join(separator);
      if (value.length <= maxBytes) return value;
      const [family, size] = (smallestFirst ??= familiesBySize(tags)).pop() ?? [];
      if (!family || size === 1) return undefined;
      keys = [...keys.filter((key) => !key.startsWith(`${family}.`)), this.ofFamily(family)];
    }
  }

  private ofTag(tag: string): string {
    let key = this.known.get(tag);
    if (key === undefined) this.known.set(tag, (key = `${familyOf(tag)}.${this.hash(tag)}`));
    return key;
  }

  private ofFamily(family: string): string {
    return `${family}.any.${this.hash('').slice(0, 8)}`;
  }

  private hash(text: string): string {
    return hash('sha256', `${this.prefix} ${text}`).slice(0, 12);
  }
}

function familiesBySize(tags: readonly string[]): [family: string, size: number][] {
  const sizes = new Map<string, number>();
  for (const family of tags.map(familyOf)) sizes.set(family, (sizes.get(family) ?? 0) + 1);
  return [...sizes].sort(([, a], [, b]) => a - b);
}
