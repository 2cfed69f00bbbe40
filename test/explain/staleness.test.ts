// Every value here is the time at which it was read from its source, so a response shows its age.
import { makeExecutableSchema } from '@graphql-tools/schema';
import { parse } from 'graphql';
import { describe, expect, it } from 'vitest';
import { createCache, directives, explain, type Cache } from '../../src/index.js';
import { TestClock } from '../engine/clock.js';
import { startServer } from '../graphql/server.js';

const typeDefs = `
  type Query {
    row: Row
    patient: Row @cacheControl(maxAge: 200, staleWhileRevalidate: 50, staleIfError: 400)
    page: Page @cacheControl(maxAge: 20)
    tagged: Tagged
    plain: Plain @cacheControl(maxAge: 30)
    lasting: Plain @cacheControl(maxAge: 500)
    hinted: Float @cacheControl(maxAge: 80, tags: ["hinted"])
    uncached: Float
    mine: Float @cacheControl(maxAge: 40, scope: PRIVATE)
  }
  type Row @cacheControl(maxAge: 100) {
    at: Float
    brief: Float @cacheControl(maxAge: 10)
    reference: Tagged
  }
  type Page @cacheControl(inheritMaxAge: true) { at: Float, rows: [Row] }
  type Tagged @cacheControl(maxAge: 60) { at: Float, key: Float }
  type Plain { at: Float, asked: Float }
`;

function createWorld() {
  const clock = new TestClock();
  const source = { failing: false };
  const read = async () => {
    if (source.failing) throw new Error('The source is away');
    return { at: clock.now(), brief: clock.now() };
  };
  function resolvers(cache: Cache<any>) {
    const rows = cache.loader({ name: 'row', serves: ['Row'], loadOne: read });
    const pages = cache.loader({ name: 'page', serves: ['Query.page'], loadOne: read });
    const tagged = cache.loader({
      name: 'tagged',
      serves: ['Tagged'],
      tags: ['tagged'],
      loadOne: async (key: number) => ({ ...(await read()), key }),
    });
    // The argument lets a resolver read its context.
    const time = async (_read?: unknown) => (await read()).at;
    return {
      Query: {
        row: (_, __, context) => rows.load(context, 1),
        patient: (_, __, context) => rows.load(context, 1),
        page: async (_, __, context) => ({
          ...(await pages.load(context, 1)),
          rows: await rows.loadMany(context, [1]),
        }),
        tagged: (_, __, context) => tagged.load(context, 1),
        plain: read,
        lasting: read,
        hinted: time,
        uncached: time,
        mine: (_, __, context) => time(context.user),
      },
      Row: { reference: (row, _, context) => tagged.load(context, row.at) },
      Plain: { asked: (_, __, context) => time(context.sql) },
    } satisfies Record<string, Record<string, (parent: any, args: any, context: any) => unknown>>;
  }
  return { clock, source, resolvers };
}

/** The server, and what `explain` says of the query. Its last field is the one that is read. */
async function prepare(query: string, options = {}) {
  const { clock, source, resolvers } = createWorld();
  const cache = createCache<any>({ caller: 'user', services: 'sql', ...options });
  const schema = makeExecutableSchema({
    typeDefs: [directives, typeDefs],
    resolvers: resolvers(cache),
  });
  const invalidated = ['tagged', 'hinted'];
  const { operations } = await explain(
    { cache, schema },
    { operations: parse(query), invalidated },
  );
  const { fields } = operations[0]!;
  const server = await startServer({ typeDefs, resolvers }, { clock, ...options });

  async function age() {
    const { data } = await server.client.request(query);
    const at = fields.at(-1)!.path.reduce((value, name) => [value?.[name]].flat()[0], data);
    return at ? (clock.now() - at) / 1000 : null;
  }
  /** The age of what a reader gets so long after a cold read, with no read between. */
  async function ageAfter(seconds: number, meanwhile = async () => {}) {
    source.failing = false;
    clock.skip(10_000_000);
    await age();
    await meanwhile();
    clock.skip(seconds * 1000);
    return age();
  }
  return { ...server, clock, source, fields, ...fields.at(-1)!, ageAfter };
}

