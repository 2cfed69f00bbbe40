import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, runCli, startSqlProxy } from '../support/index.js';
import { expectRefusal, idsOf, startWorld, type User, type World } from './world.js';

const TIMELINES = /AS positions/;

let world: World;

beforeAll(async () => {
  world = await startWorld();
});

const users = (count: number) => Promise.all(Array.from({ length: count }, () => world.user()));
const follow = (viewer: User, author: User) => viewer.a.data('Follow', { userId: author.id });
const feedOf = async (viewer: User, page = {}) => (await viewer.b.data('Feed', page)).feed;
const from = (source: string, feed: any) =>
  idsOf({ edges: feed.edges.filter((edge: any) => edge.source === source) });
const followedBy = async (viewer: User) => from('FOLLOWING', await feedOf(viewer));

/** Adds posts with shuffled, partly equal times, and returns all of these authors', newest first. */
async function backfill(authors: User[], each: number): Promise<string[]> {
  const ids = authors.map(({ id }) => id);
  await world.db.sql(
    `INSERT INTO posts (author_id, body, created_at)
     SELECT author, 'Old', '2020-01-01'::timestamptz + (n * 37 + author) % 41 * interval '1 hour'
     FROM unnest($1::bigint[]) author, generate_series(1, $2) n`,
    [ids, each],
  );
  await world.settle();
  const rows = await world.db.sql(
    'SELECT id FROM posts WHERE author_id = ANY($1) ORDER BY created_at DESC, id DESC',
    [ids],
  );
  return rows.map((row) => row.id);
}

/** Empties the cache, rankings included, and waits until both replicas use Redis again. */
async function flush() {
  await world.flush();
  for (const { client, origin } of [world.a, world.b]) {
    await client.data('Cities');
    await eventually(async () =>
      expect(await (await fetch(`${origin}/readyz`)).json()).toMatchObject({ redis: 'trusted' }),
    );
  }
}

describe('followed posts', () => {
  test('a follow, a post, a profile change, a deletion and an unfollow each show on the next read', async () => {
    const [viewer, author] = await users(2);
    const [older, own] = [await author.post(), await viewer.post()];
    expect(await followedBy(viewer)).toEqual([own]);
    await follow(viewer, author);
    expect(await followedBy(viewer)).toEqual([own, older]);
    const newer = await author.post();
    expect(await followedBy(viewer)).toEqual([newer, own, older]);
    await author.a.data('UpdateProfile', { input: { displayName: 'Renamed' } });
    expect((await feedOf(viewer)).edges[0].node.author.displayName).toBe('Renamed');
    expectRefusal(await viewer.a.request('DeletePost', { id: newer }), 'FORBIDDEN');
    await author.a.data('DeletePost', { id: newer });
    expect(await followedBy(viewer)).toEqual([own, older]);
    await viewer.a.data('Unfollow', { userId: author.id });
    expect(await followedBy(viewer)).toEqual([own]);
    expectRefusal(await world.b.client.request('Feed'), 'UNAUTHENTICATED');
  });

  test('cursors reach past the cached window, and neither repeat nor skip as posts arrive', async () => {
    const [viewer, ...authors] = await users(4);
    for (const author of authors) await follow(viewer, author);
    const expected = await backfill(authors, 60);
    const seen = [];
    for (let after, more = true; more;) {
      const feed = await feedOf(viewer, { first: 17, after });
      seen.push(...from('FOLLOWING', feed));
      ({ endCursor: after, hasNextPage: more } = feed.pageInfo);
      await authors[0].post('Arrived meanwhile');
    }
    expect(seen).toEqual(expected);
  });

  test('a deletion shows on a page past the cached window', async () => {
    const [author] = await users(1);
    const expected = await backfill([author], 40);
    const read = async () => from('FOLLOWING', await feedOf(author, { first: 100 }));
    for (const _ of [1, 2]) expect(await read()).toEqual(expected);
    await author.a.data('DeletePost', { id: expected.pop() });
    expect(await read()).toEqual(expected);
  });

  test('a post costs one timeline query, for all its readers on all replicas', async () => {
    const [author, ...readers] = await users(7);
    for (const reader of readers) await follow(reader, author);
    const readAll = () =>
      Promise.all(readers.flatMap(({ a, b }) => [a.data('Feed'), b.data('Feed')]));
    await readAll();
    world.proxy.reset();
    const id = await author.post();
    for (const { feed } of await readAll()) expect(from('FOLLOWING', feed)).toEqual([id]);
    expect(world.proxy.dataQueries(TIMELINES)).toHaveLength(1);
  });
});

