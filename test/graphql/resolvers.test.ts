// Resolvers as people write them, with a hint and no thought for the cache.
import { describe, expect, test, vi } from 'vitest';
import { signal } from '../engine/world.js';
import { eventually } from '../support/index.js';
import { everyPath, type App } from './server.js';
import { shop, useShop } from './shop.js';

const { servers, start, startPair } = useShop();

const appOf = (typeDefs: string, resolvers: object): App => ({
  typeDefs,
  resolvers: () => resolvers,
});
const nameOf = async (_: unknown, { id }: any, { sql }: any) =>
  (await sql('SELECT name FROM items WHERE id = $1', [id]))[0].name;

async function renameInSql(replica: { engine: any }, name: string) {
  await servers.db.sql('UPDATE items SET name = $1', [name]);
  await replica.engine.freshness.settle();
}

describe('a hinted resolver with no loader', () => {
  test('runs once for all replicas, until its tag is invalidated or it expires', async () => {
    const { a, b, same } = await startPair(
      appOf('type Query { name(id: ID!): String @cacheControl(maxAge: 60, tags: ["item:{id}"]) }', {
        Query: { name: nameOf },
      }),
    );
    const runs = async () => (await same('{ name(id: 1) }'), a.queries.count + b.queries.count);
    expect(await runs()).toBe(1);
    await renameInSql(b, 'new');
    expect(await runs()).toBe(2);
    servers.clock.skip(60_000);
    expect(await runs()).toBe(3);
  });

  test('keeps its tags when a loader serves the same type', async () => {
    const { b, same } = await startPair({
      typeDefs: `${shop.typeDefs} extend type Query { featured: Item @cacheControl(tags: ["item:1"]) }`,
      resolvers: (cache) => [
        shop.resolvers(cache),
        {
          Query: {
            featured: async (_: unknown, __: unknown, { sql }: any) =>
              (await sql('SELECT name FROM items WHERE id = 1'))[0],
          },
        },
      ],
    });
    await same('{ featured { name } }');
    await renameInSql(b, 'new');
    await same('{ featured { name } }');
  });

  test('that fetches only what is selected never serves another selection', async () => {
    const row = async (_: unknown, __: unknown, ___: unknown, info: any) => ({
      [info.fieldNodes[0].selectionSet.selections[0].name.value]: 1,
    });
    const { same } = await startPair(
      appOf('type Row { x: Int, y: Int } type Query { row: Row @cacheControl(maxAge: 60) }', {
        Query: { row },
      }),
    );
    await same('{ row { x } }');
    await same('{ row { y } }');
  });

  test.each([
    ['at once', '', (user: () => string) => ({ name: user() })],
    [
      'after waiting',
      '',
      async (user: () => string) => (await Promise.resolve(), { name: user() }),
    ],
    ['in a promise that it returns', '', (user: any) => ({ name: Promise.resolve().then(user) })],
    ['in a method', '', (user: () => string) => ({ name: user })],
    [
      'in a getter',
      '',
      (user: () => string) => ({
        get name() {
          return user();
        },
      }),
    ],
    ['under a private hint', ', scope: PRIVATE', (user: () => string) => ({ name: user() })],
  ])('that reads the caller %s is never shared', async (_, scope, make) => {
    const { a, b, same } = await startPair(
      appOf(`type Me { name: String } type Query { me: Me @cacheControl(maxAge: 60${scope}) }`, {
        Query: { me: (_: unknown, __: unknown, context: any) => make(() => context.user) },
      }),
    );
    await a.client.as('ann').data('{ me { name } }');
    expect(await b.client.as('bob').data('{ me { name } }')).toEqual({ me: { name: 'bob' } });
    await Promise.all(['ann', 'bob', undefined].map((user) => same('{ me { name } }', {}, user)));
  });

  test('that reads an undeclared part of the context is not cached, and is reported', async () => {
    const app = appOf('type Query { tenant: String @cacheControl(maxAge: 60) }', {
      Query: { tenant: async (_: unknown, __: unknown, { tenant }: any) => tenant },
    });
    const [undeclared, declared] = [await start(app), await start(app, { vary: 'tenant' })];
    for (const server of [undeclared, declared]) {
      for (const tenant of ['north', 'south']) {
        const client = server.client.with({ headers: { 'x-tenant': tenant } });
        const answers = await everyPath({ ...server, client }, '{ tenant }');
        for (const { data } of answers) expect(data).toEqual({ tenant });
        expect(answers.at(-1)?.cache === 'HIT').toBe(server === declared);
      }
    }
    expect(undeclared.warnings).toEqual([expect.stringMatching(/Query\.tenant.*context\.tenant/)]);
  });
});

