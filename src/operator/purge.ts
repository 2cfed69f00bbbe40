import { lazy } from '../common/lazy.js';
import { EVERYTHING, normalizeTag } from '../common/tags.js';
import { nearestTo, splitTags, unwrap, withoutAccents, wordsOf } from './typed-tags.js';

export interface PurgeResult {
  /** One for each tag that was typed. */
  readonly tags: readonly {
    readonly tag: string;
    /** Whether anything that was cached carried it. */
    readonly inUse: boolean;
    /** If not, the most similar tag that is in use and may be shown. */
    readonly nearest?: string;
    /** The same, in a sentence. */
    readonly message: string;
  }[];
}

export interface PurgeTarget {
  /** The tags of the entries that count in this replica's memory. */
  readonly tagsInMemory: ReadonlySet<string>;
  /** Those of these tags that any replica has lately stored an entry under. */
  tagsInRedis(tags: readonly string[]): Promise<readonly string[]>;
  /** Whether an operator may see all of the tag. */
  isPublic(tag: string): boolean;
  /** The tags that are shown with a fingerprint, by how they are shown. */
  fingerprinted(among: Iterable<string>): Promise<ReadonlyMap<string, string>>;
  invalidate(tags: readonly string[]): Promise<void>;
}

export class BadRequest extends Error {
  constructor(
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

const MAX_TAGS = 1000;
/** Each search reads every tag in memory. */
const MAX_SUGGESTIONS = 10;
const SHAPE = `Expected a JSON body such as {"tags": ["event:42"]}, with 1 to ${MAX_TAGS} tags.`;
const FINGERPRINT = /#[\w-]{6}|…$/;
const PATTERN = /(^|:)(\*|\{\w+\})$/;

const zod = lazy<typeof import('zod')>('zod');

function requestSchema() {
  const { z } = zod();
  const line = z
    .string(SHAPE)
    .refine((text) => unwrap(text) !== '', 'Expected a tag, but got an empty text.')
    .refine(
      (text) => text.isWellFormed() && !text.includes('\0'),
      'Expected a tag to be plain text.',
    );

  const lines = z.preprocess(
    (tags) => (typeof tags === 'string' ? [tags] : tags),
    z.array(line, SHAPE).min(1, SHAPE).max(MAX_TAGS, SHAPE),
  );

  return z.object({ tags: lines }, SHAPE);
}

/** The tags that a text may mean, the most literal first. */
const spellingsOf = (text: string) => [
  ...new Set([text.trim(), unwrap(text), withoutAccents(unwrap(text))].map(normalizeTag)),
];

/** What a slip at the end, as in `event:42x`, was meant to be. */
const shortenings = (tag: string) => [tag.slice(0, -1), tag.replace(/\D+$/, '')].filter(Boolean);

/** Invalidates the tags in a request's body on every replica, and says which were in use. */
export async function purge(body: unknown, target: PurgeTarget): Promise<PurgeResult> {
  const { data, error } = requestSchema().safeParse(body);
  if (!data) throw new BadRequest(error.issues[0]?.message ?? SHAPE);
  const words = data.tags.flatMap(wordsOf);
  if (words.length > 10 * MAX_TAGS) throw new BadRequest(SHAPE);

  const inUse = new Set(target.tagsInMemory).add(EVERYTHING);
  const askRedis = async (tags: string[]) => {
    for (const tag of await target.tagsInRedis([...new Set(tags)])) inUse.add(tag);
  };
  const isInUse = (text: string) => spellingsOf(text).some((tag) => inUse.has(tag));
  await askRedis([...data.tags, ...words].flatMap(spellingsOf));
  const typed = data.tags.flatMap((text) =>
    isInUse(text) ? text.trim() : splitTags(text, isInUse),
  );
  checkTags(
    typed.filter((text) => !isInUse(text)),
    typed.length,
  );
  await askRedis(typed.flatMap(spellingsOf).flatMap((tag) => [tag, ...shortenings(tag)]));

  const hidden =
    typed.some((text) => FINGERPRINT.test(text)) && (await target.fingerprinted(inUse));
  const meanings = new Map(
    typed.map((text) => {
      const revealed = hidden && hidden.get(unwrap(text));
      return [text, revealed ? [revealed] : spellingsOf(text)];
    }),
  );
  // Those that match nothing go too: a CDN, or a replica with no Redis, may still hold them.
  await target.invalidate([...new Set([...meanings.values()].flat())]);

  let showable: string[] | undefined;
  let searches = 0;
  const tags = [...meanings].map(([tag, spellings]) => {
    if (spellings.some((one) => inUse.has(one))) {
      return { tag, inUse: true, message: `Purged ${tag}.` };
    }
    showable ??= [...inUse].filter((one) => one !== EVERYTHING && target.isPublic(one));
    const nearest =
      searches++ < MAX_SUGGESTIONS ? nearestTo(spellings.at(-1) ?? tag, showable) : undefined;
    const hint = nearest ? ` The nearest that does is ${nearest}.` : '';
    return { tag, inUse: false, nearest, message: `${tag} matched nothing in use.${hint}` };
  });
  return { tags };
}

function checkTags(unknown: readonly string[], count: number): void {
  if (count > MAX_TAGS) throw new BadRequest(SHAPE);
  if (unknown.some((tag) => tag.length > 1000)) {
    throw new BadRequest('Expected a tag of at most 1000 characters.');
  }
  if (unknown.some((tag) => PATTERN.test(tag))) {
    throw new BadRequest(
      'Expected a whole tag such as event:42, not a pattern. To purge all of a table, use table:<name>.',
    );
  }
}
