// The launchers in tools/, with everything they start stopped after the test or the file.
import pg from 'pg';
import { inject } from 'vitest';
import * as frescor from '../../tools/frescor.js';
import * as postgres from '../../tools/postgres.js';
import * as proxy from '../../tools/proxy.js';
import * as redis from '../../tools/redis.js';
import * as sqlProxy from '../../tools/sql-proxy.js';
import { defer } from './cleanup.js';
import { createClient } from './client.js';

export type Database = Awaited<ReturnType<typeof freshDatabase>>;
export type Replica = Awaited<ReturnType<typeof startReplica>>;

function stoppedAfterwards<Args extends unknown[], Server extends { stop(): unknown }>(
  start: (...args: Args) => Promise<Server>,
) {
  return async (...args: Args) => {
    const server = await start(...args);
    defer(() => server.stop());
    return server;
  };
}

export const startPostgres = stoppedAfterwards(postgres.startPostgres);
export const startRedis = stoppedAfterwards(redis.startRedis);
export const startProxy = stoppedAfterwards(proxy.startProxy);
export const startSqlProxy = stoppedAfterwards(sqlProxy.startSqlProxy);

/** An empty database, on the Postgres that the whole run shares unless another is given. */
export async function freshDatabase(serverUrl = inject('postgresUrl')) {
  const url = await postgres.createDatabase(serverUrl);
  const pool = new pg.Pool({ connectionString: url });
  // Tests end connections on purpose; the pool replaces them.
  pool.on('error', () => {});
  // Not awaited: a failed test may never give back a connection that it took.
  defer(() => void pool.end());
  return {
    url,
    pool,
    sql: async (text: string, values?: unknown[]): Promise<any[]> =>
      (await pool.query(text, values)).rows,
  };
}

/** A `frescor serve` process, with a client for it. */
export async function startReplica(...args: Parameters<typeof frescor.startReplica>) {
  const replica = await frescor.startReplica(...args);
  defer(() => replica.kill());
  return { ...replica, client: createClient(replica.url) };
}

export function startReplicas(count: number, env: frescor.Env) {
  return Promise.all(Array.from({ length: count }, () => startReplica(env)));
}
