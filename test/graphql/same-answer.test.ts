// Promise 8, on apps written with no thought for the cache. Each request goes to two replicas.
import { connect } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import DataLoader from 'dataloader';
import { GraphQLScalarType } from 'graphql';
import { describe, expect, test, vi } from 'vitest';
import { createCache, followTable } from '../../src/index.js';
import { signal, useServers } from '../engine/world.js';
import { defer, eventually } from '../support/index.js';
import { mount, sdl, WAYS, type App, type Way } from './mount.js';

const books = followTable({ table: 'books', tags: ['book:{id}'] });
const servers = useServers(
  `CREATE TABLE books (id int PRIMARY KEY, stock int); ${books.sql}`,
  'DELETE FROM books; INSERT INTO books VALUES (1, 10), (2, 20)',
);
const HINT = '@cacheControl(maxAge: 60)';
const stockOf = async (id: unknown, db: any = servers.db.pool) =>
  (await db.query('SELECT stock FROM books WHERE id = $1', [id])).rows[0]?.stock;

async function startPair(way: Way, app: App) {
  const { redis, db, prefix, clock } = servers;
  const options = { redis: redis.url, sql: db.sql, tables: [books], prefix, clock };
  const [a, b] = await Promise.all([mount(way, app, options), mount(way, app, options)]);
  /** Asks each replica five times, and gives the answers. */
  async function askAll(query: string, variables?: object) {
    const answers = [];
    for (let turn = 0; turn < 10; turn++) {
      answers.push(await (turn % 2 ? b : a).ask(query, undefined, variables));
    }
    return answers;
  }
  async function expectAlways(query: string, expected: unknown, variables?: object) {
    const answers = await askAll(query, variables);
    for (const { data, errors } of answers) expect({ data, errors }).toEqual({ data: expected });
    return answers.at(-1)!.cache;
  }
  async function restock(stock: number) {
    await db.sql('UPDATE books SET stock = $1', [stock]);
    await a.cache.engine.freshness.settle();
  }
  return { a, b, askAll, expectAlways, restock };
}

const stockLoader = (cache: any, more = {}) =>
  cache.loader({
    name: 'stock',
    serves: ['Query.stock'],
    tags: ['book:{key}'],
    loadOne: (id: number) => stockOf(id),
    ...more,
  });

