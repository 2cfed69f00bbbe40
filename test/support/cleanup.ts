import { onTestFinished } from 'vitest';

const fileCleanups: (() => unknown)[] = [];

/** Runs `cleanup` after the current test or, outside a test, after the current file. */
export function defer(cleanup: () => unknown) {
  try {
    onTestFinished(async () => {
      await cleanup();
    });
  } catch {
    fileCleanups.push(cleanup);
  }
}

export async function cleanUpFile() {
  for (const cleanup of fileCleanups.splice(0).reverse()) await cleanup();
}