describe('the other sources', () => {
  let viewer: User, stranger: User, friendOfFriend: User;
  let trending: string, recommended: string, sponsored: string, followed: string[];

  beforeAll(async () => {
    let friend: User;
    [viewer, friend, friendOfFriend, stranger] = await users(4);
    await follow(viewer, friend);
    await follow(friend, friendOfFriend);
    followed = await backfill([friend], 12);
    [trending, recommended] = [await stranger.post('#Frevo!'), await friendOfFriend.post('#frevo')];
    for (const id of [trending, followed[0]]) await viewer.a.data('LikePost', { id });
    const env = { DATABASE_URL: world.db.url };
    const { stdout } = await runCli(['sponsor', friend.handle, 'Buy now', '--for', '1h'], { env });
    sponsored = stdout.match(/Post (\d+)/)![1]!;
    await world.settle();
    await flush();
  });

  test('sit at fixed slots whatever the page size, and no post comes twice', async () => {
    const expected = followed
      .toSpliced(3, 0, trending)
      .toSpliced(6, 0, recommended)
      .toSpliced(9, 0, sponsored);
    await eventually(async () => expect(idsOf(await feedOf(viewer))).toEqual(expected));
    const feed = await feedOf(viewer);
    expect([3, 6, 9].map((slot) => feed.edges[slot].source)).toEqual([
      'TRENDING',
      'RECOMMENDED',
      'SPONSORED',
    ]);
    expect((await viewer.b.data('Post', { id: sponsored })).post.sponsored).toBe(true);

    const paged = [];
    for (let after, page = 0; page < 4; page++) {
      const part = await feedOf(viewer, { first: 4, after });
      paged.push(...idsOf(part));
      after = part.pageInfo.endCursor;
    }
    expect(paged).toEqual(expected);
  });

  test('trending and profiles are one entry for all callers', async () => {
    for (const [name, variables] of [['Trending'], ['Profile', { id: stranger.id }]] as const) {
      const first = await viewer.a.request(name, variables);
      for (const caller of [stranger.b, world.b.client]) {
        expect(await caller.request(name, variables)).toMatchObject({
          cache: 'HIT',
          data: first.data,
        });
      }
    }
    const { hashtags } = (await viewer.a.data('Trending')).trending;
    expect(hashtags).toEqual([{ tag: 'frevo', postCount: 2 }]);
  });

  test('when slow, are left out', async () => {
    await flush();
    const holds = [/AS likes/, /WITH votes/].map((ranking) => world.proxy.holdReply(ranking));
    const feed = await feedOf(viewer);
    for (const hold of holds) hold.release();
    expect(idsOf(feed).filter((id) => id !== sponsored)).toEqual(followed);
    await eventually(async () => expect(idsOf(await feedOf(viewer))).toContain(trending), 3000);
  });

  test('when failing, are left out', async () => {
    await world.db.sql('ALTER TABLE likes RENAME TO likes_away');
    try {
      await flush();
      const feed = await feedOf(viewer);
      expect([from('FOLLOWING', feed), from('TRENDING', feed)]).toEqual([followed, []]);
    } finally {
      await world.db.sql('ALTER TABLE likes_away RENAME TO likes');
    }
  });

  test('lose a deleted post at once, and keep the page full', async () => {
    const trendingIds = async () =>
      (await viewer.b.data('Trending')).trending.posts.map((post: any) => post.id);
    expect(await trendingIds()).toContain(trending);
    await stranger.a.data('DeletePost', { id: trending });
    expect(await trendingIds()).toEqual([followed[0]]);
    expect(idsOf(await feedOf(viewer, { first: 5 }))).toEqual(followed.slice(0, 5));
  });
});

