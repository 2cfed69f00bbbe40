// Faults that GraphQL caches are known to ship. The oracle is the same request with the cache off.
import { describe, expect, test, vi } from 'vitest';
import { flushed, untilRedisIs } from '../engine/world.js';
import { eventually, startProxy } from '../support/index.js';
import { comparing, everyPath } from './server.js';
import { shop, useShop } from './shop.js';

const { servers, start, startOracle, startPair } = useShop();

const NAME = '{ item(id: 1) { name } }';
const RENAME = 'mutation ($name: String!) { rename(id: 1, name: $name) { name } }';
const named = (name: string) => ({ item: { name } });

test('the comparison passes through Apollo, compiled code and the memo', async () => {
  const a = await start();
  const executions = vi.spyOn(a.engine, 'begin');
  const answers = await everyPath(a, NAME);
  expect(answers.map(({ cache }) => cache)).toEqual(['MISS', 'HIT', 'HIT', 'HIT', 'HIT']);
  expect(executions).toHaveBeenCalledTimes(4);
  expect(a.queries.count).toBe(1);
});

describe('leaks', () => {
  const MINE = '{ wishes { name } item(id: 1) { name wished } }';
  const UNMARKED = '{ item(id: 1) { greeting } }';

  test.each([
    ['ann', 'bob', undefined],
    ['ann', undefined, 'bob'],
    ['bob', 'ann', undefined],
    ['bob', undefined, 'ann'],
    [undefined, 'ann', 'bob'],
    [undefined, 'bob', 'ann'],
  ])('%s, then %s, then %s each get their own answer', async (...callers) => {
    const same = comparing(await startOracle(), await start());
    for (const query of [MINE, UNMARKED]) {
      const answers = new Set();
      for (const caller of callers) answers.add(JSON.stringify(await same(query, {}, caller)));
      expect(answers.size).toBe(3);
    }
  });

  test('callers who ask at once each get their own answer', async () => {
    const { same } = await startPair();
    const callers = ['ann', 'bob', undefined];
    await Promise.all([MINE, UNMARKED].flatMap((query) => callers.map((c) => same(query, {}, c))));
  });

  test.each(['wished', 'greeting'])('selecting %s keeps shared caches out', async (field) => {
    const a = await start();
    const get = { ...a, client: a.client.with({ method: 'GET' }) };
    const headers = async (query: string) =>
      (await everyPath(get, query, {}, 'ann')).map((one) => one.headers.get('cache-control'));
    for (const header of await headers(`{ item(id: 1) { name ${field} } }`)) {
      expect(header).toMatch(/private|no-store/);
      expect(header).not.toMatch(/public|s-maxage/);
    }
  });
});

describe('policy', () => {
  test('a field with no policy stays live beside a cached one', async () => {
    const { a, same } = await startPair();
    const query = '{ item(id: 1) { name } stockOf(id: 1) }';
    await same(query);
    await servers.db.sql('UPDATE items SET stock = 3');
    a.queries.count = 0;
    expect((await same(query)).stockOf).toBe(3);
    // One for each of the five requests, and none for the item.
    expect(a.queries.count).toBe(5);
  });

  test.each(['things', 'named'])('a private type behind %s stays private', async (field) => {
    const { a, same } = await startPair();
    const query = `{ ${field} { ... on Named { name } } }`;
    expect((await same(query, {}, 'ann'))[field]).toHaveLength(2);
    expect((await same(query, {}, 'bob'))[field][1]).toEqual({ name: 'kite' });
    expect((await same(query))[field]).toHaveLength(1);
    const { headers } = await a.client.with({ method: 'GET' }).as('ann').request(query);
    expect(headers.get('cache-control')).toMatch(/private|no-store/);
  });
});

test('aliases share entries and never swap', async () => {
  const { a, b, same } = await startPair();
  await same('{ items(city: "lima") { id name } }');
  await same('{ x: item(id: 1) { name: city, city: name } y: item(id: 2) { name } }');
  await same('{ y: item(id: 1) { name city } x: item(id: 2) { id: name } }');
  expect([a.queries.count, b.queries.count]).toEqual([2, 0]);
});

test('arguments with equal meanings share an entry, and different ones never do', async () => {
  const { a, same } = await startPair();
  const queriesFor = async (...calls: string[]) => {
    a.queries.count = 0;
    for (const call of calls) await same(`{ item(id: 1) { ${call} } }`);
    return a.queries.count;
  };
  await same(NAME);
  expect(await queriesFor('repeat(times: 2)', 'repeat')).toBe(1);
  expect(await queriesFor('repeat(times: 3)', 'repeat(times: null)')).toBe(2);
  expect(
    await queriesFor(
      'repeat(style: { before: "<", after: ">" })',
      'repeat(style: { after: ">", before: "<" })',
    ),
  ).toBe(1);
  expect(await queriesFor('repeat(style: { before: null })', 'repeat(style: {})')).toBe(2);
  await same('{ item(id: 2) { repeat } }');
});

