import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import lockfile from 'proper-lockfile';

/** A killed process leaves its lock behind. The next one waits this long, then takes it. */
const STALE_LOCK_MS = 6000;
const RETRY_MS = 500;

const hasCode = (error: unknown, code: string) =>
  error instanceof Error && 'code' in error && error.code === code;

function isAnotherLiveProcess(pid: number): boolean {
  try {
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, 'ESRCH');
  }
}

/**
 * Keeps other processes out of a folder, and returns the function that lets them in again.
 * The lock's heartbeat works across containers; the pid covers a holder that is busy or suspended.
 */
export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  const pidFile = join(folder, 'pid');
  const inUse = `Another process is using the demo in ${folder}. Stop it first, or set DEMO_DIR to another folder.`;
  const holder = existsSync(pidFile) ? Number(readFileSync(pidFile, 'utf8')) : 0;
  if (isAnotherLiveProcess(holder)) {
    throw new Error(`${inUse}\nIf process ${holder} is not Frescor, delete ${pidFile}.`);
  }

  const unlock = await lockfile
    .lock(folder, {
      lockfilePath: join(folder, 'lock'),
      stale: STALE_LOCK_MS,
      update: 1000,
      retries: { retries: STALE_LOCK_MS / RETRY_MS + 3, factor: 1, minTimeout: RETRY_MS },
    })
    .catch((cause: unknown) => {
      throw hasCode(cause, 'ELOCKED') ? new Error(inUse, { cause }) : cause;
    });
  writeFileSync(pidFile, String(process.pid));
  return () => {
    rmSync(pidFile, { force: true });
    return unlock();
  };
}
