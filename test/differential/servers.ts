import { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { ApolloServer, HeaderMap, type ApolloServerPlugin } from '@apollo/server';
import { createCache } from '../../src/index.js';
import { App } from './app.js';
import type { Design } from './schema.js';

export interface Request {
  body: { query: string; operationName: string | undefined; variables: object };
  user: string | undefined;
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
  redis: { url: string; prefix: string } | undefined;
}

const COMMON = {
  includeStacktraceInErrorResponses: false,
  introspection: true,
  stopOnTerminationSignals: false,
};

const fieldTracer: ApolloServerPlugin<any> = {
  requestDidStart: async () => ({ executionDidStart: async () => ({ willResolveField() {} }) }),
};

const pluginsOf = ({ tracesFields }: Setup) => (tracesFields ? [fieldTracer] : []);

function cacheOf({ redis }: Setup) {
  const logger = { info() {}, warn() {} };
  return createCache<any>({ caller: ['user'], logger, redis: redis?.url, prefix: redis?.prefix });
}

export function startPlain(setup: Setup): Promise<Server> {
  return startApollo('plain Apollo', new App(setup.design), pluginsOf(setup));
}

export function startWithPlugin(setup: Setup): Promise<Server> {
  const cache = cacheOf(setup);
  return startApollo('the plugin', new App(setup.design, cache), [
    cache.plugin,
    ...pluginsOf(setup),
  ]);
}

async function startApollo(name: string, app: App, plugins: ApolloServerPlugin<any>[]) {
  const apollo = new ApolloServer<any>({ ...COMMON, schema: app.schema, plugins });
  await apollo.start();
  async function ask({ body, user }: Request): Promise<Answer> {
    const reply: any = await apollo.executeHTTPGraphQLRequest({
      httpGraphQLRequest: {
        method: 'POST',
        headers: new HeaderMap([['content-type', 'application/json']]),
        search: '',
        body: JSON.parse(JSON.stringify(body)),
      },
      context: async () => ({ user }),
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
  const apollo = new ApolloServer<any>({ ...COMMON, ...options });
  await apollo.start();
  const handle = cache.handler(apollo, { context: ({ headers }) => ({ user: headers['x-user'] }) });
  const ask = (request: Request) => inject(handle, request);
  return { name: 'the handler', app, ask, stop: () => apollo.stop() };
}

/** Calls a listener with Node's own request and response, joined to no network. */
function inject(
  listener: (request: IncomingMessage, response: ServerResponse) => void,
  { body, user }: Request,
): Promise<Answer> {
  const written: Buffer[] = [];
  const socket = new Duplex({
    read() {},
    write: (chunk, _, done) => (written.push(chunk), done()),
  }) as Socket;
  const payload = Buffer.from(JSON.stringify(body));
  const headers = {
    'content-type': 'application/json',
    'content-length': String(payload.length),
    ...(user && { 'x-user': user }),
  };
  // HTTP/1.0 has no chunks, so all that follows the head is the body.
  const version = { httpVersionMajor: 1, httpVersionMinor: 0 };
  const request = Object.assign(new IncomingMessage(socket), version, {
    method: 'POST',
    url: '/',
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
