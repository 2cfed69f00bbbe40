import { spawn, type SpawnOptions } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import getPort from 'get-port';
import { onExit } from 'signal-exit';

export const projectRoot = fileURLToPath(new URL('..', import.meta.url));
export const isRoot = process.getuid?.() === 0;

const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 20_000;
const KEPT_OUTPUT_CHARS = 16_000_000;

export interface LaunchOptions extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'> {
  /** Pins the process, and all that it starts, to this core (Linux only). */
  cpu?: number;
  /** The signal that ends it at once, with its own children. */
  killSignal?: NodeJS.Signals;
  /** Written to its standard input, which is then closed. */
  input?: string;
  onOutput?: (text: string) => void;
}

export interface Outcome {
  /** Null when a signal ended the process. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export type Child = ReturnType<typeof launch>;

/** Starts a process that ends, at the latest, when this one does. */
export function launch(command: string, args: string[], options: LaunchOptions = {}) {
  const { cpu, killSignal = 'SIGKILL', input, onOutput, ...spawnOptions } = options;
  const child =
    cpu === undefined
      ? spawn(command, args, spawnOptions)
      : spawn('taskset', ['-c', String(cpu), command, ...args], spawnOptions);
  const output = { stdout: '', stderr: '', both: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text: string) => {
      onOutput?.(text);
      if (output.both.length > KEPT_OUTPUT_CHARS) return;
      output[stream] += text;
      output.both += text;
    });
  }
  // A process may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);

  function end(signal: NodeJS.Signals) {
    child.kill(signal);
    // A paused process handles no signal until it runs again.
    child.kill('SIGCONT');
  }
  const forget = onExit(() => end(killSignal));
  let running = true;
  const exited = new Promise<Outcome>((resolve) => {
    child.on('error', (error) => {
      output.stderr += error.message;
      output.both += error.message;
    });
    child.on('close', (code) => {
      running = false;
      forget();
      resolve({ code, stdout: output.stdout, stderr: output.stderr });
    });
  });

  function kill() {
    end(killSignal);
    return exited;
  }

  return {
    pid: child.pid,
    exited,
    kill,
    logs: () => output.both,
    pause: () => void child.kill('SIGSTOP'),
    resume: () => void child.kill('SIGCONT'),

    /** Asks the process to end, and kills it if it does not. */
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      end(signal);
      const timer = setTimeout(() => end(killSignal), STOP_TIMEOUT_MS);
      return exited.finally(() => clearTimeout(timer));
    },

    /** Waits for `isReady` to hold; a rejection counts as "not yet". */
    async until(isReady: () => boolean | Promise<boolean>) {
      const deadline = Date.now() + START_TIMEOUT_MS;
      while (running && Date.now() < deadline) {
        if (await Promise.resolve(isReady()).catch(() => false)) return;
        await sleep(25);
      }
      const fault = running ? 'was not ready in time' : 'exited before it was ready';
      await kill();
      throw new Error(`${[command, ...args].join(' ')} ${fault}:\n${output.both}`);
    },
  };
}

/**
 * For a script's top level. Under npm, Ctrl-C arrives twice; with no handler left standing, the
 * second signal would end the process halfway through its clean-up.
 */
export function exitOnSignals() {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
}

/** Runs a command to its end and returns what it printed; throws if it fails. */
export async function run(command: string, args: string[], options?: LaunchOptions) {
  const { code, stdout, stderr } = await launch(command, args, options).exited;
  if (code !== 0) throw new Error(`${[command, ...args].join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

/**
 * A port below the range that outgoing connections draw from, so that it is still free when its
 * server restarts. Redis Cluster's bus, 10,000 higher, stays below that range too. `fetch` and
 * browsers refuse to connect to 10,080.
 */
export function freePort() {
  const candidates = Array.from({ length: 50 }, () => randomInt(10_081, 20_000));
  return getPort({ host: '127.0.0.1', port: candidates });
}

/** A folder that is removed, at the latest, when this process ends. */
export function temporaryFolder(name: string, parent = tmpdir()) {
  const path = mkdtempSync(join(parent, `frescor-${name}-`));
  const erase = () => rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  const forget = onExit(erase, { alwaysLast: true });
  return {
    path,
    remove() {
      forget();
      erase();
    },
  };
}
