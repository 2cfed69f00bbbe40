import { z } from 'zod';
import { normalizeTag } from '../common/tags.js';
import { EVERYTHING } from '../cdn/keys.js';
import { Refusal } from '../graphql/limits/refusal.js';
import { hasJsonType, parseBody, readPayload, type Incoming } from '../hosts/http/incoming.js';
import type { Watch } from './watch.js';

export interface PurgeResult {
  readonly purged: number;
  /** Positions of the tags that resemble none in use, which may be typing mistakes. */
  readonly unfamiliar: readonly number[];
}

const SHAPE = 'Expected a JSON body such as {"tags": ["event:42"]}, with 1 to 1000 tags.';

const tag = z
  .string(SHAPE)
  .trim()
  .min(1, 'Expected a tag, but got an empty text.')
  .max(1000, 'Expected a tag of at most 1000 characters.')
  .refine((text) => text.isWellFormed() && !text.includes('\0'), 'Expected a tag to be plain text.')
  .refine(
    (text) => !/(^|:)(\*|\{\w+\})$/.test(text),
    'Expected a whole tag such as event:42, not a pattern. To purge all of a table, use table:<name>.',
  );

const body = z.object({ tags: z.array(tag, SHAPE).min(1, SHAPE).max(1000, SHAPE) }, SHAPE);

/** Invalidates a request's tags on every replica. */
export async function purge({ cache, privacy }: Watch, request: Incoming): Promise<PurgeResult> {
  // A form on another site cannot send this type.
  if (!hasJsonType(request))
    throw new Refusal(415, 'BAD_REQUEST', 'Expected Content-Type: application/json.');
  const payload = await new Promise<string | Refusal>((resolve) => readPayload(request, resolve));
  if (payload instanceof Refusal) throw payload;
  const { data, error } = body.safeParse(parseBody(payload));
  if (!data) throw new Refusal(400, 'BAD_REQUEST', error.issues[0]?.message ?? SHAPE);

  const tags = data.tags.map(normalizeTag);
  await cache.runtime.engine.freshness.invalidate(tags);
  return {
    purged: new Set(tags).size,
    unfamiliar: tags.flatMap((one, index) =>
      one === EVERYTHING || privacy.knows(one) ? [] : [index],
    ),
  };
}
