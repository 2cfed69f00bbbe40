import type { FollowedTable } from './outbox/follow-table.js';
import type { Sql } from './outbox/outbox.js';

const INSTALLED = `SELECT count(*)::text AS triggers, min(prosrc) AS source,
  (to_regclass('frescor_outbox') IS NOT NULL)::text AS outbox
FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid
WHERE tgrelid = to_regclass($1::text) AND tgname LIKE 'frescor\\_%' AND tgenabled <> 'D'`;

const TRIGGERS_PER_TABLE = 4;

/** A table whose migration was forgotten would go stale with no other sign. */
export async function verifyTriggers(sql: Sql, tables: readonly FollowedTable[]): Promise<void> {
  for (const { table, tags } of tables) {
    const quoted = table.split('.').map((part) => `"${part.replaceAll('"', '""')}"`);
    const [found] = await sql(INSTALLED, [quoted.join('.')]);
    const fix = "Run the table's followTable(...).sql in a migration.";
    if (found?.['outbox'] !== 'true') {
      throw new Error('The outbox tables do not exist. Run outboxSql in a migration.');
    }
    if (Number(found['triggers']) < TRIGGERS_PER_TABLE) {
      throw new Error(`Table "${table}" is followed, but its triggers are missing or off. ${fix}`);
    }
    for (const { template } of tags) {
      const start = `'${template.literals[0]?.replaceAll("'", "''")}'`;
      if (String(found['source']).includes(start)) continue;
      throw new Error(`The triggers of table "${table}" never emit "${template.source}". ${fix}`);
    }
  }
}
