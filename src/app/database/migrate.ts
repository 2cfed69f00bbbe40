import { hash, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { packageFile } from '../package-file.js';
import type { Database } from './database.js';

// The lock, the table and the checksums are Prisma's, so that `prisma migrate` agrees with this runner.
const LOCK = 72_707_369;
const HISTORY_TABLE = `CREATE TABLE IF NOT EXISTS _prisma_migrations (
  id varchar(36) PRIMARY KEY,
  checksum varchar(64) NOT NULL,
  finished_at timestamptz,
  migration_name varchar(255) NOT NULL,
  logs text,
  rolled_back_at timestamptz,
  started_at timestamptz NOT NULL DEFAULT now(),
  applied_steps_count integer NOT NULL DEFAULT 0
)`;

export function readMigrations() {
  const folder = packageFile('prisma/migrations');
  const entries = readdirSync(folder, { withFileTypes: true });
  const names = entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
  return names.sort().map((name) => {
    // Git may have checked the file out with Windows line ends.
    const text = readFileSync(`${folder}/${name}/migration.sql`, 'utf8').replaceAll('\r\n', '\n');
    return { name, text, checksum: hash('sha256', text) };
  });
}

/**
 * Applies the pending migrations, all or none. Replicas that start together take turns under a
 * transaction's lock, the kind that holds behind PgBouncer.
 */
export function migrate(database: Database): Promise<void> {
  return database.transaction(async ({ sql, script }) => {
    await script(`SELECT pg_advisory_xact_lock(${LOCK}); ${HISTORY_TABLE}`);
    const history = await sql(
      `SELECT migration_name, checksum FROM _prisma_migrations
       WHERE finished_at IS NOT NULL AND rolled_back_at IS NULL`,
      [],
    );
    for (const { name, text, checksum } of readMigrations()) {
      const applied = history.find((row) => row.migration_name === name);
      if (applied?.checksum === checksum) continue;
      if (applied) throw new Error(`migration ${name} was edited after this database applied it`);
      await script(text);
      await sql(
        `INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at, applied_steps_count)
         VALUES ($1, $2, $3, now(), 1)`,
        [randomUUID(), checksum, name],
      );
    }
  });
}
