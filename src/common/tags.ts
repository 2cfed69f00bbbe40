import { hash } from 'node:crypto';

const MAX_TAG_LENGTH = 200;
/** A tag that is too long is cut to this length, and ends with a digest. */
const KEPT_LENGTH = 160;
const NUMBER = /^(?:\+|(-))?0*([1-9]\d*|0)(?:\.(\d*[1-9])?0*)?$/;
const UUID = /^\{?(?:[\da-f]{4}-?){8}\}?$/;

/** A tag with `{placeholders}`, split so that `literals` surround `names`. */
export interface TagTemplate {
  readonly source: string;
  readonly literals: readonly string[];
  readonly names: readonly string[];
}

export function parseTagTemplate(source: string): TagTemplate {
  const parts = source.split(/\{(\w+)\}/);
  const literals = parts.filter((_, index) => index % 2 === 0);
  if (!literals[0] || literals.some((literal) => /[{}]/.test(literal))) {
    throw new TypeError(
      `Expected a tag that starts with a name, such as "event:{id}", but got "${source}".`,
    );
  }
  // `normalizeTag` can tell that 007 is 7 only where the value stands between colons.
  if (/[^:]\{|\}[^:]/.test(source)) {
    throw new TypeError(
      `Expected colons around each {name} in a tag, such as "like:{user}:{post}", but got "${source}".`,
    );
  }
  return { source, literals, names: parts.filter((_, index) => index % 2 === 1) };
}

/** Spells values as the triggers do, so that both sides arrive at the same tag. */
export function fillTagTemplate(template: TagTemplate, valueOf: (name: string) => unknown): string {
  let tag = template.literals[0] ?? '';
  template.names.forEach((name, index) => {
    const value = valueOf(name) ?? '';
    if (typeof value === 'object') {
      throw new TypeError(
        `Expected text, a number or a boolean for {${name}} in the tag "${template.source}", but got an object.`,
      );
    }
    tag += `${value as string}${template.literals[index + 1]}`;
  });
  return normalizeTag(tag);
}

/**
 * Postgres finds row 7 by "007" and a UUID in either case, while its trigger knows one spelling.
 * So spellings share a tag. Rows that differ only so invalidate each other, which costs a miss.
 */
export function normalizeTag(tag: string): string {
  const storable = tag.toWellFormed().replaceAll('\0', '\uFFFD');
  const whole = storable.toLowerCase().split(':').map(normalizePart).join(':');
  if (whole.length <= MAX_TAG_LENGTH) return whole;
  // Copied through bytes, since a slice would keep the whole text in memory.
  const start = Buffer.from(whole.slice(0, KEPT_LENGTH)).toString();
  return `${start}#${hash('sha256', whole).slice(0, 16)}`;
}

function normalizePart(untrimmed: string): string {
  const part = untrimmed.trim();
  if (UUID.test(part)) {
    return part.replace(/\W/g, '').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  }
  const [, sign = '', whole, fraction] = NUMBER.exec(part) ?? [];
  if (!whole) return part;
  if (fraction) return `${sign}${whole}.${fraction}`;
  return whole === '0' ? whole : sign + whole;
}

/** Tells whether the template can yield a normalized tag. A wrong yes costs a miss at most. */
export function matcherOf({ literals, names }: TagTemplate): (tag: string) => boolean {
  const whole = normalizeTag(literals[0] ?? '');
  const start = whole.slice(0, KEPT_LENGTH);
  return names.length === 0 ? (tag) => tag === whole : (tag) => tag.startsWith(start);
}

export const tableTag = (table: string): string => normalizeTag(`table:${table}`);

/** Every response that a CDN may keep carries this tag. */
export const EVERYTHING = 'cdn:all';
