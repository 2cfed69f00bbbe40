import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import getPort from 'get-port';
import which from 'which';

/** Stops Redis when the pipe from this process closes, which happens even after `kill -9`. */
const WATCHDOG = 'exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$0" "$1"';

export interface PrivateRedis {
  url: string;
  /** A file that holds the URL, to keep its password off the screen. */
  urlFile: string;
  stop(): Promise<void>;
}

/** Starts a Redis for the demo alone, on loopback and unsaved. Undefined if none is installed. */
export async function startPrivateRedis(folder: string): Promise<PrivateRedis | undefined> {
  const program =
    (await which('redis-server', { nothrow: true })) ??
    (await which('valkey-server', { nothrow: true }));
  if (!program) return undefined;

  const port = await getPort({ host: '127.0.0.1' });
  const password = randomBytes(16).toString('hex');
  const url = `redis://default:${password}@127.0.0.1:${port}`;
  const urlFile = join(folder, 'redis-url');
  const config = ['bind 127.0.0.1', `port ${port}`, `requirepass ${password}`, 'save ""'];
  writeFileSync(join(folder, 'redis.conf'), config.join('\n'), { mode: 0o600 });
  writeFileSync(urlFile, url, { mode: 0o600 });

  // Detached, so that Ctrl-C reaches only the server, which stops Redis once it has drained.
  const child = spawn('/bin/sh', ['-c', WATCHDOG, program, './redis.conf'], {
    cwd: folder,
    detached: true,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');

  async function stop() {
    child.stdin.end();
    await exited;
    rmSync(urlFile, { force: true });
  }

  let lastLine = '';
  for await (lastLine of createInterface(child.stdout)) {
    if (/ready to accept connections/i.test(lastLine)) {
      setImmediate(() => child.stdout.resume());
      return { url, urlFile, stop };
    }
  }
  await stop();
  throw new Error(`${program} did not start: ${lastLine}`);
}
