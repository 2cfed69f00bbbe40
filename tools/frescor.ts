import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { freePort, launch, projectRoot, temporaryFolder, type LaunchOptions } from './processes.js';

export type Env = Record<string, string | undefined>;

export interface FrescorOptions extends Pick<LaunchOptions, 'cpu' | 'input' | 'onOutput'> {
  env?: Env;
  /** By default an empty folder, so that no `.env` file is read. */
  cwd?: string;
  nodeArgs?: string[];
  /** Another built checkout, to run in place of this one. */
  checkout?: string;
}

export type Replica = Awaited<ReturnType<typeof startReplica>>;

const entryPoint =
  process.env.FRESCOR_FROM_SOURCE === '1'
    ? [
        `--import=${pathToFileURL(join(projectRoot, 'node_modules/tsx/dist/loader.mjs')).href}`,
        join(projectRoot, 'src/main.ts'),
      ]
    : [join(projectRoot, 'dist/main.js')];

/** Starts the `frescor` command. It inherits no setting, so it cannot reach your own database. */
export function launchCli(
  args: string[],
  { env, nodeArgs = [], checkout, ...options }: FrescorOptions = {},
) {
  const main = checkout ? [join(checkout, 'dist/main.js')] : entryPoint;
  const { PATH, HOME, TMPDIR } = process.env;
  const folder = temporaryFolder('cwd');
  const child = launch(process.execPath, [...nodeArgs, ...main, ...args], {
    ...options,
    cwd: options.cwd ?? folder.path,
    env: { PATH, HOME, TMPDIR, ...env },
    // The demo has a Redis of its own to stop, which SIGKILL would orphan.
    killSignal: env?.DATABASE_URL ? 'SIGKILL' : 'SIGTERM',
  });
  void child.exited.then(() => folder.remove());
  return child;
}

/** Runs the `frescor` command to its end, whether or not it succeeds. */
export function runCli(args: string[], options?: FrescorOptions) {
  return launchCli(args, options).exited;
}

/** Runs `frescor seed`, and throws if it fails. */
export async function seed(databaseUrl: string, args: string[] = [], options?: FrescorOptions) {
  const env = { DATABASE_URL: databaseUrl, ...options?.env };
  const { code, stdout, stderr } = await runCli(['seed', ...args], { ...options, env });
  if (code !== 0) throw new Error(`frescor seed failed:\n${stdout}${stderr}`);
}

/** Whether a server answers its readiness check. */
export async function isReady(origin: string) {
  const response = await fetch(`${origin}/readyz`, { signal: AbortSignal.timeout(2000) });
  await response.arrayBuffer();
  return response.ok;
}

/** Starts `frescor serve` in a process of its own, and waits until it is ready. */
export async function startReplica(env: Env, options: Omit<FrescorOptions, 'env'> = {}) {
  const port = Number(env.PORT ?? (await freePort()));
  const origin = `http://127.0.0.1:${port}`;
  const child = launchCli(['serve'], { ...options, env: { ...env, PORT: String(port) } });
  await child.until(() => isReady(origin));
  return { ...child, port, origin, url: `${origin}/graphql` };
}
