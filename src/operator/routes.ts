import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Logger } from '../common/logger.js';
import { asError } from '../engine/source.js';
import { NEVER_KEEP } from '../hosts/host.js';
import type { Access } from './access.js';
import { BadRequest, type PurgeResult } from './purge.js';
import type { Report } from './report.js';

/** Answers the request and returns true, if its path is one of the operator's. */
export type OperatorListener = (request: IncomingMessage, response: ServerResponse) => boolean;

interface Pages {
  readonly metrics: { readonly contentType: string; text(): Promise<string> };
  /** Undefined until the cache has started. */
  report(): Promise<Report | undefined>;
  purge(body: unknown): Promise<PurgeResult>;
}

interface Reply {
  readonly status?: number;
  readonly headers: Record<string, string>;
  readonly body: string | Buffer;
}

interface Route {
  readonly method: 'GET' | 'POST';
  /** It holds no data, so that a browser can load it and then ask for the token. */
  readonly open?: boolean;
  readonly answer: (request: IncomingMessage) => Promise<Reply>;
}

const HEADERS = {
  'cache-control': NEVER_KEEP,
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'x-content-type-options': 'nosniff',
};

const json = (value: unknown, status = 200, headers = {}): Reply => ({
  status,
  headers: { 'content-type': 'application/json', ...headers },
  body: JSON.stringify(value),
});

const asset = (name: string, type: string): Route => ({
  method: 'GET',
  open: true,
  answer: async () => ({
    headers: { 'content-type': `${type}; charset=utf-8` },
    body: await readFile(new URL(`../../assets/${name}`, import.meta.url)),
  }),
});

async function readJson(request: IncomingMessage & { body?: unknown }): Promise<unknown> {
  // A form on another site cannot send this type.
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new BadRequest('Expected Content-Type: application/json.', 415);
  }
  // Express or Fastify may have parsed it already.
  if (request.readableEnded) return request.body;
  try {
    const { default: readBody } = await import('raw-body');
    return JSON.parse(await readBody(request, { limit: '256kb', encoding: 'utf-8' }));
  } catch (error) {
    const { message, status } = error as Error & { status?: number };
    throw new BadRequest(`Expected a JSON body of at most 256 kB: ${message}`, status);
  }
}

function routesOf(pages: Pages): Map<string, Route> {
  const { metrics } = pages;
  const scrape = async () => ({
    headers: { 'content-type': metrics.contentType },
    body: await metrics.text(),
  });
  const report = async () => {
    const made = await pages.report();
    return made ? json(made) : json({ error: 'The cache has not started yet.' }, 503);
  };
  const redirect = async () => ({ status: 308, headers: { location: '../cache' }, body: '' });
  return new Map<string, Route>([
    ['/metrics', { method: 'GET', answer: scrape }],
    ['/cache/report', { method: 'GET', answer: report }],
    [
      '/cache/purge',
      {
        method: 'POST',
        answer: async (request) => json(await pages.purge(await readJson(request))),
      },
    ],
    ['/cache', asset('page.html', 'text/html')],
    ['/cache/', { method: 'GET', open: true, answer: redirect }],
    ['/cache/page.css', asset('page.css', 'text/css')],
    ['/cache/icon.svg', asset('icon.svg', 'image/svg+xml')],
    ...['page', 'charts', 'fields', 'statements', 'health', 'format', 'dom'].map(
      (name) => [`/cache/${name}.js`, asset(`${name}.js`, 'text/javascript')] as const,
    ),
  ]);
}

export function createListener(pages: Pages, access: Access, logger: Logger): OperatorListener {
  const routes = routesOf(pages);

  async function reply(route: Route, request: IncomingMessage): Promise<Reply> {
    if (!route.open && !access.admits(request)) {
      if (!access.needsToken) {
        return json(
          { error: 'With no token set, this answers only at localhost, to its own page.' },
          403,
        );
      }
      const error = "Expected the operator's token, as Authorization: Bearer <token>.";
      return json({ error }, 401, { 'www-authenticate': 'Bearer' });
    }
    if ((request.method === 'HEAD' ? 'GET' : request.method) !== route.method) {
      return json({ error: `Expected ${route.method}.` }, 405, { allow: route.method });
    }
    return route.answer(request);
  }

  function explain(error: unknown): Reply {
    if (error instanceof BadRequest)
      return json({ error: error.message }, error.status, { connection: 'close' });
    logger.warn(`An operator's request failed: ${asError(error).stack}`);
    return json({ error: "The request failed. The server's log says why." }, 500);
  }

  return (request, response) => {
    const route = routes.get(request.url?.split('?', 1)[0] ?? '');
    if (!route) return false;
    void reply(route, request)
      .catch(explain)
      .then(({ status = 200, headers, body }) => {
        if (!response.headersSent) response.writeHead(status, { ...HEADERS, ...headers }).end(body);
      });
    return true;
  };
}