test('a hit equals a miss, types included', async () => {
  const { b, same } = await startPair();
  const { items } = await same('{ items(city: "oslo") { id name typed } }');
  expect(items.map(({ name }: any) => name)).toEqual(['even', 'odd']);
  expect(items[1].typed.map((text: string) => text.split(' ')[0])).toEqual([
    'Date',
    'Decimal',
    'BigInt',
    'Buffer',
    'Object',
  ]);
  expect(b.queries.count).toBe(0);
});

describe('writes', () => {
  test("a match appears in an empty list, and another city's list still hits", async () => {
    const { a, b, same } = await startPair();
    const list = 'query ($city: String!) { items(city: $city) { name } }';
    await same(list, { city: 'lima' });
    expect(await same(list, { city: 'rome' })).toEqual({ items: [] });
    await a.client.data('mutation { create(id: 3, city: "rome") { id } }');
    expect((await b.client.request(list, { city: 'lima' })).cache).toBe('HIT');
    expect(await same(list, { city: 'rome' })).toEqual({ items: [{ name: 'new' }] });
  });

  test('a row that was missing is found, in the same request and the next', async () => {
    const { a, same } = await startPair();
    for (const id of [3, 4, 5, 6]) {
      const lookUp = 'query ($id: ID!) { item(id: $id) { name } }';
      expect(await same(lookUp, { id })).toEqual({ item: null });
      const create = 'mutation ($id: ID!) { item: create(id: $id, city: "rome") { name } }';
      expect(await a.client.data(create, { id })).toEqual(named('new'));
      expect(await same(lookUp, { id })).toEqual(named('new'));
    }
  });

  test.each(['null', 'true', 'throw'])(
    'reads are fresh after a mutation gives %s',
    async (then) => {
      const { a, same } = await startPair();
      const mutation = `mutation ($name: String!) { renameAnd(id: 1, name: $name, then: "${then}") }`;
      await same(NAME);
      for (const name of ['one', 'two', 'three', 'four']) {
        a.queries.count = 0;
        const { errors } = await a.client.request(mutation, { name });
        expect(errors?.length).toBe(then === 'throw' ? 1 : undefined);
        expect(a.queries.count).toBe(1);
        expect(await same(NAME)).toEqual(named(name));
      }
    },
  );

  test('each of two mutations in a document shows its own write', async () => {
    const { a, same } = await startPair();
    await same(NAME);
    const answers = await everyPath(
      a,
      'mutation { x: rename(id: 1, name: "x") { name } y: rename(id: 1, name: "y") { name } }',
    );
    for (const { data } of answers) expect(data).toEqual({ x: { name: 'x' }, y: { name: 'y' } });
    expect(await same(NAME)).toEqual(named('y'));
  });

  test('a stale window never shows a deleted row', async () => {
    const { a, same } = await startPair();
    const query = '{ lingering(id: 1) { name } }';
    await same(query);
    servers.clock.skip(60_000);
    await a.client.data('mutation { remove(id: 1) }');
    expect(await same(query)).toEqual({ lingering: null });
  });
});

describe('a slow reader', () => {
  test('cannot store what it read before a write', async () => {
    const { a, b, same } = await startPair();
    const hold = a.queries.hold();
    const slow = a.client.data(NAME);
    await hold.reached;
    await b.client.data('mutation { renameAnd(id: 1, name: "new", then: "true") }');
    hold.release();
    expect(await slow).toEqual(named('lamp'));
    await flushed(a.engine);
    expect(await same(NAME)).toEqual(named('new'));
  });

  test('cannot do so as a background refresh either', async () => {
    const { a, b, same } = await startPair();
    const query = '{ item: lingering(id: 1) { name } }';
    await same(query);
    servers.clock.skip(60_000);
    const hold = a.queries.hold();
    expect((await a.client.request(query)).cache).toBe('STALE');
    await hold.reached;
    await b.client.data('mutation { renameAnd(id: 1, name: "new", then: "true") }');
    hold.release();
    expect(await same(query)).toEqual(named('new'));
  });
});

describe('errors are not kept', () => {
  test('from a loader', async () => {
    const { a, same } = await startPair();
    a.queries.failing = true;
    for (const { errors } of await everyPath(a, NAME)) expect(errors).toHaveLength(1);
    a.queries.failing = false;
    expect(await same(NAME)).toEqual(named('lamp'));
  });

  test.each([
    ['throws', '{ count }', () => Promise.reject(new Error('Once'))],
    ['gives text for an Int', '{ count }', async () => 'many'],
    ['gives null for an Int!', '{ count }', async () => null],
    ['gives text for a nested Int', '{ totals { count } }', async () => [{ count: 'many' }]],
  ])('from a resolver that %s once', async (_, query, misbehave) => {
    const count = vi.fn<any>(async () => 1).mockImplementationOnce(misbehave);
    const totals = vi.fn<any>(async () => [{ count: 1 }]).mockImplementationOnce(misbehave);
    const { a, same } = await startPair({
      typeDefs: `type Total { count: Int }
        type Query { count: Int! @cacheControl(maxAge: 60), totals: [Total] @cacheControl(maxAge: 60) }`,
      resolvers: () => ({ Query: { count, totals } }),
    });
    expect((await a.client.request(query)).errors).toHaveLength(1);
    await same(query);
  });
});

