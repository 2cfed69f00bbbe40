import { vi } from 'vitest';

export { launchCli, runCli, seed, type Env } from '../../tools/frescor.js';
export type { Postgres } from '../../tools/postgres.js';
export { freePort, launch, projectRoot, run, temporaryFolder } from '../../tools/processes.js';
export type { FaultProxy } from '../../tools/proxy.js';
export type { RedisServer } from '../../tools/redis.js';
export type { SqlProxy } from '../../tools/sql-proxy.js';
export { defer } from './cleanup.js';
export * from './client.js';
export * from './servers.js';

/** Retries `check` until it stops throwing, and returns its result. */
export function eventually<T>(check: () => T | Promise<T>, timeout = 15_000) {
  return vi.waitFor(check, { timeout, interval: 20 });
}
