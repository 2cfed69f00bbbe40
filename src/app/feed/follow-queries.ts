import { findPositions, type Slice } from '../common/list-query.js';
import { Prisma, type PrismaClient } from '../database/prisma.js';

export const MAX_FOLLOWING = 10_000;

export interface Follow {
  followerId: string;
  followeeId: string;
}

const table = Prisma.sql`follows`;

/** Everybody whom each of these users follows. */
export async function findFollowedIds(db: PrismaClient, userIds: readonly string[]) {
  const rows = await db.$queryRaw<{ userId: string; ids: string | null }[]>`
    SELECT follower::text AS "userId",
      (SELECT string_agg(followee_id::text, ' ') FROM follows WHERE follower_id = follower) AS ids
    FROM unnest(${userIds}::bigint[]) follower`;
  return rows.map(({ userId, ids }) => ({ userId, ids: ids?.split(' ') ?? [] }));
}

export function findFollowing(db: PrismaClient, userId: string, slice: Slice) {
  const where = Prisma.sql`follower_id = ${userId}::bigint`;
  return findPositions(db, { table, id: Prisma.sql`followee_id`, where }, slice);
}

export function findFollowers(db: PrismaClient, userId: string, slice: Slice) {
  const where = Prisma.sql`followee_id = ${userId}::bigint`;
  return findPositions(db, { table, id: Prisma.sql`follower_id`, where }, slice);
}

export function findFollowerCounts(db: PrismaClient, ids: readonly string[]) {
  return db.$queryRaw<{ id: string; count: number }[]>`
    SELECT id::text, follower_count AS count FROM users WHERE id = ANY(${ids}::bigint[])`;
}

export async function findMostFollowed(db: PrismaClient, limit: number): Promise<string[]> {
  const rows = await db.user.findMany({
    where: { followerCount: { gt: 0 } },
    orderBy: { followerCount: 'desc' },
    take: limit,
    select: { id: true },
  });
  return rows.map((row) => String(row.id));
}

/** Follows the user if they exist and the follower has room for one more. */
export async function insertFollow(db: PrismaClient, { followerId, followeeId }: Follow) {
  const [outcome] = await db.$queryRaw<[{ hasRoom: boolean; notified: string[] }]>`
    WITH room AS (
      SELECT count(*) < ${MAX_FOLLOWING} AS has_room FROM follows
      WHERE follower_id = ${followerId}::bigint AND followee_id <> ${followeeId}::bigint
    ), followee AS (
      SELECT id FROM users WHERE id = ${followeeId}::bigint FOR NO KEY UPDATE
    ), followed AS (
      INSERT INTO follows (follower_id, followee_id)
      SELECT ${followerId}::bigint, id FROM followee, room WHERE has_room
      ON CONFLICT DO NOTHING RETURNING *
    ), notified AS (
      INSERT INTO notifications (recipient_id, actor_id, kind)
      SELECT followee_id, follower_id, 'FOLLOW' FROM followed
      ON CONFLICT DO NOTHING RETURNING recipient_id
    )
    SELECT has_room AS "hasRoom", ARRAY(SELECT recipient_id::text FROM notified) AS notified
    FROM room`;
  return outcome;
}

export async function deleteFollow(db: PrismaClient, { followerId, followeeId }: Follow) {
  // Like insertFollow, it locks the followee before the follow, so the two cannot deadlock.
  await db.$executeRaw`
    DELETE FROM follows WHERE follower_id = ${followerId}::bigint
      AND followee_id = (SELECT id FROM users WHERE id = ${followeeId}::bigint FOR NO KEY UPDATE)`;
}
