// What the stores and the operating system have counted so far.
import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import pg from 'pg';

const CLOCK_TICKS_PER_SECOND = 100;

export function cpuSeconds(pid: number | undefined) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ');
  const [user, system] = fields?.slice(11, 13) ?? [];
  return (Number(user) + Number(system)) / CLOCK_TICKS_PER_SECOND;
}

export function peakResidentMb(pid: number | undefined) {
  const kib = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return (Number(kib) * 1024) / 1e6;
}

const statistics = new Map<string, pg.Pool>();

/** Every statement that a database has run, the cache's own included. */
export async function countStatements(databaseUrl: string) {
  // Asked from another database, so that asking is not counted.
  const connectionString = new URL('/postgres', databaseUrl).href;
  let pool = statistics.get(connectionString);
  if (!pool) {
    pool = new pg.Pool({ connectionString, max: 1 }).on('error', () => {});
    statistics.set(connectionString, pool);
    await pool.query('CREATE EXTENSION IF NOT EXISTS pg_stat_statements');
  }
  const { rows } = await pool.query<{ calls: number }>(
    `SELECT coalesce(sum(calls), 0)::int AS calls
     FROM pg_stat_statements(false) JOIN pg_database ON oid = dbid WHERE datname = $1`,
    [new URL(databaseUrl).pathname.slice(1)],
  );
  return rows[0]?.calls ?? NaN;
}

/** What Redis did during `work`. Commands that a script runs are counted too. */
export async function countInRedis<Result>(url: string, work: () => Promise<Result>) {
  const client = new Redis(url);
  async function read() {
    const text = await client.info('stats');
    const stat = (name: string) => Number(new RegExp(`${name}:(\\d+)`).exec(text)?.[1]);
    return { commands: stat('total_commands_processed'), keysFound: stat('keyspace_hits') };
  }
  try {
    const before = await read();
    const result = await work();
    const after = await read();
    // The first INFO is one of the commands.
    const commands = after.commands - before.commands - 1;
    return { result, commands, keysFound: after.keysFound - before.keysFound };
  } finally {
    client.disconnect();
  }
}
