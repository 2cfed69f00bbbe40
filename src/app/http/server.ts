import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { App } from '../app.js';
import type { Env } from '../env.js';
import { createOperator } from '../operator.js';
import { createRouter } from './router.js';

/** Longer than load balancers keep an idle connection, so that they are the ones to close it. */
const KEEP_ALIVE_MS = 65_000;
/** Answers say `Connection: close` for this long first, so that no busy client is cut off. */
const NOTICE_MS = 200;
const DRAIN_LIMIT_MS = 8000;

async function closeWhenIdle(server: Server): Promise<void> {
  const sweep = setInterval(() => server.closeIdleConnections(), 50);
  const limit = setTimeout(() => server.closeAllConnections(), DRAIN_LIMIT_MS);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(sweep);
  clearTimeout(limit);
}

export interface Listening {
  origin: string;
  hasLivePage: boolean;
  /** Returns once the requests in flight are answered. */
  drain(): Promise<void>;
}

/** Serves a started app. */
export async function listen(app: App, env: Env): Promise<Listening> {
  const { HOST: host, PORT: port, DATABASE_URL } = app.settings;
  const demo = !DATABASE_URL;
  const operator = createOperator(app, env);
  let draining = false;
  const router = createRouter(app, { operator, demo, isDraining: () => draining });
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, router);

  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (cause) {
    const reason = cause instanceof Error ? cause.message : String(cause);
    throw new Error(`Cannot listen on HOST ${host}, PORT ${port} (${reason}).`, { cause });
  }

  const boundPort = (server.address() as AddressInfo).port;
  return {
    origin: `http://${isIPv6(host) ? `[${host}]` : host}:${boundPort}`,
    hasLivePage: operator !== undefined,
    async drain() {
      draining = true;
      await sleep(NOTICE_MS);
      await closeWhenIdle(server);
    },
  };
}