class Account {
  readonly role = 'member';
  readonly #name: string;
  constructor(name: string) {
    this.#name = name;
  }
  get name() {
    return this.#name;
  }
}

test.each([
  ['an object', (name: string) => ({ name })],
  ['a class with private fields', (name: string) => new Account(name)],
  ['a promise', async (name: string) => ({ name })],
])('callers who are each %s are told apart', async (_, user) => {
  const { same } = await startPair({
    ...appOf('type Query { me: String @cacheControl(maxAge: 60, scope: PRIVATE) }', {
      Query: { me: async (_: unknown, __: unknown, context: any) => (await context.user).name },
    }),
    user: user as App['user'],
  });
  for (const me of ['ann', 'bob']) expect(await same('{ me }', {}, me)).toEqual({ me });
});

test('a caller that a plugin fills in is told apart too', async () => {
  const signIn = async ({ contextValue, request }: any) => {
    contextValue.user = request.http.headers.get('authorization');
  };
  const { same } = await startPair({
    ...appOf('type Query { me: String @cacheControl(maxAge: 60, scope: PRIVATE) }', {
      Query: { me: async (_: unknown, __: unknown, { user }: any) => user },
    }),
    user: () => undefined,
    plugins: [{ requestDidStart: signIn }],
  });
  for (const user of [undefined, 'ann', 'bob']) await same('{ me }', {}, user);
});

test('methods and promises in rows work when they first appear after compiling', async () => {
  const rows = [null, { name: () => 'method' }, { name: Promise.resolve('promise') }];
  const { same } = await startPair(
    appOf('type Row { name: String } type Query { row(n: Int!): Row }', {
      Query: { row: (_: unknown, { n }: any) => rows[n] },
    }),
  );
  const names = [];
  for (const n of rows.keys()) {
    names.push((await same('query ($n: Int!) { row(n: $n) { name } }', { n })).row?.name);
  }
  expect(names).toEqual([undefined, 'method', 'promise']);
});

test.each([
  ['id', '001', (id: string) => [`item:${id}`]],
  ['id', '001', ['item:{key}']],
  ['city', 'LIMA', (city: string) => [`items-in:${city}`]],
])('a row found by %s %s is invalidated all the same', async (column, key, tags) => {
  const { b, same } = await startPair({
    typeDefs: 'type Query { count: Int @cacheControl(maxAge: 600) }',
    resolvers(cache) {
      const count = cache.loader({
        name: 'count',
        tags,
        loadOne: async (value: string, { sql }) =>
          (await sql(`SELECT FROM items WHERE ${column} = $1`, [value.toLowerCase()])).length,
      });
      return { Query: { count: (_: any, __: any, context: any) => count.load(context, key) } };
    },
  });
  expect((await same('{ count }')).count).toBeGreaterThan(0);
  await servers.db.sql('DELETE FROM items');
  await b.engine.freshness.settle();
  expect(await same('{ count }')).toEqual({ count: 0 });
});

test('a response is not kept if what it read first changed while it waited for the rest', async () => {
  const { a, b, same } = await startPair();
  const query = '{ item(id: 1) { name } wishes { name } }';
  await same('{ item(id: 1) { name } }');
  const hold = a.queries.hold(/wishes/);
  const slow = a.client.as('ann').data(query);
  await hold.reached;
  await renameInSql(b, 'new');
  await a.engine.freshness.barrier();
  hold.release();
  expect((await slow).item.name).toBe('lamp');
  expect((await same(query, {}, 'ann')).item.name).toBe('new');
});

test.each([
  ['the caller', (context: any) => context.user],
  ['an undeclared property', (context: any) => context.tenant],
  ['its selection', (_: any, info: any) => info.fieldNodes],
])('a resolver that queries after reading %s is no HIT, from its first run', async (_, peek) => {
  const name = (parent: any, args: any, context: any, info: any) => (
    peek(context, info),
    nameOf(parent, args, context)
  );
  const { client } = await start(
    appOf('type Query { name(id: ID!): String @cacheControl(maxAge: 60) }', { Query: { name } }),
  );
  const answer = await client.request('{ name(id: 1) }');
  expect(answer).toMatchObject({ cache: 'BYPASS', data: { name: 'lamp' } });
});

