import { randomBytes } from 'node:crypto';
import { chownSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { findProgram } from './binaries.js';
import { freePort, isRoot, launch, run, temporaryFolder, type Child } from './processes.js';

const NOBODY = 65_534;
const WITHOUT_DURABILITY = { fsync: 'off', full_page_writes: 'off' };

export interface PostgresOptions {
  /** Flush commits to disk, as a production server does. Tests do without. */
  durable?: boolean;
  settings?: Record<string, string>;
  /** Start with the data that `saveCopy` left in this folder. */
  copyOf?: string;
  cpu?: number;
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;

/** Runs one statement on a connection of its own. */
export async function query<Row extends pg.QueryResultRow>(
  url: string,
  text: string,
  values?: unknown[],
) {
  const client = new pg.Client(url);
  // The query's own rejection reports a lost connection.
  client.on('error', () => {});
  await client.connect();
  try {
    return (await client.query<Row>(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Creates a database on the server at `serverUrl`, and returns its URL. */
export async function createDatabase(
  serverUrl: string,
  { name = `db_${randomBytes(6).toString('hex')}`, template = 'template1' } = {},
) {
  const [target, source] = [name, template].map(pg.escapeIdentifier);
  await query(serverUrl, `CREATE DATABASE ${target} TEMPLATE ${source}`);
  return new URL(`/${name}`, serverUrl).href;
}

/** Starts a private Postgres on loopback. Stopping it deletes its data. */
export async function startPostgres({ durable, settings, copyOf, cpu }: PostgresOptions = {}) {
  const bin = dirname(realpathSync(await findProgram('postgres')));
  // Postgres refuses to run as root, and root's own temporary folder may be closed to others.
  const folder = temporaryFolder('postgres', isRoot ? '/tmp' : undefined);
  if (isRoot) chownSync(folder.path, NOBODY, NOBODY);
  const user = { cwd: folder.path, ...(isRoot && { uid: NOBODY, gid: NOBODY }) };
  const dataFolder = join(folder.path, 'data');
  const data = ['-D', dataFolder];
  const cluster = ['-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
  if (copyOf) await run('cp', ['-Rp', copyOf, dataFolder]);
  else await run(join(bin, 'initdb'), [...data, ...cluster], user);

  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const flags = Object.entries({
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    max_connections: 300,
    ...(!durable && WITHOUT_DURABILITY),
    ...settings,
  }).flatMap(([name, value]) => ['-c', `${name}=${value}`]);

  let server: Child;
  async function start() {
    // SIGKILL would orphan the backends; SIGQUIT takes them along.
    const options = { ...user, cpu, killSignal: 'SIGQUIT' as const };
    server = launch(join(bin, 'postgres'), [...data, ...flags], options);
    await server.until(() => query(url, 'SELECT 1').then(() => true));
  }
  await start();

  return {
    url,
    port,
    /** The folder that holds psql, pg_dump and the rest. */
    bin,
    logs: () => server.logs(),
    createDatabase: (options?: { name?: string; template?: string }) =>
      createDatabase(url, options),
    /** Ends the server as a crash would, keeping its data for `restart`. */
    kill: () => server.kill(),
    async restart() {
      await server.stop('SIGINT');
      await start();
    },
    async saveCopy(target: string) {
      await server.stop('SIGINT');
      await run('cp', ['-Rp', dataFolder, target]);
      await start();
    },
    async stop() {
      await server.kill();
      folder.remove();
    },
  };
}
