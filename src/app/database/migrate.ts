import { hash, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { packageFile } from '../package-file.js';
import type { Database, Transaction } from './database.js';
import { reasonOf } from './url.js';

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

export interface Migration {
  name: string;
  text: string;
}

export function readMigrations(): Migration[] {
  const folder = packageFile('prisma/migrations');
  const entries = readdirSync(folder, { withFileTypes: true });
  const names = entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
  return names.sort().map((name) => {
    // Git may have checked the file out with Windows line ends.
    const text = readFileSync(`${folder}/${name}/migration.sql`, 'utf8').replaceAll('\r\n', '\n');
    return { name, text };
  });
}

/**
 * Applies the pending migrations, each in a transaction of its own as Prisma does: a value added to
 * an enum cannot be used until it is committed.
 */
export async function migrate(
  database: Pick<Database, 'transaction'>,
  migrations = readMigrations(),
): Promise<void> {
  while (await database.transaction((transaction) => applyNext(transaction, migrations)));
}

/** Replicas that start together take turns under a transaction's lock, which holds behind PgBouncer. */
async function applyNext({ sql, script }: Transaction, migrations: Migration[]): Promise<boolean> {
  await script(`SELECT pg_advisory_xact_lock(${LOCK}); ${HISTORY_TABLE}`);
  const history = await sql(
    `SELECT migration_name, checksum FROM _prisma_migrations
     WHERE finished_at IS NOT NULL AND rolled_back_at IS NULL`,
    [],
  );
  const checksums = new Map(history.map((row) => [row.migration_name, row.checksum]));
  for (const { name, text } of migrations.filter((known) => checksums.has(known.name))) {
    // Prisma records the checksum of the file as it was checked out.
    const versions = [text, text.replaceAll('\n', '\r\n')];
    if (versions.some((version) => hash('sha256', version) === checksums.get(name))) continue;
    throw new Error(`migration ${name} was edited after this database applied it`);
  }
  const next = migrations.find(({ name }) => !checksums.has(name));
  if (!next) return false;
  await script(next.text).catch((cause: unknown) => {
    throw new Error(`migration ${next.name} failed: ${reasonOf(cause)}`, { cause });
  });
  await sql(
    `INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at, applied_steps_count)
     VALUES ($1, $2, $3, now(), 1)`,
    [randomUUID(), hash('sha256', next.text), next.name],
  );
  return true;
}
