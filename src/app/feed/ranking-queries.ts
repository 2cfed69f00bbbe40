import type { PrismaClient } from '../database/prisma.js';

/** A post that a feed may show beside the followed ones. */
export interface Candidate {
  id: string;
  authorId: string;
}

export interface Ranking {
  posts: Candidate[];
  hashtags: { tag: string; postCount: number }[];
}

// Every ranking reads a bounded sample, so its cost does not grow with the tables.
const TRENDING_SAMPLE = 5000;
const FOLLOWS_SAMPLE = 20;

export async function findTrending(db: PrismaClient): Promise<Ranking> {
  const [posts, hashtags] = await Promise.all([
    // More than are shown, so that others move up when a post is deleted.
    db.$queryRaw<Ranking['posts']>`
      SELECT id::text, author_id::text AS "authorId" FROM (
        SELECT post_id, count(*) AS likes FROM (
          SELECT post_id FROM likes WHERE created_at > now() - interval '7 days'
          ORDER BY created_at DESC LIMIT ${TRENDING_SAMPLE}
        ) latest GROUP BY post_id ORDER BY likes DESC, post_id DESC LIMIT 40
      ) ranked JOIN posts ON id = post_id
      WHERE NOT sponsored ORDER BY likes DESC, post_id DESC`,
    db.$queryRaw<Ranking['hashtags']>`
      SELECT tag, count(*)::int AS "postCount" FROM (
        SELECT tag FROM post_hashtags WHERE created_at > now() - interval '7 days'
        ORDER BY created_at DESC LIMIT ${TRENDING_SAMPLE}
      ) latest GROUP BY tag ORDER BY count(*) DESC, tag LIMIT 10`,
  ]);
  return { posts, hashtags };
}

/** The latest post of the authors most followed by the people whom this user followed last. */
export function findRecommended(db: PrismaClient, userId: string) {
  return db.$queryRaw<Candidate[]>`
    WITH votes AS (
      SELECT theirs.followee_id AS author, count(*) AS votes FROM (
        SELECT followee_id FROM follows WHERE follower_id = ${userId}::bigint
        ORDER BY created_at DESC, followee_id DESC LIMIT ${FOLLOWS_SAMPLE}
      ) mine, LATERAL (
        SELECT followee_id FROM follows WHERE follower_id = mine.followee_id
        ORDER BY created_at DESC, followee_id DESC LIMIT ${FOLLOWS_SAMPLE}
      ) theirs
      WHERE theirs.followee_id <> ${userId}::bigint AND theirs.followee_id NOT IN (
        SELECT followee_id FROM follows WHERE follower_id = ${userId}::bigint
      )
      GROUP BY author ORDER BY votes DESC, author LIMIT 30
    )
    SELECT latest.id::text, author::text AS "authorId" FROM votes, LATERAL (
      SELECT id FROM posts WHERE author_id = author AND NOT sponsored
      ORDER BY created_at DESC, id DESC LIMIT 1
    ) latest
    ORDER BY votes DESC, author LIMIT 10`;
}

export function findSponsored(db: PrismaClient) {
  return db.$queryRaw<(Candidate & { changesAt: Date })[]>`
    SELECT id::text, author_id::text AS "authorId", min(ends_at) OVER () AS "changesAt"
    FROM sponsorships JOIN posts ON id = post_id
    WHERE ends_at > ${new Date()}::timestamptz ORDER BY post_id DESC LIMIT 10`;
}
