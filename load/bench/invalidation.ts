// What a write costs as the cache grows. It uses the library on a table of its own, because
// nothing in the app puts a million keys under one tag.
import assert from 'node:assert/strict';
import { ApolloServer } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import pg from 'pg';
import { createCache, directives, followTable, outboxSql } from '../../src/index.js';
import { startPostgres, type Postgres } from '../../tools/postgres.js';
import { startRedis } from '../../tools/redis.js';
import { median } from '../statistics.js';
import type { Invalidation } from './results.js';

const BATCH = 1000;
const WRITES = 300;
const typeDefs = /* GraphQL */ `
  type Query {
    price(key: Int!): Int @cacheControl(maxAge: 3600)
  }
  type Mutation {
    raisePrice(tag: String!): Boolean
  }
`;
const table = followTable({ table: 'prices', tags: ['price:{tag}'] });

async function timeWith(keys: number, postgres: Postgres) {
  const redis = await startRedis();
  const pool = new pg.Pool({ connectionString: await postgres.createDatabase() });
  await pool.query(`
    CREATE TABLE prices (tag text PRIMARY KEY, cents int NOT NULL DEFAULT 0);
    INSERT INTO prices SELECT generate_series(0, ${WRITES})::text UNION SELECT 'all';
    ${outboxSql} ${table.sql}`);

  const cache = createCache<object>({
    redis: redis.url,
    sql: async (text, values) => (await pool.query(text, values)).rows,
    tables: [table],
  });
  let loaded = 0;
  const prices = cache.loader({
    name: 'price',
    serves: ['Query.price'],
    tags: ['price:{key}', 'price:all'],
    load(batch: readonly string[]) {
      loaded += batch.length;
      return Promise.resolve(batch.map((key) => ({ key })));
    },
    keyOf: (row) => row.key,
  });
  async function raisePrice(_: unknown, { tag }: { tag: string }) {
    await pool.query('UPDATE prices SET cents = cents + 1 WHERE tag = $1', [tag]);
  }
  const resolvers = { Mutation: { raisePrice } };
  const schema = makeExecutableSchema({ typeDefs: [directives, typeDefs], resolvers });
  const apollo = new ApolloServer(cache.apolloOptions(schema));
  await apollo.start();

  /** Reads a batch of keys, and returns how many of them missed. */
  async function read(first: number) {
    const before = loaded;
    const batch = Array.from({ length: Math.min(BATCH, keys - first) }, (_, i) => `${first + i}`);
    await cache.run({}, (context) => prices.loadMany(context, batch));
    return loaded - before;
  }
  async function timeWrite(tag: string) {
    const start = performance.now();
    const query = 'mutation ($tag: String!) { raisePrice(tag: $tag) }';
    await apollo.executeOperation({ query, variables: { tag } }, { contextValue: {} });
    return performance.now() - start;
  }

  for (let first = 0; first < keys; first += BATCH) await read(first);
  const redisKeys = Number(await redis.command('DBSIZE'));
  assert(redisKeys >= keys, `Only ${redisKeys} of ${keys} keys reached Redis.`);

  const times: number[] = [];
  for (let key = 0; key < WRITES; key++) times.push(await timeWrite(String(key)));
  assert.equal(await read(0), Math.min(WRITES, keys), 'Each write must invalidate one key.');
  const everyKeyMs = await timeWrite('all');
  assert.equal(await read(0), Math.min(BATCH, keys), 'The last write must invalidate every key.');

  await apollo.stop();
  await Promise.all([pool.end(), redis.stop()]);
  return { keys, oneKeyMs: median(times), everyKeyMs };
}

export async function timeInvalidation(keyCounts: number[]) {
  const postgres = await startPostgres({ durable: true });
  const figures: Invalidation = [];
  for (const keys of keyCounts) figures.push(await timeWith(keys, postgres));
  return figures;
}