describe.each(WAYS)('with the %s', (way) => {
  describe('a mutation', () => {
    test('that the app commits or rolls back last of all shows only what was committed', async () => {
      const transaction = {
        async requestDidStart({ contextValue, request }: any) {
          if (!request.query.startsWith('mutation')) return undefined;
          const client = (contextValue.db = await servers.db.pool.connect());
          await client.query('BEGIN');
          return {
            async willSendResponse({ errors }: any) {
              await client.query('SELECT pg_sleep(0.02)');
              await client.query(errors ? 'ROLLBACK' : 'COMMIT');
              client.release();
            },
          };
        },
      };
      const { a, expectAlways } = await startPair(way, {
        options: { services: 'db' },
        context: () => ({ db: servers.db.pool }),
        apollo: { plugins: [transaction] },
        schema(cache) {
          const stock = stockLoader(cache, {
            loadOne: (id: number, { db }: any) => stockOf(id, db),
          });
          const read = (_: unknown, __: unknown, context: any) => stock.load(context, 1);
          return sdl(
            `type Query { stock: Int ${HINT} } type Sale { stock: Int, fail: Int } type Mutation { sell: Sale }`,
            {
              Query: { stock: read },
              Sale: { stock: read, fail: () => new Error('No') },
              Mutation: {
                sell: (_: unknown, __: unknown, { db }: any) =>
                  db.query('UPDATE books SET stock = stock - 1'),
              },
            },
          );
        },
      });
      expect((await a.ask('mutation { sell { stock fail } }')).data.sell.stock).toBe(9);
      expect(await expectAlways('{ stock }', { stock: 10 })).toBe('HIT');
      expect((await a.ask('mutation { sell { stock } }')).data.sell.stock).toBe(9);
      await expectAlways('{ stock }', { stock: 9 });
    });

    test('that calls cache.invalidate before its commit shows after it', async () => {
      const rate = { committed: 1, written: 1 };
      const commit = async () => {
        expect((await b.ask('{ rate }')).data).toEqual({ rate: 1 });
        rate.committed = rate.written;
      };
      const requestDidStart = async ({ request }: any) =>
        request.query.startsWith('mutation') ? { willSendResponse: commit } : undefined;
      const { a, b, expectAlways } = await startPair(way, {
        options: { invalidated: ['rate'] },
        apollo: { plugins: [{ requestDidStart }] },
        schema: (cache) =>
          sdl(
            `type Query { rate: Int @cacheControl(maxAge: 60, tags: ["rate"]) } type Mutation { raise: Int }`,
            {
              Query: { rate: async () => rate.committed },
              Mutation: { raise: () => cache.invalidate(['rate']).then(() => ++rate.written) },
            },
          ),
      });
      expect((await a.ask('mutation { raise }')).data).toEqual({ raise: 2 });
      await expectAlways('{ rate }', { rate: 2 });
    });

    test('under a namespace, with no argument, shows at once', async () => {
      const { a, b } = await startPair(way, {
        schema: () =>
          sdl(
            `type Query { stock: Int @cacheControl(maxAge: 60, tags: ["book:1"]) }
             type Ops { bump: Int } type Mutation { ops: Ops }`,
            {
              Query: { stock: () => stockOf(1) },
              Mutation: { ops: () => ({}) },
              Ops: {
                bump: async () =>
                  (await servers.db.sql('UPDATE books SET stock = stock + 1')).length,
              },
            },
          ),
      });
      for (let stock = 10; stock < 15; stock++) {
        expect((await b.ask('{ stock }')).data).toEqual({ stock });
        await a.ask('mutation { ops { bump } }');
      }
    });

    test.each([
      ['a list', 'set(currency: ["eur", "gbp"])'],
      ['a list of inputs', 'setMany(rates: [{ currency: "eur" }, { currency: "gbp" }])'],
      ['a list in its result', 'setAll { rates { currency } }'],
    ])('invalidates the tags of %s', async (_, call) => {
      let rate = 1;
      const set = async () => ++rate;
      const { a, expectAlways } = await startPair(way, {
        schema: () =>
          sdl(
            `type Query { rate(currency: String!): Int @cacheControl(maxAge: 60, tags: ["rate:{currency}"]) }
             input RateInput { currency: String! } type Rate { currency: String } type Payload { rates: [Rate] }
             type Mutation {
               set(currency: [String!]!): Int @invalidates(tags: ["rate:{currency}"])
               setMany(rates: [RateInput!]!): Int @invalidates(tags: ["rate:{currency}"])
               setAll: Payload @invalidates(tags: ["rate:{currency}"])
             }`,
            {
              Query: { rate: async () => rate },
              Mutation: {
                set,
                setMany: set,
                setAll: () => (rate++, { rates: [{ currency: 'eur' }, { currency: 'gbp' }] }),
              },
            },
          ),
      });
      const query = '{ eur: rate(currency: "eur") gbp: rate(currency: "gbp") }';
      expect(await expectAlways(query, { eur: 1, gbp: 1 })).toBe('HIT');
      expect((await a.ask(`mutation { ${call} }`)).errors).toBeUndefined();
      await expectAlways(query, { eur: 2, gbp: 2 });
    });
  });

  describe('a write shows, though', () => {
    const tagged = (tag: string) => `@cacheControl(maxAge: 60, tags: ["${tag}"])`;
    const plain = () => () => stockOf(1);
    const cases: [string, string, string, (cache: any) => any, string][] = [
      [
        'a tag names an omitted argument',
        `stock(id: Int): Int ${tagged('book:{id}')}`,
        'stock',
        plain,
        'BYPASS',
      ],
      [
        'a tag names a null argument',
        `stock(id: Int): Int ${tagged('book:{id}')}`,
        'stock(id: null)',
        plain,
        'BYPASS',
      ],
      [
        'a name is inside an input',
        `stock(where: Where!): Int ${tagged('book:{id}')}`,
        'stock(where: { id: 1 })',
        plain,
        'HIT',
      ],
      [
        'a name is a list',
        `stock(id: [Int!]!): Int ${tagged('book:{id}')}`,
        'stock(id: [3, 1])',
        plain,
        'HIT',
      ],
      [
        'a tag is misspelt',
        `stock(id: Int): Int ${tagged('boook:{id}')}`,
        'stock(id: 1)',
        plain,
        'BYPASS',
      ],
      [
        "a loader's tag is misspelt",
        `stock: Int ${HINT}`,
        'stock',
        (cache) => {
          const stock = stockLoader(cache, { tags: ['books:{key}'] });
          return (_: unknown, __: unknown, context: any) => stock.load(context, 1);
        },
        'BYPASS',
      ],
      ...[
        ['a copy of the context', (context: any) => ({ ...context })] as const,
        ['another object', () => ({})] as const,
      ].map(([what, change]): (typeof cases)[number] => [
        `a loader is given ${what}`,
        `stock: Int ${HINT}`,
        'stock',
        (cache) => {
          const stock = stockLoader(cache);
          return async (_: unknown, __: unknown, context: any) => stock.load(change(context), 1);
        },
        'BYPASS',
      ]),
      [
        'a resolver calls cache.run with a context of its own',
        `stock: Int ${HINT}`,
        'stock',
        (cache) => {
          const stock = stockLoader(cache);
          return () => cache.run({}, (own: any) => stock.load(own, 1));
        },
        'BYPASS',
      ],
      [
        'only the field has tags, and not its loader',
        `stock(id: Int!): Int ${tagged('book:{id}')}`,
        'stock(id: 1)',
        (cache) => {
          const stock = stockLoader(cache, { tags: undefined, serves: undefined });
          return (_: unknown, { id }: any, context: any) => stock.load(context, id);
        },
        'BYPASS',
      ],
      [
        'an untagged loader follows setCacheHint({ maxAge: 0 })',
        `stock: Int ${HINT}`,
        'stock',
        (cache) => {
          const stock = stockLoader(cache, { tags: undefined });
          return async (_: unknown, __: unknown, context: any, info: any) => {
            info.cacheControl.setCacheHint({ maxAge: 0 });
            await Promise.resolve();
            return stock.load(context, 1);
          };
        },
        'BYPASS',
      ],
    ];
    test.each(cases)('%s', async (_, field, call, resolver, outcome) => {
      const { expectAlways, restock } = await startPair(way, {
        schema: (cache) =>
          sdl(`input Where { id: Int } type Query { ${field} }`, {
            Query: { stock: resolver(cache) },
          }),
      });
      const last = await expectAlways(`{ ${call} }`, { stock: 10 });
      expect(last).toBe(outcome);
      await restock(3);
      await expectAlways(`{ ${call} }`, { stock: 3 });
    });

    test('a field took it from a loader after awaiting, beside another field', async () => {
      const gate = signal();
      const { a, b, expectAlways, restock } = await startPair(way, {
        schema(cache) {
          const stock = stockLoader(cache);
          return sdl(`type Query { stock: Int ${HINT}, doubled: Int ${HINT}, slow: Int ${HINT} }`, {
            Query: {
              slow: () => gate.fired.then(() => 1),
              async doubled(_: unknown, __: unknown, context: any) {
                await eventually(() => expect(cache.engine.slots.loadsOf('Query.slow')).toBe(1));
                return 2 * (await stock.load(context, 1).finally(gate.fire));
              },
            },
          });
        },
      });
      await a.ask('{ slow doubled }');
      expect(await b.ask('{ doubled }')).toMatchObject({ cache: 'HIT', data: { doubled: 20 } });
      const loadsOf = vi.spyOn(a.cache.engine.slots, 'loadsOf').mockReturnValue(1);
      vi.spyOn(b.cache.engine.slots, 'loadsOf').mockImplementation(loadsOf);
      await restock(3);
      await expectAlways('{ doubled }', { doubled: 6 });
    });
  });

  describe('values', () => {
    test('that a resolver changes do not reach other requests', async () => {
      const row = async () => ({ at: new Date(0), sizes: [3, 1, 2] });
      const { expectAlways } = await startPair(way, {
        schema: () =>
          sdl(`type Row { next: Float, sizes: [Int] } type Query { row: Row ${HINT}, live: Int }`, {
            Query: { row },
            Row: {
              next: ({ at }: any) => at.setTime(at.getTime() + 1),
              sizes: (parent: any) => Object.assign(parent, { seen: true }).sizes.reverse(),
            },
          }),
      });
      const expected = { row: { next: 1, sizes: [2, 1, 3] }, live: null };
      expect(await expectAlways('{ row { next sizes } live }', expected)).toBe('HIT');
    });

    test.each([
      ['an enum whose value is an object', (red: object) => ({ colour: red }), 'HIT'],
      [
        'a row with computed fields',
        (red: object) => new Proxy({ colour: red, [inspect.custom]: () => '' }, {}),
        'HIT',
      ],
      [
        'a hidden property',
        (red: object) => Object.defineProperty({}, 'colour', { value: red }),
        'BYPASS',
      ],
      ['a property of an array', (red: object) => Object.assign([], { colour: red }), 'BYPASS'],
    ])('come back whole: %s', async (_, make, outcome) => {
      const RED = { hex: 'f00' };
      const { expectAlways } = await startPair(way, {
        schema: () =>
          sdl(
            `enum Colour { RED } type Row { colour: Colour } type Query { row: Row ${HINT}, live: Int }`,
            {
              Colour: { RED },
              Query: { row: async () => make(RED) },
            },
          ),
      });
      expect(
        await expectAlways('{ live row { colour } }', { live: null, row: { colour: 'RED' } }),
      ).toBe(outcome);
    });

    test('are kept apart by the order of a JSON argument', async () => {
      const { expectAlways } = await startPair(way, {
        schema(cache) {
          const order = cache.loader({
            name: 'order',
            loadOne: async (by: object) => Object.keys(by),
          });
          return sdl(
            `scalar JSON type Query { own(by: JSON): [String] ${HINT}, loaded(by: JSON): [String] ${HINT} }`,
            {
              JSON: new GraphQLScalarType({ name: 'JSON' }),
              Query: {
                own: async (_: unknown, { by }: any) => Object.keys(by),
                loaded: (_: unknown, { by }: any, context: any) => order.load(context, by),
              },
            },
          );
        },
      });
      for (const by of [
        { price: 1, name: 1 },
        { name: 1, price: 1 },
      ]) {
        const keys = Object.keys(by);
        await expectAlways(
          'query ($by: JSON) { own(by: $by) loaded(by: $by) }',
          { own: keys, loaded: keys },
          { by },
        );
      }
    });

    test.each([
      '{ thing { ... on Row { count } } }',
      '{ loaded { count } }',
      '{ loaded { even } }',
    ])('that cannot be sent do not outlive the bad row: %s', async (query) => {
      let count: unknown = 'many';
      const row = async () => ({ __typename: 'Row', count, even: count });
      const { askAll } = await startPair(way, {
        schema(cache) {
          const rows = cache.loader({ name: 'row', serves: ['Query.loaded'], loadOne: row });
          return sdl(
            `scalar Even type Row { count: Int, even: Even } union Thing = Row
             type Query { thing: Thing ${HINT}, loaded: Row ${HINT} }`,
            {
              Even: new GraphQLScalarType({
                name: 'Even',
                serialize(value: any) {
                  if (value % 2 === 0) return value;
                  throw new Error('Odd');
                },
              }),
              Query: {
                thing: row,
                loaded: (_: any, __: any, context: any) => rows.load(context, 1),
              },
            },
          );
        },
      });
      for (const { errors } of await askAll(query)) expect(errors).toHaveLength(1);
      count = 2;
      for (const { errors } of await askAll(query)) expect(errors).toBeUndefined();
    });
  });

  test("one request's bad key is never another's error", async () => {
    const gate = signal();
    const { a } = await startPair(way, {
      schema(cache) {
        const rows = cache.loader({
          name: 'row',
          async load(ids: string[]) {
            await gate.fired;
            const bad = ids.find((id) => !/^\d+$/.test(id));
            if (bad) throw new Error(`Invalid input: ${bad}`);
            return ids;
          },
          keyOf: (id) => id,
        });
        return sdl(`type Query { row(id: ID!): ID ${HINT} }`, {
          Query: { row: (_: unknown, { id }: any, context: any) => rows.load(context, id) },
        });
      },
    });
    const begin = vi.spyOn(a.cache.engine, 'begin');
    const bad = a.ask('{ row(id: 1) other: row(id: "my secret") }');
    await eventually(() => expect(a.cache.engine.slots.loadsOf('row')).toBe(1));
    const good = Array.from({ length: 30 }, () => a.ask('{ row(id: 1) }'));
    await eventually(() => expect(begin).toHaveBeenCalledTimes(31));
    gate.fire();
    expect((await bad).errors[0].message).toContain('my secret');
    for (const { text } of await Promise.all(good)) expect(text).toBe('{"data":{"row":"1"}}\n');
  });

  test('a slow source holds up no other', async () => {
    const gate = signal();
    const { a } = await startPair(way, {
      schema: () =>
        sdl(`type Query { slow(n: Int): Int ${HINT}, quick: Int ${HINT} }`, {
          Query: { slow: () => gate.fired.then(() => 1), quick: async () => 2 },
        }),
    });
    const waiting = Array.from({ length: 40 }, (_, n) => a.ask(`{ slow(n: ${n}) }`));
    await eventually(() => expect(a.cache.engine.slots.loadsOf('Query.slow')).toBe(40));
    expect((await a.ask('{ quick }')).data).toEqual({ quick: 2 });
    gate.fire();
    await Promise.all(waiting);
  });

  describe('the context', () => {
    test('is one object, so a DataLoader kept by it makes one batch', async () => {
      const loaders = new WeakMap<object, DataLoader<number, number>>();
      const batch = vi.fn(async (ids: readonly number[]) => ids);
      const { askAll } = await startPair(way, {
        schema: () =>
          sdl('type Post { author: Int, editor: Int } type Query { posts: [Post] }', {
            Query: { posts: () => Array.from({ length: 50 }, (_, id) => ({ id })) },
            Post: Object.fromEntries(
              ['author', 'editor'].map((name) => [
                name,
                ({ id }: any, _: unknown, context: any) => {
                  if (!loaders.has(context)) loaders.set(context, new DataLoader(batch));
                  return loaders.get(context)!.load(id);
                },
              ]),
            ),
          }),
      });
      expect(batch).toHaveBeenCalledTimes((await askAll('{ posts { author editor } }')).length);
    });

    test('can carry state from a field to those beneath it, undeclared', async () => {
      const { a, expectAlways } = await startPair(way, {
        schema: () =>
          sdl(
            `type Shop { price: String ${HINT} } type Query { shop(currency: String): Shop ${HINT}, live: Int }`,
            {
              Query: {
                shop: async (_: unknown, { currency }: any, context: any) => (
                  (context.currency = currency),
                  {}
                ),
              },
              Shop: {
                price: async (_: unknown, __: unknown, { currency }: any) => `5 ${currency}`,
              },
            },
          ),
      });
      for (const currency of ['eur', 'gbp']) {
        const shop = { price: `5 ${currency}` };
        await expectAlways(`{ shop(currency: "${currency}") { price } live }`, {
          shop,
          live: null,
        });
        expect(await expectAlways(`{ shop(currency: "${currency}") { price } }`, { shop })).toBe(
          'HIT',
        );
      }
      expect(a.warnings).toEqual([]);
    });

    test('needs no declaring of a client that every request holds, for defaultMaxAge', async () => {
      const db = { runs: 0 };
      const { a } = await startPair(way, {
        options: { defaultMaxAge: 60 },
        context: (user) => ({ user, db }),
        schema: () =>
          sdl('type Query { runs: Int }', {
            Query: { runs: async (_: unknown, __: unknown, context: any) => ++context.db.runs },
          }),
      });
      const runs = [];
      for (const user of ['ann', 'ann', 'bob', 'ann', 'bob'])
        runs.push((await a.ask('{ runs }', user)).data.runs);
      expect(runs).toEqual([1, 1, 2, 1, 2]);
      expect(a.warnings).toEqual([]);
    });
  });

  test("Apollo's own options hold on every run", async () => {
    const { askAll } = await startPair(way, {
      apollo: {
        rootValue: { book: { the_title: 'Emma' } },
        fieldResolver: (parent: any, _: unknown, __: unknown, { fieldName }: any) =>
          parent[`the_${fieldName}`] ?? parent[fieldName],
        stringifyResult: (result: object) => JSON.stringify(result, null, 1),
      },
      schema: () =>
        sdl(`type Book ${HINT} { title: String, maxAge: Int } type Query { book: Book }`, {
          Book: {
            maxAge: (_: any, __: any, ___: any, { cacheControl, parentType }: any) =>
              cacheControl.cacheHintFromType(parentType).maxAge,
          },
        }),
    });
    const expected = JSON.stringify({ data: { book: { title: 'Emma', maxAge: 60 } } }, null, 1);
    for (const { text } of await askAll('{ book { title maxAge } }')) expect(text).toBe(expected);
  });

  test.each<[string, App['middleware']]>([
    ['a cookie', (_, response) => void response.setHeader('set-cookie', 'session=1')],
    [
      'a cookie, as the headers go out',
      (_, response) => {
        const writeHead = response.writeHead.bind(response);
        response.writeHead = (status: number, headers: any = []) => {
          for (let at = 0; at < headers.length; at += 2)
            response.setHeader(headers[at], headers[at + 1]);
          response.setHeader('Set-Cookie', 'session=1');
          return writeHead(status);
        };
      },
    ],
  ])('a public GET is not shared if middleware adds %s', async (_, middleware) => {
    const schema = () => sdl(`type Query { n: Int ${HINT} }`, { Query: { n: async () => 1 } });
    const { a } = await startPair(way, { schema, middleware });
    for (let turn = 0; turn < 3; turn++) {
      const { headers } = await a.ask('{ n }', undefined, undefined, 'GET');
      expect([headers.get('set-cookie'), headers.get('cache-control')]).toEqual([
        'session=1',
        'private, no-cache',
      ]);
    }
  });

  test('X-Cache says HIT only if no source was asked', async () => {
    const { expectAlways } = await startPair(way, {
      schema(cache) {
        const stock = stockLoader(cache);
        const load = (_: unknown, __: unknown, context: any) => stock.load(context, 1);
        return sdl(`type Query { stock: Int ${HINT}, both: Int, own: Int, computed: Int }`, {
          Query: {
            stock: load,
            both: async (...call: [any, any, any]) => (await load(...call)) + (await stockOf(2)),
            own: () => stockOf(2),
            computed: async () => 1,
          },
        });
      },
    });
    expect(await expectAlways('{ both }', { both: 30 })).toBe('MISS');
    expect(await expectAlways('{ own }', { own: 20 })).toBe('BYPASS');
    expect(await expectAlways('{ stock computed }', { stock: 10, computed: 1 })).toBe('HIT');
  });
});

