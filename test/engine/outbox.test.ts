import { describe, expect, test } from 'vitest';
import { Outbox, type Cursor } from '../../src/postgres/outbox.js';
import { defer, eventually, startProxy } from '../support/index.js';
import { pruneNow, untilRedisIs, useNotes } from './world.js';

const { servers, update, startEngine } = useNotes();
const outbox = new Outbox((text, values) => servers.db.sql(text, values), 'test');
const rowCount = async () => (await servers.db.sql('SELECT FROM frescor_cache.outbox')).length;

/** Each call gives the tags that are new since the last. */
async function follow() {
  let { cursor } = await outbox.read(undefined);
  return async () => {
    const page = await outbox.read(cursor);
    cursor = page.cursor;
    return page.behind ? 'behind' : [...page.changes.values()].flat().toSorted();
  };
}

async function beginWriting(id: number) {
  const client = await servers.db.pool.connect();
  defer(() => client.release(true));
  await client.query(`BEGIN; UPDATE notes SET text = 'slow' WHERE id = ${id}`);
  return client;
}

describe('reading', () => {
  test('neither waits for an open writer nor loses its row', async () => {
    const poll = await follow();
    const [first, second] = [await beginWriting(1), await beginWriting(2)];
    await update(3, 'new');
    expect(await poll()).toEqual(['note:3']);
    await second.query('COMMIT');
    await update(4, 'new');
    expect(await poll()).toEqual(['note:2', 'note:4']);
    expect(await poll()).toEqual([]);
    await first.query('COMMIT');
    expect(await poll()).toEqual(['note:1']);
    expect(await poll()).toEqual([]);
  });

  test('gives each row once while writers commit out of order', async () => {
    const poll = await follow();
    const written = Array.from({ length: 200 }, (_, n) => `t:${n}`);
    const queue = [...written];
    const writers = [0, 1, 2, 5].map(async (pauseMs) => {
      for (let tag; (tag = queue.pop());) {
        await servers.db.sql(
          `INSERT INTO frescor_cache.outbox (tags) VALUES ('{${tag}}'); SELECT pg_sleep(${pauseMs / 1000})`,
        );
      }
    });
    const seen: string[] = [];
    while (queue.length > 0) seen.push(...(await poll()));
    await Promise.all(writers);
    seen.push(...(await poll()));
    expect(seen.toSorted()).toEqual(written.toSorted());
  });

  test.each<[string, Partial<Cursor>]>([
    ['a restart', { boot: 1 }],
    ['a crash that took transaction ids back', { snapshot: '4000000000:4000000000:' }],
  ])('is behind after %s', async (_, change) => {
    const { cursor } = await outbox.read(undefined);
    expect((await outbox.read(cursor)).behind).toBe(false);
    expect((await outbox.read({ ...cursor, ...change })).behind).toBe(true);
  });

  test('takes tags that Postgres could not store as they are', async () => {
    const poll = await follow();
    await outbox.write(['a:\0', 'b:\uD800', `c:"{',}\\`]);
    expect(await poll()).toEqual(['a:\uFFFD', 'b:\uFFFD', `c:"{',}\\`]);
  });

  test('more tags than one poll can list leave nothing stale in any tier', async () => {
    const [a, b] = await Promise.all([startEngine(), startEngine()]);
    await a.read(1);
    await servers.db.sql(`INSERT INTO frescor_cache.outbox (tags)
      SELECT array_agg('other:' || n) FROM generate_series(1, 50001) n`);
    await b.write(1, 'new');
    expect(await b.read(1)).toBe('new');
    servers.clock.skip(250);
    expect(await a.read(1)).toBe('new');
    await untilRedisIs('trusted', b.engine);
    expect(await (await startEngine()).read(1)).toBe('new');
    await servers.db.sql('TRUNCATE frescor_cache.outbox');
  });
});

test.each([
  ['TRUNCATE', 'TRUNCATE notes'],
  ['a bulk write', 'INSERT INTO notes SELECT generate_series(6, 2000); DELETE FROM notes'],
])('%s reaches memory and Redis', async (_, statement) => {
  const a = await startEngine();
  await a.read(1);
  await servers.db.sql(statement);
  servers.clock.skip(250);
  expect(await a.read(1)).toBeNull();
  expect(await (await startEngine()).read(1)).toBeNull();
});

describe('pruning', () => {
  const age = (seconds: number) =>
    servers.db.sql(
      `UPDATE frescor_cache.pruning SET taken_at = now() - interval '${seconds} seconds'`,
    );

  test('keeps a row for a minute at least, and then deletes it', async () => {
    await pruneNow(servers.db);
    await update(1, 'new');
    await pruneNow(servers.db);
    expect(await rowCount()).toBe(1);
    await age(30);
    await outbox.prune();
    expect(await rowCount()).toBe(1);
    await age(61);
    await outbox.prune();
    expect(await rowCount()).toBe(0);
  });

  test("counts a row's age from its commit, and leaves a reader who keeps up alone", async () => {
    const poll = await follow();
    const slow = await beginWriting(1);
    await update(2, 'new');
    await pruneNow(servers.db);
    expect(await poll()).toEqual(['note:2']);
    await slow.query('COMMIT');
    await pruneNow(servers.db);
    expect(await poll()).toEqual(['note:1']);
  });

  test('goes on through a long Redis outage, after which nothing stale returns', async () => {
    const proxy = await startProxy(servers.redis.url);
    const a = await startEngine({ redis: proxy.url });
    await Promise.all([a.read(1), a.read(2)]);
    proxy.refuse();
    await untilRedisIs('open', a.engine);
    await pruneNow(servers.db);
    // The replica's own housekeeping does not wait for Redis.
    await age(61);
    await eventually(async () => {
      servers.clock.advance(2000);
      expect(await rowCount()).toBe(0);
    });

    await a.write(1, 'new');
    await pruneNow(servers.db);
    for (let minute = 0; minute < 4; minute++) {
      for (let write = 0; write < 5; write++) await a.write(3, `${minute}:${write}`);
      await pruneNow(servers.db);
      expect(await rowCount()).toBe(5);
      expect(a.engine.redis?.relay.backlog).toBe(0);
    }

    proxy.restore();
    await untilRedisIs('trusted', a.engine);
    expect(await (await startEngine()).read(1)).toBe('new');
    expect((await a.request(2)).tier).toBe('memory');
  });
});

test('a replica that cannot read back its own write answers from the source until it can', async () => {
  const a = await startEngine();
  await Promise.all([a.read(1), a.read(2)]);
  a.polls.failing = true;
  await a.write(1, 'new');
  expect(await a.read(1)).toBe('new');
  a.polls.failing = false;
  await a.engine.freshness.settle();
  expect(await a.read(1)).toBe('new');
  expect((await a.request(2)).tier).toBe('memory');
});
