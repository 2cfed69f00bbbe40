import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isReady, startReplica, type Env } from '../../tools/frescor.js';
import { freePort, launch, projectRoot } from '../../tools/processes.js';
import { startRedis } from '../../tools/redis.js';
import { SERVER_CORE } from './cores.js';

export const SUBJECTS = {
  frescor: 'Frescor',
  apollo: 'Apollo, uncached',
  'apollo-redis': 'Apollo response cache, Redis',
  'yoga-memory': 'Yoga, memory',
  'yoga-redis': 'Yoga, Redis',
  'mercurius-memory': 'Mercurius, memory',
  'mercurius-redis': 'Mercurius, Redis',
  ceiling: 'Ceiling',
};

export type SubjectName = keyof typeof SUBJECTS;
export type Subject = Awaited<ReturnType<typeof startSubject>>;

export const SUBJECT_NAMES = Object.keys(SUBJECTS) as SubjectName[];
export const PEERS = SUBJECT_NAMES.filter((name) => name !== 'frescor' && name !== 'ceiling');

const CLOCK_TICKS_PER_SECOND = 100;

export interface SubjectOptions {
  env?: Env;
  nodeArgs?: string[];
}

/** Frescor as it ships, but for the rate limits, which are there to refuse a load like this one. */
export function startFrescor(env: Env, nodeArgs?: string[]) {
  const settings = { NODE_ENV: 'production', RATE_LIMIT_ENABLED: 'false', ...env };
  return startReplica(settings, { cpu: SERVER_CORE, nodeArgs });
}

async function startPeer(name: SubjectName, settings: Env) {
  const port = await freePort();
  const [server, store = 'none'] = name.split('-');
  const env = { PATH: process.env.PATH, NODE_ENV: 'production', PORT: String(port), ...settings };
  const script = join(projectRoot, `load/peers/${server}.js`);
  const child = launch(process.execPath, [script, store], { env, cpu: SERVER_CORE });
  await child.until(() => isReady(`http://127.0.0.1:${port}`));
  return { ...child, port };
}

/** Starts a server on the measured core, with an empty Redis of its own. */
export async function startSubject(
  name: SubjectName,
  databaseUrl: string,
  options: SubjectOptions = {},
) {
  const redis = await startRedis();
  const env = { DATABASE_URL: databaseUrl, REDIS_URL: redis.url, ...options.env };
  const server =
    name === 'frescor' ? await startFrescor(env, options.nodeArgs) : await startPeer(name, env);
  return {
    name,
    env,
    redis,
    databaseUrl,
    port: server.port,
    pid: server.pid,
    logs: server.logs,
    cpuSeconds() {
      const fields = readFileSync(`/proc/${server.pid}/stat`, 'utf8').split(') ')[1]?.split(' ');
      const [user, system] = fields?.slice(11, 13) ?? [];
      return (Number(user) + Number(system)) / CLOCK_TICKS_PER_SECOND;
    },
    async stop() {
      await server.kill();
      await redis.stop();
    },
  };
}
