import { deleteExpiredTokens } from './accounts/queries.js';
import type { App } from './app.js';
import { deleteOldViewBatches } from './catalog/queries.js';
import { deleteExpiredSessions } from './sessions/queries.js';

const INTERVAL_MS = 10 * 60_000;

/** Deletes rows that no read returns any more. Returns the function that stops it. */
export function startHousekeeping({ database, logger }: App): () => void {
  const timer = setInterval(() => {
    for (const chore of [deleteExpiredTokens, deleteExpiredSessions, deleteOldViewBatches]) {
      chore(database.prisma).catch((err: unknown) => logger.warn({ err }, 'Housekeeping failed'));
    }
  }, INTERVAL_MS);
  return () => clearInterval(timer);
}