describe('likes and follows', () => {
  test('count once, exactly in the payload, and within seconds elsewhere', async () => {
    const [author, ...fans] = await users(3);
    const id = await author.post();
    const counts = `{ post(id: ${id}) { likeCount author { followerCount } } }`;
    await world.b.client.data(counts);
    const act = `mutation { likePost(id: ${id}) { likeCount } follow(userId: ${author.id}) { followerCount } }`;
    await Promise.all([fans[0].a.data(act), fans[0].b.data(act)]);
    expect(await fans[1].b.data(act)).toEqual({
      likePost: { likeCount: 2 },
      follow: { followerCount: 2 },
    });
    for (const _ of [1, 2])
      expect((await fans[1].a.data('UnlikePost', { id })).unlikePost.likeCount).toBe(1);
    await world.db.sql('DELETE FROM users WHERE id = $1', [fans[1].id]);
    await eventually(async () =>
      expect((await world.b.client.data(counts)).post).toEqual({
        likeCount: 1,
        author: { followerCount: 1 },
      }),
    );
  });

  test("a viewer's own fields are theirs alone, and leave the post shared", async () => {
    const [author, fan, other] = await users(3);
    const id = await author.post();
    const query = `{ post(id: ${id}) { viewerHasLiked author { viewerFollows } } }`;
    const seenBy = (yes: boolean) => ({
      post: { viewerHasLiked: yes, author: { viewerFollows: yes } },
    });
    expect(await fan.b.data(query)).toEqual(seenBy(false));
    await fan.a.data('LikePost', { id });
    await follow(fan, author);
    world.proxy.reset();
    expect(await fan.b.data(query)).toEqual(seenBy(true));
    expect(await other.b.data(query)).toEqual(seenBy(false));
    expect(await world.b.client.data(query)).toEqual(seenBy(false));
    expect(world.proxy.dataQueries(/AS "createdAt" FROM posts|"public"."users"/)).toEqual([]);
  });

  test('stop at 10,000 followed, and such a feed still reads', async () => {
    const [viewer, author] = await users(2);
    const [{ id }] = await world.db.sql(
      `WITH crowd AS (
         INSERT INTO users (handle, display_name) SELECT 'crowd' || n, '' FROM generate_series(1, 10000) n RETURNING id
       ) INSERT INTO follows SELECT $1, id FROM crowd RETURNING followee_id AS id`,
      [viewer.id],
    );
    expectRefusal(await viewer.a.request('Follow', { userId: author.id }), 'LIMIT_EXCEEDED');
    await viewer.a.data('Follow', { userId: id });
    await viewer.a.data('Unfollow', { userId: id });
    await follow(viewer, author);
    const postId = await author.post();
    expect(await followedBy(viewer)).toEqual([postId]);
    await world.db.sql('DELETE FROM follows WHERE follower_id = $1', [viewer.id]);
  });

  test('of oneself or of nothing are refused', async () => {
    const [user] = await users(1);
    expectRefusal(await user.a.request('Follow', { userId: user.id }), 'BAD_USER_INPUT', 'userId');
    expectRefusal(await user.a.request('Follow', { userId: '0' }), 'NOT_FOUND', 'userId');
    expectRefusal(await user.a.request('LikePost', { id: '0' }), 'NOT_FOUND', 'id');
    const input = { body: 'Hi', eventId: '0' };
    expectRefusal(await user.a.request('CreatePost', { input }), 'NOT_FOUND', 'eventId');
  });
});

test('lists by author, event, hashtag and follower show each write at once', async () => {
  const [author, fan] = await users(2);
  const eventId = await author.createEvent();
  const lists = async () =>
    [
      (await fan.b.data('ProfilePage', { handle: `@${author.handle}` })).userByHandle.posts,
      (await fan.b.data('EventPosts', { id: eventId })).event.posts,
      (await fan.b.data('HashtagPosts', { tag: '#FORRÓ' })).postsByHashtag,
      (await fan.b.data('Followers', { id: author.id })).user.followers,
    ].map(idsOf);
  expect(await lists()).toEqual([[], [], [], []]);
  const id = await author.post('Tonight: #Forró'.normalize('NFD'), eventId);
  await follow(fan, author);
  expect(await lists()).toEqual([[id], [id], [id], [fan.id]]);
  await author.a.data('DeletePost', { id });
  await fan.a.data('Unfollow', { userId: author.id });
  expect(await lists()).toEqual([[], [], [], []]);
});

test('replicas that start together warm the most-followed authors once', async () => {
  const [author, fan] = await users(2);
  await follow(fan, author);
  const id = await author.post();
  const proxy = await startSqlProxy(world.db.url);
  const cold = { CACHE_PREFIX: 'cold', DATABASE_URL: proxy.url };
  const [replica] = await Promise.all([world.replica(cold), world.replica(cold)]);
  await eventually(async () =>
    expect(await world.redis.command('KEYS', `cold:*accounts:user:${author.id}`)).toHaveLength(1),
  );
  const read = await replica!.client.request(
    `{ user(id: ${author.id}) { posts { edges { node { id } } } } }`,
  );
  expect([read.cache, idsOf(read.data.user.posts)]).toEqual(['HIT', [id]]);
  expect(proxy.dataQueries(TIMELINES)).toHaveLength(1);
});
