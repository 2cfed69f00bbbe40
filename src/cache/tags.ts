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
  return tag
    .toWellFormed()
    .toLowerCase()
    .replace(/:0+(?=\d+(?::|$))/g, ':');
}

/** Whether the template can yield this tag. It errs towards yes, which costs a miss at most. */
export function mayYield(template: TagTemplate, tag: string): boolean {
  const [start, whole] = [normalizeTag(template.literals[0] ?? ''), normalizeTag(tag)];
  return template.names.length === 0 ? whole === start : whole.startsWith(start);
}

export const tableTag = (table: string): string => normalizeTag(`table:${table}`);
