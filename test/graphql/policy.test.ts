import { makeExecutableSchema } from '@graphql-tools/schema';
import { describe, expect, test } from 'vitest';
import { createCache, directives, type CacheOptions } from '../../src/index.js';
import { everyPath, type App } from './server.js';
import { useShop } from './shop.js';

const { servers, start, startPair } = useShop();

describe('at start-up', () => {
  function begin(sdl: string, options: CacheOptions<any> = {}, serves?: string[]) {
    const cache = createCache<any>(options);
    if (serves) cache.loader({ name: 'row', serves, loadOne: async () => 1 });
    const typeDefs = [directives, sdl];
    return cache.start(makeExecutableSchema({ typeDefs, assumeValidSDL: true }));
  }

  test.each([
    ['@cacheControl(maxAge: -1)', /Query\.n.*maxAge to be 0 or more seconds, but got -1/],
    ['@cacheControl(staleIfError: "1m")', /Query\.n.*staleIfError .* but got "1m"/],
    ['@cacheControl(maxAge: 1, scope: SECRET)', /Query\.n.*PUBLIC or PRIVATE, but got SECRET/],
    ['@cacheControl(maxAge: 1, inheritMaxAge: true)', /Query\.n.*but got both/],
    ['@cacheControl(maxAge: 1, tags: ["{id}"])', /Query\.n.*starts with a name/],
    ['@cacheControl(maxAge: 1, tags: ["row:{id"])', /Query\.n.*but got "row:\{id"/],
    ['@invalidates(tags: ["rows"])', /Query\.n.*on a mutation field/],
  ])('%s is refused, with its place', async (directive, message) => {
    await expect(begin(`type Query { n: Int ${directive} }`)).rejects.toThrow(message);
  });

  test('every mistake is listed at once', async () => {
    const started = begin(
      'type Row @cacheControl(tags: ["rows"]) { n: Int } type Query { row: Row }',
      { overrides: { 'Query.rows': { maxAge: 1 } } },
      ['Rwo'],
    );
    await expect(started).rejects.toThrow(
      /Row.*not on a type[^]*Query\.rows.*an override[^]*Rwo.*loader "row"/,
    );
  });
});

describe('a property with a stricter policy than its row', () => {
  const sell = () => servers.db.sql('UPDATE items SET stock = stock - 1');

  test('shortens the row for the requests that select it, and no others', async () => {
    const { a, same } = await startPair();
    const queries = [
      '{ item(id: 1) { stock } }',
      '{ items(city: "lima") { ...on Item { left: stock } } }',
      '{ item(id: 1) { name } item(id: 1) { ...Stock } } fragment Stock on Item { stock }',
    ];
    await same('{ items(city: "lima") { name } }');
    for (const query of queries) {
      await same(query);
      await sell();
      servers.clock.skip(6000);
      a.queries.count = 0;
      await same('{ item(id: 1) { name } }');
      expect(a.queries.count).toBe(0);
      await same(query);
    }
  });

  test('is read from the source when its maxAge is 0', async () => {
    const { same } = await startPair();
    await same('{ item(id: 1) { name } }');
    await sell();
    expect(await same('{ item(id: 1) { exactStock } }')).toEqual({ item: { exactStock: 9 } });
  });

  const stocked: App = {
    typeDefs: `
      type Item @cacheControl(maxAge: 600) { stock: Int @cacheControl(maxAge: 5), raw: Int }
      type Page @cacheControl(maxAge: 5) { items: [Item] }
      union Thing @cacheControl(maxAge: 600) = Item
      type Query {
        page: Page
        thing: Thing
        lingering: Item @cacheControl(maxAge: 5, staleWhileRevalidate: 3600)
        strict: Item @cacheControl(maxAge: 5)
      }`,
    resolvers(cache) {
      const item = cache.loader({
        name: 'item',
        serves: ['Item'],
        tags: ['item:{key}'],
        loadOne: async (id: number, { sql }) =>
          (await sql('SELECT stock, stock AS raw FROM items WHERE id = $1', [id]))[0],
      });
      const first = (_: unknown, __: unknown, context: any) => item.load(context, 1);
      const page = async (_: unknown, __: unknown, context: any) => ({
        items: await item.loadMany(context, [1, 2]),
      });
      return {
        Thing: { __resolveType: () => 'Item' },
        Query: { page, thing: first, lingering: first, strict: first },
      };
    },
  };

  test.each([
    ['inside a page', '{ page { items { stock } } }'],
    ['behind a union', '{ thing { ... on Item { stock } } }'],
    ["under its row's stale window", '{ lingering { stock } }'],
    ['beside a laxer field for the same row', '{ lingering { __typename } strict { raw } }'],
  ])('holds %s', async (_, query) => {
    const { same } = await startPair(stocked);
    const before = await same(query);
    await sell();
    servers.clock.skip(6000);
    expect(await same(query)).not.toEqual(before);
  });
});

test('a response is never older than an untagged part allows, whichever tier it came from', async () => {
  const app: App = {
    typeDefs: 'type Query { now: Float @cacheControl(maxAge: 10) }',
    resolvers: () => ({ Query: { now: async () => servers.clock.now() } }),
  };
  const replicas = [await start(app), await start(app)];
  const outcomes = new Set();
  for (let step = 0; step < 14; step++) {
    servers.clock.chance = (step * 0.37) % 1;
    // Each replica in turn takes the other's entry from Redis, late in its life.
    for (const { data, cache } of await everyPath(replicas[step % 2]!, '{ now }')) {
      expect(servers.clock.now() - data.now).toBeLessThan(10_000);
      outcomes.add(`${cache} ${data.now < servers.clock.now()}`);
    }
    servers.clock.skip(3500);
  }
  expect(outcomes).toContain('HIT true');
});

test('a response ends when one of its entries stops being true', async () => {
  const endsAt = servers.clock.now() + 5000;
  const { same } = await startPair({
    typeDefs: `type Offer { open: Boolean }
      type Query { offer: Offer @cacheControl(maxAge: 600, staleWhileRevalidate: 600) }`,
    resolvers(cache) {
      const offer = cache.loader({
        name: 'offer',
        loadOne: async () => ({ open: servers.clock.now() < endsAt }),
        expiresAt: ({ open }) => (open ? new Date(endsAt) : undefined),
      });
      return { Query: { offer: (_: any, __: any, context: any) => offer.load(context, 1) } };
    },
  });
  expect(await same('{ offer { open } }')).toEqual({ offer: { open: true } });
  servers.clock.skip(5000);
  expect(await same('{ offer { open } }')).toEqual({ offer: { open: false } });
});
