// What every host must do. The oracle is the same app, on the same host, with no cache.
import { randomUUID } from 'node:crypto';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  eventually,
  startProxy,
  startRedis,
  type Answer,
  type Database,
  type FaultProxy,
  type RedisServer,
} from '../support/index.js';
import { HOSTS } from '../hosts/fixtures/index.js';
import { libraryDatabase, serve, type Server } from '../hosts/world.js';

const BOOK = '{ book(id: 1) { title author { name } } }';
const BOOKS = '{ books { id title author { name } } }';
const RATE = '{ rate(currency: "EUR") }';
const CALLERS = ['admin', 'ana', undefined];

/** Errors are listed as they happen, which is in no set order. */
const essence = ({ status, data, errors }: Answer) =>
  JSON.stringify([status, data, errors?.map((error) => JSON.stringify(error)).sort()]);

let redis: RedisServer;
beforeAll(async () => void (redis = await startRedis()));

describe.each(Object.entries(HOSTS))('%s', (_name, host) => {
  let db: Database;
  let proxy: FaultProxy;
  let oracle: Server, a: Server, b: Server;

  beforeAll(async () => {
    [db, proxy] = await Promise.all([libraryDatabase(), startProxy(redis.url)]);
    const options = { redis: proxy.url, prefix: randomUUID() };
    oracle = await serve(host, db);
    a = await serve(host, db, options);
    b = await serve(host, db, options);
    for (const server of [a, b]) {
      await server.ask('{ __typename }');
      await eventually(() => expect(server.cache!.status().redis).toBe('trusted'));
    }
  });

  /** Four times to each server, which is enough to be compiled and kept. */
  async function same(query: string, token?: string, servers = [a, b]) {
    const answers: Answer[] = [];
    for (const server of servers) {
      for (let run = 0; run < 4; run++) answers.push(await server.ask(query, token));
    }
    const expected = await oracle.ask(query, token);
    for (const answer of answers) expect(essence(answer)).toBe(essence(expected));
    return expected;
  }

  test('a repeated read is a hit, and reaches no source', async () => {
    for (const query of [BOOK, BOOKS, RATE]) {
      expect((await same(query)).errors).toBeUndefined();
      await eventually(async () => {
        const before = a.statements.length;
        const { cache } = await a.ask(query);
        expect(a.statements.slice(before)).toEqual([]);
        if (!host.silent) expect(cache).toBe('HIT');
      });
    }
  });

  test('the answer is the same, errors included', async () => {
    await same(
      '{ none: book(id: 99) { id } b: book(id: 2) { __typename ...on Book { t: title } } }',
    );
    expect((await same('{ broken book(id: 1) { id } }')).errors).toHaveLength(1);
    expect((await same('{ nothing }')).errors).toHaveLength(1);
    expect((await same('query ($id: Int!) { book(id: $id) { id } }')).errors).toHaveLength(1);
  });

  test("no caller gets another's answer", async () => {
    expect((await same('{ sales costs }', 'admin')).data).toEqual({ sales: 42, costs: 42 });
    expect((await same('{ costs }')).data).toEqual({ costs: null });
    const queries = ['{ me }', '{ greeting }', '{ sales costs }', '{ costs book(id: 1) { id } }'];
    await Promise.all(queries.flatMap((query) => CALLERS.map((token) => same(query, token))));
    expect((await same('{ me greeting }', 'ana')).data.me).toBe('Hello, ana');
  });

  test('once a mutation has answered, no replica shows what it replaced', async () => {
    for (const query of [BOOK, BOOKS, RATE]) await same(query);
    const renamed = await a.ask('mutation { rename(id: 1, title: "New") { title author { id } } }');
    expect(renamed.data).toEqual({ rename: { title: 'New', author: { id: 2 } } });
    expect((await same(BOOK, undefined, [b, a])).data.book.title).toBe('New');
    await same(BOOKS);
    await b.ask('mutation { setRate(currency: "EUR", rate: 2) }');
    expect((await same(RATE)).data).toEqual({ rate: 2 });
  });

  test('a write in plain SQL shows', async () => {
    await same(BOOK);
    await db.sql(`UPDATE authors SET name = 'Renamed' WHERE id = 2`);
    for (const server of [a, b]) {
      await eventually(async () =>
        expect((await server.ask(BOOK)).data.book.author.name).toBe('Renamed'),
      );
    }
  });

  test('with Redis gone, reads and writes go on', async () => {
    await same(BOOK);
    proxy.refuse();
    await same(BOOKS);
    const renamed = await a.ask('mutation { rename(id: 1, title: "Alone") { title } }');
    expect(renamed.data).toEqual({ rename: { title: 'Alone' } });
    expect((await same(BOOK, undefined, [a])).data.book.title).toBe('Alone');
    await eventually(() => same(BOOK));
  });
});
