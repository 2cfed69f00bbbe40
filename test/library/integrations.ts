// Every way to mount the library, each behind a host's own middleware where it has any.
import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type RequestListener,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApolloServer, type ApolloServerPlugin } from '@apollo/server';
import { startStandaloneServer } from '@apollo/server/standalone';
import express from 'express';
import Fastify from 'fastify';
import { fastifyRoute, type Cache } from 'frescor';
import type { GraphQLSchema } from 'graphql';
import { defer } from '../support/index.js';

export interface Host {
  cache: Cache<any>;
  schema: GraphQLSchema;
  context: (request: IncomingMessage, response: ServerResponse) => object;
  plugins?: ApolloServerPlugin<any>[];
  /** Passed on by `onNodeHttp`. */
  hitsSkipPlugins?: boolean;
}

/** Starts a server, and gives its origin. */
export type Mount = (host: Host) => Promise<string>;

export const HOST_HEADERS = { 'x-host': 'kept', vary: 'Origin' };

const quiet = { stopOnTerminationSignals: false, includeStacktraceInErrorResponses: false };

async function startApollo({ cache, schema, plugins = [] }: Host) {
  const apollo = new ApolloServer({ ...cache.apolloOptions(schema, plugins), ...quiet });
  await apollo.start();
  defer(() => apollo.stop());
  return apollo;
}

async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export const onNodeHttp: Mount = async (host) => {
  const { cache, context, hitsSkipPlugins } = host;
  const handle = cache.handler(await startApollo(host), { context, hitsSkipPlugins });
  return listen((request, response) => {
    for (const [name, value] of Object.entries(HOST_HEADERS)) response.setHeader(name, value);
    handle(request, response);
  });
};

const onExpress =
  (...parsers: express.RequestHandler[]): Mount =>
  async (host) => {
    const app = express();
    app.use(...parsers, (_request, response, next) => {
      response.set(HOST_HEADERS);
      next();
    });
    app.all(
      '/:shop/graphql',
      host.cache.handler(await startApollo(host), { context: host.context }),
    );
    return listen(app);
  };

const onFastify: Mount = async (host) => {
  const app = Fastify({ forceCloseConnections: true });
  app.addHook('onRequest', async (_request, reply) => void reply.headers(HOST_HEADERS));
  const context = (request: any, response: ServerResponse) => host.context(request.raw, response);
  app.all('/:shop/graphql', fastifyRoute(host.cache, await startApollo(host), { context }));
  defer(() => app.close());
  return app.listen({ host: '127.0.0.1', port: 0 });
};

const pluginAlone: Mount = async ({ cache, schema, context, plugins = [] }) => {
  const apollo = new ApolloServer({ schema, ...quiet, plugins: [cache.plugin, ...plugins] });
  const { url } = await startStandaloneServer(apollo, {
    listen: { host: '127.0.0.1', port: 0 },
    async context({ req, res }) {
      for (const [name, value] of Object.entries(HOST_HEADERS)) res.setHeader(name, value);
      return context(req, res);
    },
  });
  defer(() => apollo.stop());
  return new URL(url).origin;
};

export const INTEGRATIONS: Record<string, Mount> = {
  'node:http': onNodeHttp,
  Express: onExpress(),
  'Express with a body parser': onExpress(express.json()),
  Fastify: onFastify,
  'the plugin alone': pluginAlone,
};
