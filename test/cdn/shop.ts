import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApolloServer } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { systemClock } from '../../src/common/clock.js';
import { createCache, directives, followTable, outboxSql } from '../../src/index.js';
import { type Database, defer, freshDatabase } from '../support/index.js';

export const tables = [
  followTable({ table: 'products', tags: ['product:{id}'] }),
  followTable({ table: 'users', tags: ['user:{id}'] }),
];

export const quiet = { info() {}, warn() {} };

const typeDefs = /* GraphQL */ `
  type Query {
    price(id: ID!): Int @cacheControl(maxAge: 600, staleWhileRevalidate: 30, staleIfError: 300)
    brief: Int @cacheControl(maxAge: 2, staleIfError: 300)
    ranking: Int @cacheControl(maxAge: 60, staleWhileRevalidate: 20, staleIfError: 90)
    tagged(tags: [String!]!): Int @cacheControl(maxAge: 60)
    me: String @cacheControl(maxAge: 60, scope: PRIVATE, tags: ["secret"])
    unhinted: Int
    broken: Int @cacheControl(maxAge: 60)
  }
  type Mutation {
    touch: Boolean
  }
`;

export async function shopDatabase() {
  const db = await freshDatabase();
  await db.sql(`CREATE TABLE products (id int PRIMARY KEY, price int);
    CREATE TABLE users (id int PRIMARY KEY);
    INSERT INTO products SELECT n, 100 FROM generate_series(1, 9) n;
    ${outboxSql} ${tables.map(({ sql }) => sql).join('')}`);
  return db;
}

/** Time stands still but for `advance`, and entries get no jitter. */
export function stillClock() {
  let now = Date.now();
  const clock = { ...systemClock, now: () => now, random: () => 0 };
  return { clock, advance: (ms: number) => void (now += ms) };
}

export async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  defer(close);
  const { port } = server.address() as AddressInfo;
  return { port, origin: `http://127.0.0.1:${port}`, close };
}

export const searchOf = (query: string, variables?: object) =>
  `?${new URLSearchParams({ query, ...(variables && { variables: JSON.stringify(variables) }) })}`;

export async function get(url: string, headers: Record<string, string> = {}) {
  const response = await fetch(url, { headers: { 'apollo-require-preflight': '1', ...headers } });
  const text = await response.text();
  return { status: response.status, headers: Object.fromEntries(response.headers), text };
}

/** A small schema on the library, in this process. `outer` is a layer around its handler. */
export async function startShop(
  db: Database,
  options: object = {},
  outer = (handler: RequestListener) => handler,
) {
  const cache = createCache<any>({
    sql: db.sql,
    tables,
    caller: 'token',
    invalidated: ['secret'],
    logger: quiet,
    ...options,
  });
  const hooks = { afterSelect: async () => {} };
  const prices = cache.loader({
    name: 'price',
    serves: ['Query.price'],
    tags: ['product:{key}'],
    async loadOne(id: string) {
      const [row] = await db.sql('SELECT price FROM products WHERE id = $1', [id]);
      await hooks.afterSelect();
      return row?.price ?? null;
    },
  });
  const tagged = cache.loader({
    name: 'tagged',
    serves: ['Query.tagged'],
    tags: (key: { tags: string[] }) => key.tags,
    loadOne: async () => 1,
  });
  const Query = {
    price: (_: unknown, { id }: any, context: any) => prices.load(context, id),
    tagged: (_: unknown, { tags }: any, context: any) => tagged.load(context, { tags }),
    brief: async () => 1,
    ranking: async () => 1,
    me: (_: unknown, __: unknown, context: any) => context.token,
    unhinted: () => 1,
    broken: () => Promise.reject(new Error('Broken')),
  };
  const schema = makeExecutableSchema({ typeDefs: [directives, typeDefs], resolvers: { Query } });
  const apollo = new ApolloServer<any>({
    ...cache.apolloOptions(schema),
    stopOnTerminationSignals: false,
  });
  await apollo.start();
  defer(() => apollo.stop());
  const handler = cache.handler(apollo, {
    context: ({ headers }) => ({
      token: headers.authorization ?? null,
      tenant: headers['x-tenant'],
    }),
  });
  const server = await listen(outer(handler));
  const url = `${server.origin}/graphql`;
  const ask = (query: string, headers?: Record<string, string>) =>
    get(url + searchOf(query), headers);
  return { ...server, url, cache, apollo, hooks, ask };
}
