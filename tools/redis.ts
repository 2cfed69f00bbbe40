import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { findProgram } from './binaries.js';
import { freePort, launch, temporaryFolder, type Child } from './processes.js';

export interface RedisOptions {
  /** Further arguments for redis-server, such as `['--cluster-enabled', 'yes']`. */
  args?: string[];
  /** The text of a configuration file, which Sentinel needs. */
  config?: string;
  /** Asked of every client, and given to a master. `url` does not hold it. */
  password?: string;
  /** The server's path, in place of the one on the PATH. */
  program?: string;
  port?: number;
  cpu?: number;
}

export type RedisServer = Awaited<ReturnType<typeof startRedis>>;

/** Starts an empty, private Redis on loopback. It saves to disk only when told to. */
export async function startRedis(options: RedisOptions = {}) {
  const { args = [], config = '', password, cpu } = options;
  const program = options.program ?? (await findProgram('redis'));
  const folder = temporaryFolder('redis');
  const port = options.port ?? (await freePort());
  const url = `redis://127.0.0.1:${port}`;
  const file = join(folder.path, 'redis.conf');
  const login = password ? `requirepass "${password}"\nmasterauth "${password}"` : '';
  writeFileSync(file, `bind 127.0.0.1\nport ${port}\nsave ""\n${login}\n${config}\n`);

  let server: Child;
  async function start() {
    server = launch(program, [file, ...args], { cwd: folder.path, cpu });
    await server.until(() => /Ready to accept connections|Sentinel ID is/.test(server.logs()));
  }
  await start();

  return {
    url,
    port,
    program,
    dir: folder.path,
    logs: () => server.logs(),
    /** Sends one command on a connection of its own. */
    async command(name: string, ...values: (string | number)[]) {
      const client = new Redis(url, { password, retryStrategy: null, enableReadyCheck: false });
      // The command's own rejection reports a lost connection.
      client.on('error', () => {});
      return client.call(name, ...values).finally(() => client.disconnect());
    },
    /** Leaves every connection open and unanswered. */
    freeze: () => server.pause(),
    resume: () => server.resume(),
    kill: () => server.kill(),
    /** Kills the server and starts it on the same port, with whatever it last saved. */
    async restart() {
      await server.kill();
      await start();
    },
    async stop() {
      await server.kill();
      folder.remove();
    },
  };
}
