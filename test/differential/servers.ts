import { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { ApolloServer, HeaderMap, type ApolloServerPlugin } from '@apollo/server';
import { defaultFieldResolver } from 'graphql';
import { createCache } from '../../src/index.js';
import { App } from './app.js';
import type { Design } from './schema.js';

export interface Request {
  body: { query: string; operationName: string | undefined; variables: object };
  method: 'GET' | 'POST';
  context: { user: string | undefined; locale: string; device: string };
}

export interface Answer {
  status: number;
  text: string;
  /** The `X-Cache` header. */
  outcome: string | undefined;
}

export interface Server {
  name: string;
  app: App;
  ask(request: Request): Promise<Answer>;
  stop(): Promise<void>;
}

export interface Setup {
  design: Design;
  /** Whether a plugin listens to each field, which has Apollo wrap every resolver in place. */
  tracesFields: boolean;
  /** Whether Apollo is given a `fieldResolver` and a `rootValue`. */
  hasDefaults: boolean;
  defaultMaxAge: number | undefined;
  redis: { url: string; prefix: string } | undefined;
}

const COMMON = {
  includeStacktraceInErrorResponses: false,
  introspection: true,
  stopOnTerminationSignals: false,
};

const DEFAULTS = {
  rootValue: { id: 'root' },
  fieldResolver(...given: Parameters<typeof defaultFieldResolver>) {
    const value = defaultFieldResolver(...given);
    return given[3].fieldName === 'id' ? `#${value}` : value;
  },
};

const fieldTracer: ApolloServerPlugin<any> = {
  requestDidStart: async () => ({ executionDidStart: async () => ({ willResolveField() {} }) }),
};

const pluginsOf = ({ tracesFields }: Setup) => (tracesFields ? [fieldTracer] : []);

export const defaultsOf = ({ hasDefaults }: Setup) => (hasDefaults ? DEFAULTS : {});

function cacheOf({ redis, defaultMaxAge }: Setup) {
  const logger = { info() {}, warn() {} };
  return createCache<any>({
    caller: ['user'],
    vary: ['locale'],
    defaultMaxAge,
    logger,
    redis: redis?.url,
    prefix: redis?.prefix,
  });
}

export function startPlain(setup: Setup): Promise<Server> {
  return startApollo('plain Apollo', new App(setup.design), setup, []);
}

export function startWithPlugin(setup: Setup): Promise<Server> {
  const cache = cacheOf(setup);
  return startApollo('the plugin', new App(setup.design, cache), setup, [cache.plugin]);
}

async function startApollo(name: string, app: App, setup: Setup, own: ApolloServerPlugin<any>[]) {
  const apollo = new ApolloServer<any>({
    ...COMMON,
    ...defaultsOf(setup),
    schema: app.schema,
    plugins: [...own, ...pluginsOf(setup)],
  });
  await apollo.start();
  async function ask({ body, method, context }: Request): Promise<Answer> {
    const reply: any = await apollo.executeHTTPGraphQLRequest({
      httpGraphQLRequest: {
        method,
        headers: new HeaderMap([['content-type', 'application/json']]),
        search: method === 'GET' ? searchOf(body) : '',
        body: method === 'GET' ? undefined : JSON.parse(JSON.stringify(body)),
      },
      context: async () => ({ ...context }),
    });
    const outcome = reply.headers.get('x-cache');
    return { status: reply.status ?? 200, text: reply.body.string, outcome };
  }
  return { name, app, ask, stop: () => apollo.stop() };
}

export async function startWithHandler(setup: Setup): Promise<Server> {
  const cache = cacheOf(setup);
  const app = new App(setup.design, cache);
  const options = cache.apolloOptions(app.schema, pluginsOf(setup));
  const apollo = new ApolloServer<any>({ ...COMMON, ...defaultsOf(setup), ...options });
  await apollo.start();
  const handle = cache.handler(apollo, {
    context: ({ headers }) => ({ user: undefined, ...JSON.parse(headers['x-context'] as string) }),
  });
  const ask = (request: Request) => inject(handle, request);
  return { name: 'the handler', app, ask, stop: () => apollo.stop() };
}

/** Calls a listener with Node's own request and response, joined to no network. */
function inject(
  listener: (request: IncomingMessage, response: ServerResponse) => void,
  { body, method, context }: Request,
): Promise<Answer> {
  const written: Buffer[] = [];
  const socket = new Duplex({
    read() {},
    write: (chunk, _, done) => (written.push(chunk), done()),
  }) as Socket;
  const payload = Buffer.from(method === 'GET' ? '' : JSON.stringify(body));
  const headers = {
    'content-type': 'application/json',
    'content-length': String(payload.length),
    'x-context': JSON.stringify(context),
  };
  // HTTP/1.0 has no chunks, so all that follows the head is the body.
  const version = { httpVersionMajor: 1, httpVersionMinor: 0 };
  const request = Object.assign(new IncomingMessage(socket), version, {
    method,
    url: method === 'GET' ? `/${searchOf(body)}` : '/',
    headers,
    complete: true,
  });
  request.push(payload);
  request.push(null);
  const response = new ServerResponse(request);
  response.assignSocket(socket);
  return new Promise((resolve) => {
    response.on('finish', () => {
      const raw = Buffer.concat(written).toString();
      const end = raw.indexOf('\r\n\r\n');
      const outcome = /^x-cache: (\w+)/im.exec(raw.slice(0, end))?.[1];
      resolve({ status: response.statusCode, text: raw.slice(end + 4), outcome });
    });
    listener(request, response);
  });
}

function searchOf({ query, operationName, variables }: Request['body']): string {
  const parameters = {
    query,
    variables: JSON.stringify(variables),
    ...(operationName && { operationName }),
  };
  return `?${new URLSearchParams(parameters)}`;
}