describe('cache.run', () => {
  async function startWithRun() {
    let readName!: (context: object) => Promise<string>;
    const contexts: object[] = [];
    const a = await start({
      typeDefs: `type Query { name: String @cacheControl(maxAge: 60) } type Mutation { peek: String }`,
      resolvers(cache) {
        const loadOne = (id: string, context: any) => nameOf(null, { id }, context);
        const names = cache.loader({
          name: 'name',
          serves: ['Query.name'],
          tags: ['item:{key}'],
          loadOne,
        });
        readName = (context) => cache.run(context, (inner) => names.load(inner, '1'));
        const peek = (_: any, __: any, context: any) => (contexts.push(context), readName(context));
        return { Mutation: { peek } };
      },
    });
    const barrier = vi.spyOn(a.engine.freshness, 'barrier');
    return { ...a, barrier, contexts, readName };
  }

  test("in a mutation, reads through the cache on that request's barrier and time", async () => {
    const { client, queries, barrier, engine } = await startWithRun();
    const begin = vi.spyOn(engine, 'begin');
    expect(await client.data('mutation { peek }')).toEqual({ peek: 'lamp' });
    expect(await client.data('mutation { peek }')).toEqual({ peek: 'lamp' });
    expect(queries.count).toBe(1);
    expect(barrier).toHaveBeenCalledTimes(2);
    const [outer, inner] = begin.mock.results.map(({ value }) => value);
    expect(inner.budget).toBe(outer.budget);
  });

  test('with a context that outlived its mutation, passes the barrier again', async () => {
    const { client, barrier, contexts, readName } = await startWithRun();
    await client.data('mutation { peek }');
    expect(await readName(contexts[0]!)).toBe('lamp');
    expect(barrier).toHaveBeenCalledTimes(2);
  });
});

test('past the rebuild limit comes a 503 with Retry-After, while hits keep flowing', async () => {
  const gate = signal();
  const slow = vi.fn(async (_: unknown, { n }: any) => (n > 0 && (await gate.fired), n));
  const a = await start(
    appOf('type Query { slow(n: Int!): Int @cacheControl(maxAge: 60) }', { Query: { slow } }),
    { rebuilds: { concurrency: 1, queue: 1 } },
  );
  const query = 'query ($n: Int!) { slow(n: $n) }';
  await a.client.data(query, { n: 0 });
  const waiting = [1, 2].map((n) => a.client.data(query, { n }));
  await eventually(() => expect(a.engine.slots.loadsOf('Query.slow')).toBe(2));

  for (const { status, headers, errors } of await everyPath(a, query, { n: 3 })) {
    expect([status, errors?.[0].extensions.code]).toEqual([503, 'OVERLOADED']);
    expect(headers.get('retry-after')).toBe('1');
    expect(headers.get('cache-control')).toBe('private, no-store');
  }
  for (const { cache } of await everyPath(a, query, { n: 0 })) expect(cache).toBe('HIT');
  gate.fire();
  expect(await Promise.all(waiting)).toEqual([{ slow: 1 }, { slow: 2 }]);
  expect(await a.client.data(query, { n: 3 })).toEqual({ slow: 3 });
  expect(slow).toHaveBeenCalledTimes(4);
});

test('a flood of one-off queries evicts nothing that is in use', async () => {
  const echo = vi.fn(async (_: unknown, { text }: any) => text.repeat(200));
  const a = await start(
    appOf('type Query { echo(text: String!): String @cacheControl(maxAge: 600) }', {
      Query: { echo },
    }),
    { redis: undefined, memoryBytes: 100_000 },
  );
  const queryOf = (text: string) => `{ echo(text: "${text}") }`;
  const hot = ['a', 'b', 'c'].map(queryOf);
  for (const query of hot) await everyPath(a, query);
  const evicted = new Set();
  a.engine.events.on('evicted', (store) => evicted.add(store));
  for (let n = 0; n < 80; n++) await a.client.data(queryOf(`once ${n}`));
  expect(evicted).toEqual(new Set(['entries', 'responses']));

  const executions = vi.spyOn(a.engine, 'begin');
  for (const query of hot) await a.client.data(query, {});
  expect(executions).not.toHaveBeenCalled();
  for (const query of hot) await everyPath(a, query);
  expect(echo).toHaveBeenCalledTimes(83);
});

test('a response is seldom kept again if the one before it was never used', async () => {
  const typeDefs = 'type Query { name: String @cacheControl(maxAge: 600, tags: ["name"]) }';
  const a = await start(appOf(typeDefs, { Query: { name: async () => 'lamp' } }), {
    invalidated: ['name'],
  });
  const executions = vi.spyOn(a.engine, 'begin');
  async function executionsOf(reads: number) {
    await a.cache.invalidate(['name']);
    executions.mockClear();
    for (let read = 0; read < reads; read++) await a.client.data('{ name }');
    return executions.mock.calls.length;
  }
  const chance = vi.spyOn(a.engine.clock, 'random').mockReturnValue(0.5);
  expect([await executionsOf(3), await executionsOf(1)]).toEqual([1, 1]);
  expect(await executionsOf(3)).toBe(3);
  chance.mockReturnValue(0.1);
  expect(await executionsOf(3)).toBe(1);
  chance.mockRestore();
});
