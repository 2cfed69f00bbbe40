import { createHash } from 'node:crypto';

/** Every shared response carries this tag. */
export const EVERYTHING = 'cdn:all';

export interface KeyHeader {
  readonly name: string;
  readonly separator: string;
  readonly maxBytes: number;
}

const familyOf = (tag: string) => /^[a-z_-]{1,24}(?=:|$)/.exec(tag)?.[0] ?? 'tag';

/**
 * Tags as a CDN knows them: `event:7` is `event.` and a hash. Whatever a tag holds, its key is
 * short, in lower case, safe in a header, and does not spell out a value. A collision only purges more.
 */
export class Keys {
  constructor(private readonly prefix: string) {}

  /** What to purge for a tag: its own key, and the one that stands in for its whole family. */
  toPurge(tag: string): string[] {
    return [this.ofTag(tag), this.ofFamily(familyOf(tag))];
  }

  /** The header's value, with the largest families folded until it fits; undefined if it cannot. */
  toHeader(tags: readonly string[], { separator, maxBytes }: KeyHeader): string | undefined {
    const families = new Map<string, string[]>();
    for (const tag of tags) {
      const family = familyOf(tag);
      const keys = families.get(family);
      if (keys) keys.push(this.ofTag(tag));
      else families.set(family, [this.ofTag(tag)]);
    }
    const everything = this.ofTag(EVERYTHING);
    const smallestFirst = [...families].sort(([, a], [, b]) => a.length - b.length);
    for (;;) {
      // Sorted, so that every replica derives the same ETag from it.
      const value = [everything, ...[...families.values()].flat().sort()].join(separator);
      if (value.length <= maxBytes) return value;
      const [family, keys = []] = smallestFirst.pop() ?? [];
      if (!family || keys.length === 1) return undefined;
      families.set(family, [this.ofFamily(family)]);
    }
  }

  private ofTag(tag: string): string {
    return `${familyOf(tag)}.${this.hash(tag)}`;
  }

  private ofFamily(family: string): string {
    return `${family}.any.${this.hash('').slice(0, 8)}`;
  }

  private hash(text: string): string {
    return createHash('sha256').update(`${this.prefix} ${text}`).digest('hex').slice(0, 12);
  }
}
