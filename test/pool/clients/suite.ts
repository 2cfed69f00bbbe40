import { describe, expect, test } from 'vitest';
import { Dice } from '../generated/dice.js';
import { followedDatabase, openCache } from '../world.js';
import { BLOG_DDL, POSTS, USERS, type Blog, type OpenBlog } from './blog.js';

const READS = Number(process.env.CLIENT_READS ?? 150);

function randomRead(dice: Dice): (blog: Blog) => PromiseLike<unknown> {
  const [user, post, skip] = [dice.from(1, USERS + 1), dice.from(1, POSTS + 1), dice.from(0, 1)];
  const users = dice.some(1, 4, () => dice.from(1, USERS + 1));
  return dice.pick<(blog: Blog) => PromiseLike<unknown>>([
    (blog) => blog.user(user),
    (blog) => blog.postsOf(users),
    (blog) => blog.postWithComments(post),
    (blog) => blog.countPosts(user),
    (blog) => blog.discussedBy(user, skip),
  ]);
}

function randomWrite(dice: Dice, blog: Blog): PromiseLike<unknown> {
  const [user, post] = [dice.from(1, USERS), dice.from(1, POSTS)];
  return dice.pick([
    () => blog.rename(user, `name ${dice.from(0, 1e6)}`),
    () => blog.movePost(post, user),
    () => blog.comment(post, user),
    () => blog.deleteComments(post),
  ])();
}

/** The oracle is the same client on a pool with no cache. */
export function testClient(name: string, open: OpenBlog) {
  async function setUp() {
    const db = await followedDatabase(BLOG_DDL);
    const cached = await openCache(db);
    return { ...cached, blog: open(cached.pool), plain: open(db.pool) };
  }

  describe(`through ${name}`, () => {
    test('reads stay cached, with no connection, through writes to other rows', async () => {
      const { blog, inQuery, cost, raw } = await setUp();
      const readAll = async () => {
        await inQuery(() => blog.user(1));
        await inQuery(() => blog.postsOf([1, 2]));
        await inQuery(() => blog.postWithComments(1));
        await inQuery(() => blog.countPosts(1));
      };
      // A client's first connection may be spent on a question of its own, such as the version.
      await blog.user(1);
      await readAll();
      await blog.rename(3, 'other');
      await blog.movePost(2, 4);
      await blog.comment(2, 1);
      let taken = 0;
      raw.on('release', () => taken++);
      expect(await cost(readAll)).toBe(0);
      expect(await cost(() => inQuery(() => blog.postsOf([2])))).toBe(0);
      expect(taken).toBe(0);
    });

    test('it goes on working after its connections are lost', async () => {
      const { blog, plain, inQuery, raw } = await setUp();
      await blog.user(1);
      // The next statement finds the connection dead, which may fail that one call.
      raw.once('acquire', (client: any) =>
        client.once('error', () => {}).connection.stream.destroy(),
      );
      await blog.user(1).then(undefined, () => {});
      await blog.rename(1, 'after');
      expect(await inQuery(() => blog.user(1))).toEqual(await plain.user(1));
    });

    test('every read equals the uncached one, among writes and transactions', async () => {
      const { blog, plain, inQuery, catchUp, cache } = await setUp();
      const dice = new Dice(Number(process.env.SQL_SEED ?? 1));
      const inTransaction = (commits: boolean) => async (tx: Blog) => {
        await randomWrite(dice, tx);
        await tx.rename(1, 'uncommitted');
        expect(JSON.stringify(await tx.user(1))).toContain('uncommitted');
        await tx.rename(1, `committed ${dice.from(0, 1e6)}`);
        if (!commits) throw new RangeError('Undone');
      };
      for (let done = 0; done < READS; done += 10) {
        // Together, so that a client that merges the calls of different requests does so.
        const reads = dice.some(10, 10, () => randomRead(dice));
        const got = await Promise.all(reads.map((read) => inQuery(() => read(blog))));
        expect(got).toEqual(await Promise.all(reads.map((read) => read(plain))));
        await dice.pick<() => PromiseLike<unknown>>([
          () => randomWrite(dice, blog),
          () => randomWrite(dice, plain).then(catchUp),
          () => inQuery(() => blog.transaction(inTransaction(true))),
          () =>
            expect(inQuery(() => blog.transaction(inTransaction(false)))).rejects.toThrow('Undone'),
        ])();
      }
      const hits = cache.sqlCache!.shapes().reduce((sum, shape) => sum + shape.hits, 0);
      expect(hits).toBeGreaterThan(READS / 5);
    });
  });
}
