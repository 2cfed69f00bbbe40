// A host's own schema, in this process, with the operator's pages beside it.
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApolloServer } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { parse, Source } from 'graphql';
import {
  createCache,
  directives,
  type Cache,
  type CacheOptions,
  type OperatorOptions,
  type Report,
} from '../../src/index.js';
import { neverTimeOut, untilRedisIs } from '../engine/world.js';
import { createClient, defer } from '../support/index.js';

export const TOKEN = 'the-operators-own-token';

export interface Host {
  typeDefs: string;
  resolvers(cache: Cache<any>): any;
}

export type Watched = Awaited<ReturnType<typeof startWatched>>;

export async function listen(listener: RequestListener) {
  const http = createServer(listener).listen(0, '127.0.0.1');
  await once(http, 'listening');
  defer(() => http.close().closeAllConnections());
  return (http.address() as AddressInfo).port;
}

/** What an operator can ask of a server. */
export function operatorOf(origin: string, token = TOKEN) {
  const ask = (path: string, body?: unknown) =>
    fetch(origin + path, {
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      ...(body !== undefined && { method: 'POST', body: JSON.stringify(body) }),
    });
  const report = async () => (await (await ask('/cache/report')).json()) as Report;
  const scrape = async () => (await ask('/metrics')).text();
  return {
    ask,
    report,
    scrape,
    field: async (name: string) =>
      (await report()).fields.find(({ coordinate }) => coordinate === name)!,
    /** Each sample's value, by its name and labels. */
    async metrics() {
      const samples = (await scrape()).matchAll(/^frescor_(.+) (\S+)$/gm);
      return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
    },
    async trace(query: string, variables?: object, headers = {}, path = '/graphql') {
      const response = await fetch(origin + path, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'x-cache-trace': token, ...headers },
        body: JSON.stringify({ query, variables }),
      });
      return { ...((await response.json()) as any), headers: response.headers };
    },
  };
}

export async function startWatched(
  host: Host,
  options: CacheOptions<any> = {},
  operatorOptions: OperatorOptions = { token: TOKEN, auditsPerMinute: 0 },
) {
  const warnings: string[] = [];
  const logger = { info() {}, warn: (message: string) => void warnings.push(message) };
  const cache = createCache<any>({ caller: 'user', logger, ...options });
  const { engine } = cache;
  neverTimeOut(engine);
  const schema = makeExecutableSchema({
    typeDefs: [directives, parse(new Source(host.typeDefs, 'host.graphql'))],
    resolvers: host.resolvers(cache),
  });
  const apollo = new ApolloServer<any>(cache.apolloOptions(schema));
  await apollo.start();
  defer(() => apollo.stop());
  if (engine.redis) await untilRedisIs('trusted', engine);

  const operator = cache.operator(operatorOptions);
  const graphql = cache.handler(apollo, {
    context: ({ headers }) => ({ user: headers.authorization?.replace('Bearer ', '') }),
  });
  const port = await listen((request, response) => {
    if (request.url?.split('?')[0] === '/graphql') graphql(request, response);
    else if (!operator(request, response)) response.writeHead(404).end();
  });
  const origin = `http://127.0.0.1:${port}`;
  return {
    cache,
    engine,
    monitor: cache.monitor!,
    graphql,
    operator,
    warnings,
    port,
    origin,
    client: createClient(`${origin}/graphql`),
    ...operatorOf(origin),
  };
}
