// Reading tags as people type and paste them.
import { distance } from 'fastest-levenshtein';

const SEPARATOR = /([\s,;]+)/;
/** All from the first to the last character that is no quote, bracket or separator. */
const UNWRAPPED = /[^\s,;[\]"'`‘’“”](.*[^\s,;[\]"'`‘’“”])?/s;
/** Beyond this share of its letters, another tag is no correction. */
const MAX_DIFFERENCE = 0.6;

export const unwrap = (text: string): string => UNWRAPPED.exec(text)?.[0] ?? '';

export const wordsOf = (text: string): string[] =>
  text.split(SEPARATOR).map(unwrap).filter(Boolean);

/**
 * Splits a line into tags. A value may hold spaces and commas itself, as in `events-in:São Paulo`,
 * so a word that follows a value begins a new tag only if it looks like one.
 */
export function splitTags(text: string, isTag: (word: string) => boolean): string[] {
  const tags: string[] = [];
  const parts = text.split(SEPARATOR);
  for (let index = 0; index < parts.length; index += 2) {
    const [gap = '', part = '', last = ''] = [parts[index - 1], parts[index], tags.at(-1)];
    const word = unwrap(part);
    const isNew =
      !last.includes(':') || gap.includes('\n') || /^\D[^:]*:/.test(word) || isTag(word);
    tags.push(isNew && !word.startsWith(':') ? part : (tags.pop() ?? '') + gap + part);
  }
  return tags.map(unwrap).filter(Boolean);
}

/** A tag without its accents, invisible characters and extra spaces. */
export const withoutAccents = (tag: string): string =>
  tag
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]|\p{Cf}/gu, '')
    .replace(/\s+/g, ' ');

export function nearestTo(typed: string, candidates: Iterable<string>): string | undefined {
  let nearest: string | undefined;
  let least = typed.length * MAX_DIFFERENCE;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - typed.length) > least) continue;
    const difference = distance(typed, candidate);
    // Of event:42 and event:420, the first is likelier to be what event:42x meant.
    const isShorter = difference === least && candidate.length < (nearest?.length ?? 0);
    if (difference < least || isShorter) [nearest, least] = [candidate, difference];
  }
  return nearest;
}
