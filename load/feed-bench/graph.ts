// The benchmark's data: the demo seed at size, plus the viewers whose feeds are measured.
import { query } from '../../tools/postgres.js';
import { createDataset } from '../bench/dataset.js';

export const SIZE = { users: 100_000, events: 1000, posts: 1_000_000 };

/** Followed by everybody. */
export const CELEBRITY = 1;
/** Follows 5,000 authors. */
export const HEAVY_VIEWER = 90_000;
/** They follow from 50 authors (the first) to 500 (the last). */
export const VIEWERS = Array.from({ length: 1000 }, (_, index) => HEAVY_VIEWER + 1 + index);

const authorCount = (viewer: number) =>
  viewer === HEAVY_VIEWER
    ? 5000
    : 50 + Math.round((450 * VIEWERS.indexOf(viewer)) / (VIEWERS.length - 1));

/** Authors are drawn by Zipf's law, like the seed's, until the viewer has enough different ones. */
const FOLLOW = `
  INSERT INTO follows (follower_id, followee_id)
  SELECT viewer, author FROM unnest($1::int[], $2::int[]) viewers (viewer, wanted), LATERAL (
    SELECT author FROM generate_series(1, 4 * wanted) draw, LATERAL (
      SELECT floor(${SIZE.users} ^ ((hashint8(viewer * 100000::bigint + draw) & 2147483647)::float8 / 2147483648))::int
    ) drawn (author)
    WHERE author <> viewer GROUP BY author ORDER BY author <> ${CELEBRITY}, min(draw) LIMIT wanted
  ) authors`;

export async function createGraph() {
  const { url } = await createDataset(SIZE);
  const viewers = [HEAVY_VIEWER, ...VIEWERS];
  await query(url, 'DELETE FROM follows WHERE follower_id = ANY($1)', [viewers]);
  await query(url, FOLLOW, [viewers, viewers.map(authorCount)]);
  await query(
    url,
    `INSERT INTO follows SELECT id, ${CELEBRITY} FROM users WHERE id <> ${CELEBRITY} ON CONFLICT DO NOTHING`,
  );
  await query(url, 'VACUUM ANALYZE follows, users');
  await query(url, 'CREATE EXTENSION IF NOT EXISTS pg_stat_statements');

  const number = async (text: string) => Number((await query(url, text))[0]?.n);
  return {
    url,
    followersOf: (id: number) => number(`SELECT follower_count AS n FROM users WHERE id = ${id}`),
    authorsOf: (id: number) =>
      number(`SELECT count(*) AS n FROM follows WHERE follower_id = ${id}`),
    /** The least followed of the authors whom this viewer follows. */
    obscureAuthorOf: (id: number) =>
      number(`SELECT id AS n FROM follows JOIN users ON id = followee_id
              WHERE follower_id = ${id} ORDER BY follower_count, id LIMIT 1`),
    tagsOfLastWrite: () =>
      number('SELECT cardinality(tags) AS n FROM frescor_cache.outbox ORDER BY xid DESC LIMIT 1'),
    timelineQueries: () =>
      number(
        `SELECT sum(calls) AS n FROM pg_stat_statements WHERE query ~ '^\\s*SELECT author::text'`,
      ),
  };
}

export type Graph = Awaited<ReturnType<typeof createGraph>>;
