import { readHandle } from '../accounts/input.js';
import { findHandles } from '../accounts/queries.js';
import type { PrismaClient } from '../database/prisma.js';
import { readNewPost } from './input.js';
import { insertPost, type PostRow } from './queries.js';

/** Publishes an advertisement. Running servers learn of it from the outbox, like any SQL write. */
export async function sponsorPost(
  db: PrismaClient,
  advertisement: { handle: string; body: string; event?: string; until: Date },
): Promise<PostRow> {
  const { handle } = readHandle(advertisement);
  const input = { body: advertisement.body, eventId: advertisement.event };
  const { body: content, eventId } = readNewPost({ input }).input;
  const [author] = await findHandles(db, [handle]);
  if (!author) throw new Error(`Nobody has the handle "${handle}".`);
  const post = await insertPost(db, {
    ...content,
    mentions: [],
    authorId: author.id,
    eventId,
    sponsoredUntil: advertisement.until,
  });
  if (!post) throw new Error(`There is no event ${advertisement.event}.`);
  return post;
}
