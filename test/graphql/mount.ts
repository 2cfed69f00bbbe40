// One app, mounted with the plugin alone or with the handler, behind middleware of its own.
import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type RequestListener,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { ApolloServer, HeaderMap } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import type { GraphQLSchema } from 'graphql';
import { createCache, directives, type Cache, type CacheOptions } from '../../src/index.js';
import { neverTimeOut, untilRedisIs } from '../engine/world.js';
import { defer } from '../support/index.js';

export const WAYS = ['plugin', 'handler'] as const;
export type Way = (typeof WAYS)[number];

/** The app's middleware puts the caller's name here. */
export const signedIn = new AsyncLocalStorage<string | undefined>();

export interface App {
  schema(cache: Cache<any>): GraphQLSchema;
  options?: CacheOptions<any>;
  context?(user: string | undefined, request: IncomingMessage): object;
  /** More of Apollo's options. */
  apollo?: any;
  middleware?(request: IncomingMessage, response: ServerResponse): void;
}

export const sdl = (typeDefs: string, resolvers: any) =>
  makeExecutableSchema({ typeDefs: [directives, typeDefs], resolvers });

export async function mount(way: Way, app: App, options: CacheOptions<any> = {}) {
  const warnings: string[] = [];
  const logger = { info() {}, warn: (line: string) => void warnings.push(line) };
  const cache = createCache<any>({ caller: 'user', logger, ...options, ...app.options });
  neverTimeOut(cache.engine);
  const schema = app.schema(cache);
  const { plugins = [], ...more } = app.apollo ?? {};
  const apollo = new ApolloServer<any>({
    ...(way === 'plugin'
      ? { schema, plugins: [cache.plugin, ...plugins] }
      : cache.apolloOptions(schema, plugins)),
    includeStacktraceInErrorResponses: false,
    stopOnTerminationSignals: false,
    ...more,
  });
  await apollo.start();
  defer(() => apollo.stop());
  if (cache.engine.redis) await untilRedisIs('trusted', cache.engine);

  const context = (request: IncomingMessage) =>
    app.context?.(signedIn.getStore(), request) ?? { user: signedIn.getStore() };
  async function throughApollo(request: IncomingMessage, response: ServerResponse) {
    const headers = new HeaderMap(Object.entries(request.headers) as [string, string][]);
    const body = request.method === 'POST' ? await json(request) : undefined;
    const { search } = new URL(request.url!, 'http://localhost');
    const reply = await apollo.executeHTTPGraphQLRequest({
      httpGraphQLRequest: { method: request.method!, headers, search, body },
      context: async () => context(request),
    });
    for (const [name, value] of reply.headers) response.setHeader(name, value);
    response.writeHead(reply.status ?? 200).end((reply.body as any).string);
  }
  const handle: RequestListener =
    way === 'plugin' ? throughApollo : cache.handler(apollo, { context });
  const http = createServer((request, response) => {
    app.middleware?.(request, response);
    signedIn.run(request.headers.authorization, () => handle(request, response));
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  defer(() => http.close().closeAllConnections());
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/`;

  async function ask(query: string, user?: string, variables?: object, method = 'POST') {
    const headers = { 'content-type': 'application/json', ...(user && { authorization: user }) };
    const response = await (method === 'GET'
      ? fetch(`${url}?${new URLSearchParams({ query })}`, { headers })
      : fetch(url, { method, headers, body: JSON.stringify({ query, variables }) }));
    const text = await response.text();
    const { data, errors } = JSON.parse(text);
    return {
      data,
      errors,
      text,
      headers: response.headers,
      cache: response.headers.get('x-cache'),
    };
  }
  return { cache, apollo, url, ask, warnings };
}