test("old and new replicas each get their own shape, and each other's writes", async () => {
  const next = {
    typeDefs: `type Item @cacheControl(maxAge: 600) { title: String! }
      type Query { item(id: ID!): Item }`,
    resolvers(cache: any) {
      const item = cache.loader({
        name: 'item',
        serves: ['Item'],
        tags: ['item:{key}'],
        loadOne: async (id: string, { sql }: any) =>
          (await sql('SELECT name AS title FROM items WHERE id = $1', [id]))[0],
      });
      return { Query: { item: (_: any, { id }: any, context: any) => item.load(context, id) } };
    },
  };
  const [older, newer] = [await start(), await start(next)];
  const sameOld = comparing(await startOracle(), older);
  const sameNew = comparing(await startOracle(next), newer);
  const title = '{ item(id: 1) { title } }';
  await sameOld(NAME);
  await sameNew(title);
  await older.client.data(RENAME, { name: 'by old' });
  expect(await sameNew(title)).toEqual({ item: { title: 'by old' } });
  await servers.db.sql(`UPDATE items SET name = 'by new'`);
  await newer.engine.freshness.settle();
  expect(await sameOld(NAME)).toEqual(named('by new'));
});

test('two apps on one Redis each invalidate their own, and only their own', async () => {
  const alone = { sql: undefined, tables: [] };
  const mine = await start(shop, alone);
  const theirs = await start(shop, { ...alone, prefix: `${servers.prefix}-other` });
  await everyPath(mine, NAME);
  await everyPath(theirs, NAME);
  expect([mine.queries.count, theirs.queries.count]).toEqual([1, 1]);
  await mine.cache.invalidate(['item:1']);
  await everyPath(mine, NAME);
  await everyPath(theirs, NAME);
  const theirsAgain = await start(shop, { ...alone, prefix: `${servers.prefix}-other` });
  await everyPath(theirsAgain, NAME);
  expect([mine, theirs, theirsAgain].map(({ queries }) => queries.count)).toEqual([2, 1, 0]);
});

test('a fill that reaches Redis after a cut and a write never brings the old value back', async () => {
  const proxy = await startProxy(servers.redis.url);
  const a = await start(shop, { redis: proxy.url });
  const hold = a.queries.hold();
  const slow = a.client.data(NAME);
  await hold.reached;
  proxy.holdRequests();
  hold.release();
  await slow;
  a.engine.redis?.relay.link.fail(new Error('Timed out'));
  await a.client.data('mutation { renameAnd(id: 1, name: "new", then: "true") }');

  proxy.restore();
  const entry = `${a.engine.namespace}:${a.engine.redis?.store.version}:item:1`;
  await eventually(async () => expect(await servers.redis.command('GET', entry)).toContain('lamp'));
  await untilRedisIs('trusted', a.engine);
  const same = comparing(await startOracle(), await start(), a);
  expect(await same(NAME)).toEqual(named('new'));
});

test('short-lived keys under one hot tag level off and drain, with no KEYS or SCAN', async () => {
  const app = {
    typeDefs: 'type Query { echo(n: Int!): Int @cacheControl(maxAge: 1, tags: ["hot"]) }',
    resolvers: () => ({ Query: { echo: async (_: unknown, { n }: any) => n } }),
  };
  const { redis, prefix } = servers;
  const a = await start(app, { memoryBytes: 100_000, invalidated: ['hot'] });
  await redis.command('CONFIG', 'RESETSTAT');
  for (let round = 0; round < 20; round++) {
    const fields = Array.from({ length: 25 }, (_, n) => `f${n}: echo(n: ${round * 25 + n})`);
    await a.client.data(`{ ${fields.join(' ')} }`);
    if (round % 5 === 0) await a.cache.invalidate(['hot']);
  }
  expect(a.engine.memory.bytes).toBeLessThanOrEqual(100_000);
  expect(a.cache.responses.store.bytes).toBeLessThanOrEqual(50_000);
  expect(await redis.command('INFO', 'commandstats')).not.toMatch(/cmdstat_(keys|scan)/);

  const keys = async () => (await redis.command('KEYS', `${prefix}:*`)) as string[];
  // What stays is the tag's token and the log, and those expire too.
  await eventually(async () => expect((await keys()).length).toBeLessThanOrEqual(3));
  for (const key of await keys()) expect(await redis.command('PTTL', key)).not.toBe(-1);
});
