import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { OperatorListener } from '../../index.js';
import type { App } from '../app.js';
import { contextOf } from '../context.js';
import { DEMO_ACCOUNT } from '../seed/defaults.js';
import { LOCALHOST, withCors } from './cors.js';
import { graphiqlRoutes } from './graphiql.js';

const READINESS_TIMEOUT_MS = 2000;

interface RouterOptions {
  operator: OperatorListener | undefined;
  demo: boolean;
  isDraining: () => boolean;
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, {
    'content-type': 'application/json',
    'cache-control': 'private, no-store',
  });
  response.end(JSON.stringify(body));
}

function pathOf({ url = '' }: IncomingMessage): string {
  const queryStart = url.indexOf('?');
  return queryStart < 0 ? url : url.slice(0, queryStart);
}

function isFromAddressBar({ method, url, headers }: IncomingMessage): boolean {
  return method === 'GET' && url === '/graphql' && !!headers.accept?.includes('text/html');
}

export function createRouter(
  app: App,
  { operator, demo, isDraining }: RouterOptions,
): RequestListener {
  const { settings, cache, database, logger } = app;
  const graphql = withCors(
    settings.CORS_ORIGINS ?? (demo ? [LOCALHOST] : []),
    cache.handler(app.apollo, { context: (request) => contextOf(request, settings.PROXY_HOPS) }),
  );

  /** Readiness ignores Redis, since a replica without it is slower but still right. */
  async function reportReadiness(response: ServerResponse) {
    const postgres = await Promise.race([
      database.controlSql('SELECT 1', []).then(
        () => 'up',
        () => 'down',
      ),
      sleep(READINESS_TIMEOUT_MS, 'down', { ref: false }),
    ]);
    const ready = postgres === 'up' && !isDraining();
    // Anyone may ask, so suspended tables are counted and not named.
    const { suspended, ...stores } = cache.status();
    const count = suspended && Object.keys(suspended).length;
    sendJson(response, ready ? 200 : 503, { ready, postgres, ...stores, suspended: count });
  }

  const routes = graphiqlRoutes(demo ? DEMO_ACCOUNT : undefined)
    .set('/healthz', async (response) => sendJson(response, 200, { alive: true }))
    .set('/readyz', reportReadiness);

  return (request, response) => {
    if (isDraining()) response.setHeader('connection', 'close');
    if (isFromAddressBar(request)) return void response.writeHead(302, { location: '/' }).end();
    const path = pathOf(request);
    if (path === '/graphql' || path === '/graphql/') return graphql(request, response);
    if (operator?.(request, response)) return;

    const route = routes.get(path);
    if (!route) return sendJson(response, 404, { error: 'Not found. The API is at /graphql.' });
    route(response).catch((err: unknown) => {
      logger.error({ err, path }, 'A request failed');
      sendJson(response, 500, { error: 'Internal server error.' });
    });
  };
}
