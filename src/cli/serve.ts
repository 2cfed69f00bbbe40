import { setFlagsFromString } from 'node:v8';
import { createApp } from '../app/app.js';
import { cdnOptions } from '../app/cdn.js';
import { openDatabase } from '../app/database/open.js';
import { startPrivateRedis } from '../app/demo/redis.js';
import type { Env } from '../app/env.js';
import { startHousekeeping } from '../app/housekeeping.js';
import { listen, type Listening } from '../app/http/server.js';
import { readOperatorSettings } from '../app/operator.js';
import { DEFAULT_SIZES, DEMO_ACCOUNT } from '../app/seed/defaults.js';
import { seed } from '../app/seed/seed.js';
import { readSettings } from '../app/settings.js';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const STOP_LIMIT_MS = 20_000;

/** Later signals are absorbed: under `npm start`, one Ctrl-C arrives twice. */
function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) process.on(signal, () => resolve());
  });
}

function printWelcome({ origin, hasLivePage }: Listening, demo: boolean, redisLine?: string): void {
  const { handle, password } = DEMO_ACCOUNT;
  const lines = [`Frescor is serving ${origin}/graphql`, `GraphiQL: ${origin}/`];
  if (hasLivePage) lines.push(`The cache, live: ${origin}/cache`);
  if (demo) {
    lines.push(
      `To see a feed, run GraphiQL's second tab: it signs in as ${handle}, password ${password}`,
    );
  }
  if (redisLine) lines.push(redisLine);
  console.log(lines.join('\n'));
}

function tuneHeap(): void {
  // By default V8 lets garbage grow to three times the live heap, and a full cache is a large heap.
  setFlagsFromString('--heap-growing-percent=50');
  // From the slow requests of a cold start, V8 would conclude that every request's data is long-lived.
  setFlagsFromString('--no-allocation-site-pretenuring');
}

/** Serves until a signal comes, then stops its parts in the reverse order of their start. */
export async function serve(env: Env): Promise<void> {
  tuneHeap();
  // Every setting is checked before anything is started.
  const settings = readSettings(env);
  readOperatorSettings(env);
  cdnOptions(env);
  const demo = !settings.DATABASE_URL;
  const stops: (() => unknown)[] = [];
  try {
    if (demo)
      console.log(`No DATABASE_URL: running the demo, with its data in ${settings.DEMO_DIR}`);
    const database = await openDatabase(settings);
    stops.push(() => database.close());
    if (demo) await seed(database, DEFAULT_SIZES);

    let redisUrl = settings.REDIS_URL;
    let redisLine = redisUrl ? undefined : 'No Redis: caching in memory only.';
    const redis = demo && !redisUrl ? await startPrivateRedis(settings.DEMO_DIR) : undefined;
    if (redis) {
      stops.push(() => redis.stop());
      redisUrl = redis.url;
      redisLine = `The demo's own Redis: redis-cli -u "$(cat '${redis.urlFile}')"`;
    }

    const app = createApp({ ...env, REDIS_URL: redisUrl }, database);
    await app.apollo.start();
    stops.push(() => app.apollo.stop(), app.flush, startHousekeeping(app));

    const stopped = stopSignal();
    const server = await listen(app, env);
    stops.push(() => server.drain());
    printWelcome(server, demo, redisLine);
    await stopped;
  } finally {
    setTimeout(() => {
      console.error(`Gave up stopping cleanly after ${STOP_LIMIT_MS / 1000} s.`);
      process.exit(1);
    }, STOP_LIMIT_MS).unref();
    for (const stop of stops.reverse()) await stop();
  }
}
