import { makeExecutableSchema } from '@graphql-tools/schema';
import { createCache, directives } from 'frescor';
import { describe, expect, test } from 'vitest';
import { createClient, eventually, startProxy, startRedis } from '../support/index.js';
import { INTEGRATIONS } from './integrations.js';

const typeDefs = `
  type Query { rate(currency: String!): Int @cacheControl(maxAge: 300, tags: ["rate:{currency}"]) }
  type Mutation { raise(currency: String!): Int @invalidates(tags: ["rate:{currency}"]) }
`;
const RATE = '{ rate(currency: "EUR") }';

describe.each(Object.entries(INTEGRATIONS))('%s, with Redis and no Postgres', (_name, mount) => {
  async function startReplicas() {
    const redis = await startProxy((await startRedis()).url);
    const source = { rate: 1, reads: 0 };
    const resolvers = {
      Query: { rate: async () => (source.reads++, source.rate) },
      Mutation: { raise: async () => ++source.rate },
    };
    async function start() {
      const cache = createCache({ redis: redis.url, logger: { info() {}, warn() {} } });
      const schema = makeExecutableSchema({ typeDefs: [directives, typeDefs], resolvers });
      const origin = await mount({ cache, schema, context: () => ({}) });
      await eventually(() => expect(cache.status()).toEqual({ redis: 'trusted', outbox: 'none' }));
      return { cache, ...createClient(`${origin}/any/graphql`) };
    }
    return { redis, source, a: await start(), b: await start() };
  }

  test('replicas share entries and invalidations, and read the source while Redis is away', async () => {
    const { redis, source, a, b } = await startReplicas();
    for (const replica of [a, a, b, b]) expect(await replica.data(RATE)).toEqual({ rate: 1 });
    expect(source.reads).toBe(1);

    await a.data('mutation { raise(currency: "EUR") }');
    expect(await b.data(RATE)).toEqual({ rate: 2 });
    source.rate = 3;
    await a.cache.invalidate(['rate:EUR']);
    expect(await b.data(RATE)).toEqual({ rate: 3 });

    redis.refuse();
    await a.data('mutation { raise(currency: "EUR") }');
    expect(await b.data(RATE)).toEqual({ rate: 4 });
    redis.restore();
    await eventually(async () => {
      expect(await b.request(RATE)).toMatchObject({ cache: 'HIT', data: { rate: 4 } });
    });
  });
});