describe('the handler', () => {
  const echo: App = {
    schema: () =>
      sdl(`type Query { text(length: Int!): String ${HINT} }`, {
        Query: { text: async (_: unknown, { length }: any) => 'é'.repeat(length) },
      }),
  };

  test('takes a compressed body, within the same limit', async () => {
    const { url } = await mount('handler', echo);
    const post = async (body: Buffer, encoding = 'gzip') => {
      const headers = { 'content-type': 'application/json', 'content-encoding': encoding };
      const response = await fetch(url, { method: 'POST', headers, body });
      return [response.status, (await response.json()).data];
    };
    const query = JSON.stringify({ query: '{ text(length: 1) }' });
    for (let turn = 0; turn < 3; turn++)
      expect(await post(gzipSync(query))).toEqual([200, { text: 'é' }]);
    expect(await post(gzipSync(query + ' '.repeat(2 ** 20)))).toEqual([413, undefined]);
    expect(await post(Buffer.from(query))).toEqual([400, undefined]);
    expect(await post(Buffer.from(query), 'zip')).toEqual([415, undefined]);
  });

  test('sends one copy of a large answer to all who are slow to read it', async () => {
    const sent = new Set();
    const middleware: App['middleware'] = (_, response) => {
      const end = response.end.bind(response) as any;
      response.end = (body: any, encoding: any) => (
        ends.push(body),
        sent.add(body),
        end(body, encoding)
      );
    };
    const ends: unknown[] = [];
    const { url } = await mount('handler', { ...echo, middleware });
    const search = new URLSearchParams({ query: '{ text(length: 1000000) }' });
    for (let client = 0; client < 10; client++) {
      const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
      defer(() => void socket.destroy());
      socket.write(`GET /?${search} HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\n\r\n`);
    }
    await eventually(() => expect(ends).toHaveLength(10));
    await setImmediate();
    expect([...sent].map(Buffer.isBuffer)).toEqual([true]);
  });
});

