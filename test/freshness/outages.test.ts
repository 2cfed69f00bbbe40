import { describe, expect, test } from 'vitest';
import type { Sql } from '../../src/postgres/outbox.js';
import { notes, untilRedisIs, useNotes } from '../engine/world.js';
import { startServer } from '../graphql/server.js';
import { eventually, startProxy } from '../support/index.js';

const { servers, update, startEngine } = useNotes();

const errorWith = (code: string) => Object.assign(new Error('It failed'), { code });

/** The outbox's connection, on which the statements that match fail with a given code. */
function breakable() {
  const state: { code?: string; only?: RegExp } = {};
  const sql: Sql = async (text, values) => {
    if (state.code && (state.only?.test(text) ?? true)) throw errorWith(state.code);
    return servers.db.sql(text, values);
  };
  return { state, sql };
}

describe('while Postgres is down', () => {
  const NOTE = '{ note(id: 1) }';

  async function startApp() {
    const { state, sql } = breakable();
    const app = {
      typeDefs: `type Query { note(id: Int!): String @cacheControl(maxAge: 600, tags: ["note:{id}"]) }
        type Mutation { refuse: Int, nothing: Int, edit(fails: String!, throws: Boolean): Int }`,
      resolvers: () => ({
        Query: { note: async () => (await sql('SELECT * FROM notes WHERE id = 1', []))[0]?.text },
        Mutation: {
          refuse: () => Promise.reject(new Error('Sign in first')),
          nothing: () => 0,
          async edit(_: unknown, { fails, throws }: { fails: string; throws?: boolean }) {
            await update(1, 'new');
            state.code = fails;
            if (throws) throw new Error('After the commit');
          },
        },
      }),
    };
    const { redis, prefix, clock } = servers;
    const options = { redis: redis.url, prefix, clock, sql, tables: [notes] };
    const { client, cache } = await startServer(app, options);
    await client.data(NOTE);
    return { state, client, cache };
  }

  test.each(['ECONNREFUSED', 'ECONNRESET', '57P01'])(
    'a mutation that is refused leaves hits alone (%s)',
    async (code) => {
      const { state, client } = await startApp();
      state.code = code;
      expect((await client.request('mutation { a: refuse b: refuse }')).errors).toHaveLength(2);
      expect(await client.request(NOTE)).toMatchObject({ cache: 'HIT', data: { note: 'old' } });
    },
  );

  test('so does one that succeeds without it', async () => {
    const { state, client, cache } = await startApp();
    state.code = 'ECONNREFUSED';
    servers.clock.advance(50);
    await eventually(() => expect(cache.status().outbox).toBe('failing'));
    await client.data('mutation { nothing }');
    expect(await client.request(NOTE)).toMatchObject({ cache: 'HIT', data: { note: 'old' } });
  });

  test.each([
    ['committed just before it went down', 'mutation { edit(fails: "ECONNREFUSED") }'],
    ['threw after its commit, with Postgres up', 'mutation { edit(fails: "42501", throws: true) }'],
  ])('one that %s is never followed by the old value', async (_, mutation) => {
    const { state, client } = await startApp();
    await client.request(mutation);
    expect((await client.request(NOTE)).data).toEqual({ note: null });
    state.code = undefined;
    servers.clock.advance(50);
    await eventually(async () => expect(await client.data(NOTE)).toEqual({ note: 'new' }));
  });
});

describe('tags that the outbox refuses', () => {
  /** Two replicas that hold a value, which then changes where no trigger sees it. */
  async function changeUnseen(redis: string | undefined) {
    const { state, sql } = breakable();
    const source = { value: 'old' };
    const remote = { tagsOf: () => ['rate'], load: async () => [source.value] };
    const a = await startEngine({ sql, redis }, remote);
    const b = await startEngine(redis ? {} : { redis }, remote);
    await Promise.all([a.read(1), b.read(1)]);
    source.value = 'new';
    state.code = '53100';
    return { state, a, b };
  }

  test.each([
    ['the write', /INSERT INTO frescor_cache.outbox/],
    ['every statement', undefined],
  ])('reach every replica by Redis when %s fails', async (_, only) => {
    const { state, a, b } = await changeUnseen(servers.redis.url);
    state.only = only;
    await a.engine.freshness.invalidate(['rate']);
    expect([await a.serve(1), await b.serve(1)]).toEqual(['new', 'new']);
  });

  test('are written once it can be, and whoever awaited them is told', async () => {
    const { state, a, b } = await changeUnseen(undefined);
    await expect(a.engine.freshness.invalidateDurably(['rate'])).rejects.toMatchObject({
      message: expect.stringContaining('not yet in the outbox'),
      cause: { code: '53100' },
    });
    expect([await a.serve(1), await b.serve(1)]).toEqual(['new', 'old']);
    state.code = undefined;
    await eventually(async () => {
      servers.clock.advance(50);
      expect(await b.serve(1)).toBe('new');
    });
  });

  test('are written when the replica stops', async () => {
    const { state, a, b } = await changeUnseen(undefined);
    await a.engine.freshness.invalidate(['rate']);
    state.code = undefined;
    await a.engine.stop();
    servers.clock.skip(250);
    expect(await b.serve(1)).toBe('new');
  });

  test('are relayed before Redis is trusted again', async () => {
    const proxy = await startProxy(servers.redis.url);
    const { state, a, b } = await changeUnseen(proxy.url);
    state.only = /INSERT INTO frescor_cache.outbox/;
    proxy.refuse();
    await untilRedisIs('open', a.engine);
    await a.engine.freshness.invalidate(['rate']);
    proxy.restore();
    await untilRedisIs('trusted', a.engine);
    expect([await a.read(1), await b.read(1)]).toEqual(['new', 'new']);
  });
});

test('with Redis alone and away, no tag is lost, however often others are invalidated', async () => {
  const proxy = await startProxy(servers.redis.url);
  const alone = { sql: undefined, tables: [] };
  const [a, b] = [await startEngine({ ...alone, redis: proxy.url }), await startEngine(alone)];
  await b.read(1);
  proxy.refuse();
  await untilRedisIs('open', a.engine);
  await update(1, 'new');
  await a.engine.freshness.invalidate(['note:1']);
  for (let time = 0; time < 1000; time++) await a.engine.freshness.invalidate(['other']);
  expect(a.engine.redis!.relay.backlog).toBe(2);
  proxy.restore();
  await untilRedisIs('trusted', a.engine);
  expect(await b.read(1)).toBe('new');
});
