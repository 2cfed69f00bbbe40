import { findPositions, type Slice, sliceSql } from '../common/list-query.js';
import type { Position } from '../common/position.js';
import { Prisma, type PrismaClient } from '../database/prisma.js';

export interface PostRow {
  id: string;
  authorId: string;
  eventId: string | null;
  body: string;
  sponsored: boolean;
  createdAt: Date;
}

export interface NewPost {
  authorId: string;
  body: string;
  hashtags: string[];
  mentions: string[];
  eventId?: string | null;
  sponsoredUntil?: Date;
}

export type Like = {
  userId: string;
  postId: string;
};

/** A written post, and the users who were notified of the write. */
type Notifying = PostRow & { notified: string[] };

const posts = Prisma.sql`posts`;
const id = Prisma.sql`id`;
const columns = Prisma.sql`id::text, author_id::text AS "authorId", event_id::text AS "eventId",
  body, sponsored, created_at AS "createdAt"`;

export function findPosts(db: PrismaClient, ids: readonly string[]) {
  return db.$queryRaw<PostRow[]>`SELECT ${columns} FROM posts WHERE id = ANY(${ids}::bigint[])`;
}

/** The newest `length` posts of each author. */
export async function findTimelines(
  db: PrismaClient,
  authorIds: readonly string[],
  length: number,
) {
  // One string a row: the driver parses an array of thousands of elements far more slowly.
  const rows = await db.$queryRaw<{ authorId: string; positions: string }[]>`
    SELECT author::text AS "authorId", array_to_string(ARRAY(
      SELECT list_position(created_at, id) FROM posts WHERE author_id = author AND NOT sponsored
      ORDER BY created_at DESC, id DESC LIMIT ${length}
    ), ' ') AS positions
    FROM unnest(${authorIds}::bigint[]) author`;
  return rows.map(({ authorId, positions }) => ({
    authorId,
    positions: positions ? positions.split(' ') : [],
  }));
}

/** A slice of these authors' posts, merged. */
export async function findPostsBy(db: PrismaClient, authorIds: readonly string[], slice: Slice) {
  const rows = await db.$queryRaw<{ position: Position }[]>`
    SELECT list_position(created_at, id) AS position
    FROM unnest(${authorIds}::bigint[]) author, LATERAL (
      SELECT created_at, id FROM posts
      WHERE author_id = author AND NOT sponsored AND ${sliceSql(id, slice)}
    ) post
    ORDER BY created_at DESC, id DESC LIMIT ${slice.limit}`;
  return rows.map((row) => row.position);
}

export function findPostsAbout(db: PrismaClient, eventId: string, slice: Slice) {
  const where = Prisma.sql`event_id = ${eventId}::bigint`;
  return findPositions(db, { table: posts, id, where }, slice);
}

export function findPostsTagged(db: PrismaClient, tag: string, slice: Slice) {
  const where = Prisma.sql`tag = ${tag}`;
  const table = Prisma.sql`post_hashtags`;
  return findPositions(db, { table, id: Prisma.sql`post_id`, where }, slice);
}

/** Undefined if the post is about an event that does not exist. */
export async function insertPost(db: PrismaClient, post: NewPost): Promise<Notifying | undefined> {
  const { authorId, body, hashtags, mentions, eventId, sponsoredUntil } = post;
  const [row] = await db.$queryRaw<Notifying[]>`
    WITH post AS (
      INSERT INTO posts (author_id, event_id, body, sponsored)
      SELECT ${authorId}::bigint, ${eventId}::bigint, ${body}, ${sponsoredUntil !== undefined}
      WHERE ${eventId}::bigint IS NULL
        OR EXISTS (SELECT FROM events WHERE id = ${eventId}::bigint FOR KEY SHARE)
      RETURNING *
    ), tagged AS (
      INSERT INTO post_hashtags (post_id, tag, created_at)
      SELECT id, unnest(${hashtags}::text[]), created_at FROM post
    ), sponsorship AS (
      INSERT INTO sponsorships (post_id, ends_at)
      SELECT id, ${sponsoredUntil}::timestamptz FROM post WHERE sponsored
    ), notified AS (
      INSERT INTO notifications (recipient_id, actor_id, kind, post_id)
      SELECT users.id, author_id, 'MENTION', post.id FROM post, users
      WHERE handle = ANY(${mentions}::text[]) AND users.id <> author_id
      RETURNING recipient_id
    )
    SELECT ${columns}, ARRAY(SELECT recipient_id::text FROM notified) AS notified FROM post`;
  return row;
}

/** False if this author has no such post. */
export async function deletePost(db: PrismaClient, post: Pick<PostRow, 'id' | 'authorId'>) {
  const where = { id: BigInt(post.id), authorId: BigInt(post.authorId) };
  return (await db.post.deleteMany({ where })).count > 0;
}

export function findLikeCounts(db: PrismaClient, ids: readonly string[]) {
  return db.$queryRaw<{ id: string; count: number }[]>`
    SELECT id::text, like_count AS count FROM posts WHERE id = ANY(${ids}::bigint[])`;
}

/** Those of the given likes that exist. */
export function findLikes(db: PrismaClient, likes: readonly Like[]) {
  const postIds = likes.map((like) => like.postId);
  const userIds = likes.map((like) => like.userId);
  return db.$queryRaw<Like[]>`
    SELECT post_id::text AS "postId", user_id::text AS "userId" FROM likes
    JOIN unnest(${postIds}::bigint[], ${userIds}::bigint[]) asked (post_id, user_id) USING (post_id, user_id)`;
}

/** Undefined if there is no such post. */
export async function insertLike(db: PrismaClient, { userId, postId }: Like) {
  const [row] = await db.$queryRaw<Notifying[]>`
    WITH post AS (
      SELECT * FROM posts WHERE id = ${postId}::bigint FOR NO KEY UPDATE
    ), liked AS (
      INSERT INTO likes (post_id, user_id) SELECT id, ${userId}::bigint FROM post
      ON CONFLICT DO NOTHING RETURNING user_id
    ), notified AS (
      INSERT INTO notifications (recipient_id, actor_id, kind, post_id)
      SELECT author_id, user_id, 'LIKE', id FROM post, liked WHERE author_id <> user_id
      ON CONFLICT DO NOTHING RETURNING recipient_id
    )
    SELECT ${columns}, ARRAY(SELECT recipient_id::text FROM notified) AS notified FROM post`;
  return row;
}

/** Undefined if there is no such post. */
export async function deleteLike(db: PrismaClient, { userId, postId }: Like) {
  // Like insertLike, it locks the post before the like, so the two cannot deadlock.
  const [row] = await db.$queryRaw<PostRow[]>`
    WITH post AS (
      SELECT * FROM posts WHERE id = ${postId}::bigint FOR NO KEY UPDATE
    ), unliked AS (
      DELETE FROM likes WHERE post_id = (SELECT id FROM post) AND user_id = ${userId}::bigint
    )
    SELECT ${columns} FROM post`;
  return row;
}