describe('at start-up', () => {
  test.each([
    [
      'type Query { n(id: ID): Int @cacheControl(maxAge: 1, tags: ["n:{di}"]) }',
      /Query\.n.*no argument "di"/,
    ],
    [
      'input I { id: ID } type Query { n(a: I, b: I): Int @cacheControl(maxAge: 1, tags: ["n:{id}"]) }',
      /Query\.n.*could be a\.id or b\.id/,
    ],
    [
      'type Query { n: Int } type Mutation { m(id: ID): Int @invalidates(tags: ["n:{di}"]) }',
      /Mutation\.m.*no argument "di"/,
    ],
    [
      `type Query { a(id: ID): Row @cacheControl(maxAge: 1, tags: ["a:{id}"]), b(id: ID): Row @cacheControl(maxAge: 1, tags: ["b:{id}"]) }`,
      /Query\.b.*differ from those of Query\.a.*loader "row"/,
    ],
  ])('a tag that could never match is refused: %s', async (typeDefs, message) => {
    const cache = createCache();
    cache.loader({ name: 'row', serves: ['Row'], loadOne: async () => ({}) });
    await expect(cache.start(sdl(`type Row { n: Int } ${typeDefs}`, {}))).rejects.toThrow(message);
  });

  test('defaultMaxAge needs a caller', () => {
    expect(() => createCache({ defaultMaxAge: 60 })).toThrow(/Expected `caller`/);
  });
});
