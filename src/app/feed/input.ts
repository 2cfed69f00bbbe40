import { z } from 'zod';
import { argumentsOf, id, text } from '../common/input.js';

const MAX_HASHTAGS = 20;
const MAX_MENTIONS = 10;

// Neither matches inside a word or a URL, so `ana@example.com` and `/page#top` are plain text.
const HASHTAG = /(?<![\p{L}\p{N}_/&#])#([\p{L}\p{M}\p{N}_]{1,100})(?![\p{L}\p{M}\p{N}_])/gu;
const MENTION = /(?<![\p{L}\p{N}_/@])@(\w{2,30})(?![\p{L}\p{M}\p{N}_])/gu;

const fold = (words: string) => words.normalize('NFKC').toLowerCase();

function namesIn(body: string, pattern: RegExp): string[] {
  const matches = body.normalize('NFKC').matchAll(pattern);
  return [...new Set(Array.from(matches, ([, name = '']) => fold(name)))];
}

/** A post's text, with the hashtags and handles in it. */
const content = text(1, 2000)
  .transform((body) => ({
    body,
    hashtags: namesIn(body, HASHTAG),
    mentions: namesIn(body, MENTION),
  }))
  .refine(
    ({ hashtags, mentions }) => hashtags.length <= MAX_HASHTAGS && mentions.length <= MAX_MENTIONS,
    `must have at most ${MAX_HASHTAGS} hashtags and ${MAX_MENTIONS} mentions`,
  );

export const readNewPost = argumentsOf({
  input: z.object({ body: content, eventId: id.nullish() }),
});

export const readHashtag = argumentsOf({
  tag: text(1, 101).transform((tag) => fold(tag).replace(/^#/, '')),
});

export const readUserId = argumentsOf({ userId: id });
