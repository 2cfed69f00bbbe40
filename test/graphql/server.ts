// In-process servers, each compared with a twin that has the cache turned off.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApolloServer, type ApolloServerPlugin } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { expect } from 'vitest';
import { createCache, directives, type Cache, type CacheOptions } from '../../src/index.js';
import { flushed, neverTimeOut, untilRedisIs, watchQueries } from '../engine/world.js';
import { createClient, defer, type Database } from '../support/index.js';

export interface App {
  typeDefs: string;
  resolvers(cache: Cache<any>): any;
  /** Makes the caller out of the bearer token. */
  user?(token: string | undefined): unknown;
  plugins?: ApolloServerPlugin<any>[];
}

export type Server = Awaited<ReturnType<typeof startServer>>;

export async function startServer(app: App, options: CacheOptions<any>, db?: Database) {
  const queries = watchQueries((text, values) => db!.sql(text, values));
  const warnings: string[] = [];
  const logger = { info() {}, warn: (message: string) => void warnings.push(message) };
  const cache = createCache<any>({ caller: 'user', services: 'sql', logger, ...options });
  const { engine } = cache;
  neverTimeOut(engine);
  const typeDefs = [directives, app.typeDefs];
  const schema = makeExecutableSchema({ typeDefs, resolvers: app.resolvers(cache) });
  const apolloOptions = cache.apolloOptions(schema);
  const apollo = new ApolloServer<any>({
    ...apolloOptions,
    plugins: [...apolloOptions.plugins, ...(app.plugins ?? [])],
    includeStacktraceInErrorResponses: false,
    logger: { ...logger, debug() {}, error() {} },
  });
  await apollo.start();
  defer(() => apollo.stop());
  if (engine.redis) await untilRedisIs('trusted', engine);

  const handler = cache.handler(apollo, {
    context({ headers }) {
      const token = headers.authorization?.replace('Bearer ', '');
      const user = app.user ? app.user(token) : token;
      return { user, tenant: headers['x-tenant'], sql: queries.sql };
    },
  });
  const http = createServer(handler).listen(0, '127.0.0.1');
  await once(http, 'listening');
  defer(() => http.close().closeAllConnections());
  const client = createClient(`http://127.0.0.1:${(http.address() as AddressInfo).port}/graphql`);
  return { cache, engine, client, queries, warnings };
}

/**
 * Sends a request down every path: Apollo's interpreter, the compiled code (from the third run)
 * and the memo. A variable that nothing uses gets the middle three past the memo.
 */
export async function everyPath(server: Server, query: string, variables = {}, token?: string) {
  const answers = [];
  for (const extra of [undefined, randomUUID(), randomUUID(), randomUUID(), undefined]) {
    answers.push(await server.client.as(token).request(query, { ...variables, extra }));
  }
  await flushed(server.engine);
  return answers;
}

/** Requires the oracle's answer on every path of every server, and gives its data. */
export function comparing(oracle: Server, ...servers: Server[]) {
  return async (query: string, variables = {}, token?: string) => {
    const answers = [];
    for (const server of servers)
      answers.push(...(await everyPath(server, query, variables, token)));
    const expected = await oracle.client.as(token).request(query, variables);
    expect(expected.errors).toBeUndefined();
    for (const { data, errors } of answers) {
      expect(errors).toBeUndefined();
      expect(JSON.stringify(data)).toBe(JSON.stringify(expected.data));
    }
    return expected.data;
  };
}