describe('at the origin', () => {
  it.each([
    ['a loader', '{ row { at } }', 100],
    ['a stale window', '{ patient { at } }', 250],
    ['a property that is shorter than its row', '{ row { brief } }', 10],
    ['a list', '{ page { at } }', 20],
    ['a shorter property of the rows in a list', '{ page { rows { brief } } }', 10],
    ['an ordinary resolver', '{ plain { at } }', 30],
    ['a resolver that inherits', '{ plain { asked } }', 30],
    ['the same one under a longer parent', '{ lasting { asked } }', 500],
    ['a private field', '{ mine }', 40],
  ])('%s is as stale as is said, and no more', async (_, query, seconds) => {
    const { staleness, ageAfter } = await prepare(query);
    expect(staleness.origin).toBe(seconds);
    expect(await ageAfter(0.9 * seconds)).toBe(0.9 * seconds);
    expect(await ageAfter(seconds)).toBe(0);
  });

  it('a reference is as stale as the row that holds its key', async () => {
    const { fields, ageAfter } = await prepare('{ row { reference { key } } }');
    expect(fields.map(({ staleness }) => staleness.origin)).toEqual([100, 100, 0]);
    expect(await ageAfter(90)).toBe(90);
  });

  it.each([
    ['{ tagged { at } }', 66],
    ['{ hinted }', 88],
  ])(
    '%s is fresh after its tag fires, and lasts with its jitter if not',
    async (query, longest) => {
      const { cache, clock, tags, staleness, ageAfter } = await prepare(query);
      expect(staleness).toMatchObject({ origin: 0, unreported: longest });
      clock.chance = 0.999;
      expect(await ageAfter(1, () => cache.invalidate(tags))).toBe(0);
      expect(await ageAfter(longest - 1)).toBe(longest - 1);
      expect(await ageAfter(longest)).toBe(0);
    },
  );

  it('an uncached field is never stale', async () => {
    const { staleness, ageAfter } = await prepare('{ uncached }');
    expect(staleness).toEqual({ origin: 0, cdn: null, unreported: 0, sourceDown: 0 });
    expect(await ageAfter(1)).toBe(0);
  });

  it('a failing source stretches it as far as is said', async () => {
    const { source, staleness, ageAfter } = await prepare('{ patient { at } }');
    const fail = async () => void (source.failing = true);
    expect(staleness.sourceDown).toBe(600);
    expect(await ageAfter(599, fail)).toBe(599);
    expect(await ageAfter(600, fail)).toBeNull();
  });
});

describe('behind a CDN', () => {
  /** The figure, and how long the headers let a CDN show a response that is `age` seconds old. */
  async function compare(query: string, options = {}, age = 0) {
    const { client, clock, staleness } = await prepare(query, options);
    await client.data(query);
    clock.skip(age * 1000);
    const { headers } = await client.with({ method: 'GET' }).request(query);
    const control = headers.get('cache-control')!;
    const given = (name: string) => Number(new RegExp(`${name}=(\\d+)`).exec(control)?.[1] ?? 0);
    const held = age + given('s-maxage') + given('stale-while-revalidate');
    return { said: staleness.cdn, held: control.startsWith('public') ? held : null };
  }

  it.each([
    ['{ row { at } }', 70, 100],
    ['{ patient { at } }', 70, 250],
    ['{ tagged { at } }', 0, 0],
    ['{ mine row { at } }', 0, null],
    ['{ uncached row { at } }', 0, null],
  ])('%s is held for as long as is said', async (query, age, seconds) => {
    expect(await compare(query, {}, age)).toEqual({ said: seconds, held: seconds });
  });

  it('nothing is held that varies in a way the CDN does not know', async () => {
    expect(await compare('{ row { at } }', { vary: 'tenant' })).toEqual({ said: null, held: null });
  });

  it("Front Door's figure covers two tiers that each hold the response", async () => {
    const { said, held } = await compare('{ tagged { at } }', { cdn: { provider: 'front-door' } });
    expect(held).toBeGreaterThan(0);
    expect(said).toBeGreaterThan(2 * held!);
    expect(said).toBeLessThanOrEqual(30);
  });
});
