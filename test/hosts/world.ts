import { createCache, type CacheOptions } from '../../src/index.js';
import { neverTimeOut } from '../engine/world.js';
import { createClient, freshDatabase, type Database } from '../support/index.js';
import type { Host } from './fixtures/index.js';
import { createLibrary, SETUP_SQL, TABLES, watchedPool } from './library.js';

export async function libraryDatabase() {
  const db = await freshDatabase();
  await db.sql(SETUP_SQL);
  return db;
}

export type Server = Awaited<ReturnType<typeof serve>>;

/** With no options it has no cache, and is what the others are compared with. */
export async function serve(host: Host, db: Database, options?: CacheOptions<any>) {
  const warnings: string[] = [];
  const logger = { info() {}, warn: (line: string) => void warnings.push(line) };
  const watched = watchedPool(db);
  const cache =
    options &&
    createCache<any>({
      pool: watched.pool,
      tables: TABLES,
      caller: host.caller ?? 'user',
      logger,
      ...options,
    });
  if (cache) neverTimeOut(cache.engine);
  const library = createLibrary(db, watched, cache);
  const url = await host.start(library);
  const ask =
    host.connect?.(url) ??
    ((query: string, token?: string) => createClient(url, { token }).request(query));
  return { ...library, url, warnings, ask };
}
