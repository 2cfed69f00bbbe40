import {
  familyOf,
  followTag,
  quoteTable,
  TRANSITION_TABLES,
  watchedColumns,
  type FollowedTable,
  type FollowedTag,
  type TableDeclaration,
} from './follow-table.js';
import type { Sql } from './outbox.js';

const INSTALLED = `SELECT member::text AS name, count(tgname)::text AS triggers,
  substring(min(prosrc) FROM '-- Follows ([^\\n]*)') AS declaration,
  (to_regclass('frescor_outbox') IS NOT NULL)::text AS outbox
FROM (${familyOf('to_regclass($1::text)')}) members
LEFT JOIN pg_trigger ON tgrelid = member AND tgname LIKE 'frescor\\_%' AND tgenabled IN ('O', 'A')
LEFT JOIN pg_proc ON pg_proc.oid = tgfoid
GROUP BY member`;

const TRIGGERS_PER_TABLE = Object.keys(TRANSITION_TABLES).length;
const FIX = "Run the table's followTable(...).sql in a migration.";

/** A table whose migration was forgotten would go stale with no other sign. */
export async function verifyTriggers(sql: Sql, tables: readonly FollowedTable[]): Promise<void> {
  for (const followed of tables) {
    const { table } = followed;
    for (const found of await sql(INSTALLED, [quoteTable(table)])) {
      const { name, triggers, declaration, outbox } = found as Record<string, string | null>;
      if (outbox !== 'true') {
        throw new Error('The outbox tables do not exist. Run outboxSql in a migration.');
      }
      if (!name) throw new Error(`Table "${table}" is followed, but does not exist.`);
      if (Number(triggers) < TRIGGERS_PER_TABLE || !declaration) {
        throw new Error(
          `Table "${table}" is followed, but the triggers of ${name} are missing or off. ${FIX}`,
        );
      }
      const installed = JSON.parse(declaration) as Required<TableDeclaration>;
      const missed = followed.tags.find((tag) => !isEmitted(tag, followed.ignore, installed));
      if (!missed) continue;
      throw new Error(
        `The triggers of table "${table}" do not emit "${missed.template.source}" as declared. ${FIX}`,
      );
    }
  }
}

/** The triggers may emit more than is needed: during a deploy, they are ahead of old replicas. */
function isEmitted(
  needed: FollowedTag,
  ignore: readonly string[],
  installed: Required<TableDeclaration>,
): boolean {
  return installed.tags.map(followTag).some((tag) => {
    if (tag.template.source !== needed.template.source) return false;
    const isWatched = (column: string) =>
      tag.columns ? watchedColumns(tag).includes(column) : !installed.ignore.includes(column);
    if (needed.columns) return watchedColumns(needed).every(isWatched);
    return !tag.columns && installed.ignore.every((column) => ignore.includes(column));
  });
}
