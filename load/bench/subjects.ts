// The servers that are measured, and how each is started.
import { join } from 'node:path';
import { isReady, startReplica, type Env, type FrescorOptions } from '../../tools/frescor.js';
import { freePort, launch, projectRoot } from '../../tools/processes.js';
import { startProxy } from '../../tools/proxy.js';
import { startRedis } from '../../tools/redis.js';
import { SERVER_CORE } from './cores.js';
import { cpuSeconds } from './counters.js';

interface Kind {
  title: string;
  /** A script under load/, and its arguments. With none, it is `frescor serve`. */
  command?: string;
}

const kind = (title: string, command?: string): Kind => ({ title, command });

export const SUBJECTS = {
  frescor: kind('Frescor'),
  baseline: kind('Frescor, the baseline checkout'),
  apollo: kind('Apollo, uncached', 'peers/apollo.js none'),
  'apollo-memory': kind('Apollo response cache, memory', 'peers/apollo.js memory'),
  'apollo-redis': kind('Apollo response cache, Redis', 'peers/apollo.js redis'),
  'yoga-memory': kind('Yoga response cache, memory', 'peers/yoga.js'),
  'mercurius-memory': kind('Mercurius, memory', 'peers/mercurius.js memory'),
  'mercurius-redis': kind('Mercurius, Redis', 'peers/mercurius.js redis'),
  ceiling: kind('Ceiling', 'peers/ceiling.js'),

  library: kind('Frescor as a library', 'bench/servers/demo.js handler'),
  'handler-http': kind('Frescor handler, node:http', 'bench/servers/demo.js handler http'),
  'plugin-http': kind('Frescor plugin, node:http', 'bench/servers/demo.js plugin http'),
  'apollo-http': kind('Apollo response cache, node:http', 'peers/apollo.js memory http'),
  'handler-express': kind('Frescor handler, Express', 'bench/servers/demo.js handler express'),
  'plugin-express': kind('Frescor plugin, Express', 'bench/servers/demo.js plugin express'),
  'apollo-express': kind('Apollo response cache, Express', 'peers/apollo.js memory express'),
  'plugin-yoga': kind('Frescor plugin, Yoga', 'bench/servers/demo.js yoga'),

  blog: kind('Uncached', '--import=tsx peers/blog-apollo.js none'),
  'blog-ceiling': kind('Ceiling: results replayed', '--import=tsx peers/blog-apollo.js replay'),
  'blog-tables': kind('prisma-extension-redis', '--import=tsx peers/blog-apollo.js tables'),
  'blog-mercurius': kind('Mercurius, invalidated by hand', '--import=tsx peers/blog-mercurius.js'),
  'blog-pool': kind('Frescor, the three lines', '--import=tsx bench/servers/blog.js pool'),
  'blog-responses': kind(
    'Frescor, `defaultMaxAge` and the handler',
    '--import=tsx bench/servers/blog.js responses',
  ),
};

export type SubjectName = keyof typeof SUBJECTS;
export type Subject = Awaited<ReturnType<typeof startSubject>>;

export const SUBJECT_NAMES = Object.keys(SUBJECTS) as SubjectName[];

export const isFrescor = (name: SubjectName) => !SUBJECTS[name].command?.includes('peers/');

export interface SubjectOptions extends Pick<FrescorOptions, 'env' | 'nodeArgs' | 'checkout'> {
  replicas?: number;
  /** What a network adds to each round trip to Redis. */
  redisDelayMs?: number;
}

/** Frescor as it ships, but for the rate limits, which are there to refuse a load like this one. */
export function startFrescor(env: Env, { nodeArgs, checkout }: SubjectOptions = {}) {
  const settings = { NODE_ENV: 'production', RATE_LIMIT_ENABLED: 'false', ...env };
  return startReplica(settings, { cpu: SERVER_CORE, nodeArgs, checkout });
}

async function startScript(command: string, settings: Env, { nodeArgs = [] }: SubjectOptions) {
  const port = await freePort();
  const env = { PATH: process.env.PATH, NODE_ENV: 'production', PORT: String(port), ...settings };
  const options = { env, cwd: join(projectRoot, 'load'), cpu: SERVER_CORE };
  const child = launch(process.execPath, [...nodeArgs, ...command.split(' ')], options);
  await child.until(() => isReady(`http://127.0.0.1:${port}`));
  return { ...child, port };
}

/** Starts a server's replicas on the measured core, with an empty Redis of their own. */
export async function startSubject(
  name: SubjectName,
  databaseUrl: string,
  options: SubjectOptions = {},
) {
  const stops: (() => Promise<unknown>)[] = [];
  async function stop() {
    for (const stopPart of stops.splice(0).reverse()) await stopPart();
  }

  const redis = await startRedis();
  stops.push(() => redis.stop());
  const env = { DATABASE_URL: databaseUrl, REDIS_URL: redis.url, ...options.env };
  if (options.redisDelayMs) {
    const proxy = await startProxy(redis.url);
    stops.push(() => proxy.stop());
    proxy.delay(options.redisDelayMs);
    env.REDIS_URL = proxy.url;
  }
  async function startOne() {
    const { command } = SUBJECTS[name];
    const starting = command ? startScript(command, env, options) : startFrescor(env, options);
    const server = await starting.catch(async (error: unknown) => {
      await stop();
      throw error;
    });
    stops.push(server.kill);
    return server;
  }
  const first = await startOne();
  const servers = [first];
  while (servers.length < (options.replicas ?? 1)) servers.push(await startOne());

  return {
    name,
    env,
    redis,
    databaseUrl,
    port: first.port,
    pid: first.pid,
    pids: servers.map(({ pid }) => pid),
    ports: servers.map(({ port }) => port),
    logs: () => servers.map((server) => server.logs()).join(''),
    cpuSeconds: () => servers.reduce((sum, { pid }) => sum + cpuSeconds(pid), 0),
    stop,
  };
}
