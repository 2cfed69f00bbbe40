import type { Settings } from '../settings.js';
import type { Database } from './database.js';
import { migrate } from './migrate.js';
import { openPostgres } from './postgres.js';
import { reasonOf } from './url.js';

/** Opens and migrates the database of DATABASE_URL, or else the demo's. */
export async function openDatabase(settings: Settings): Promise<Database> {
  const database = settings.DATABASE_URL
    ? openPostgres(settings)
    : await (await import('../demo/pglite.js')).openPglite(settings.DEMO_DIR);
  try {
    await migrate(database);
    return database;
  } catch (cause) {
    await database.close();
    const which = settings.DATABASE_URL ? 'of DATABASE_URL' : `in ${settings.DEMO_DIR}`;
    throw new Error(`Cannot use the database ${which}: ${reasonOf(cause)}.`, { cause });
  }
}
