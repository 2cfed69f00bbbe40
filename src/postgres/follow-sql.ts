// The migrations that `frescor follow` prints.
import { outboxSql } from './outbox-sql.js';
import { quoteTable, quoteText } from './quote.js';

/** A query for the tables that can be followed, but for those of extensions and migration tools. */
export const FOLLOWABLE = `SELECT c.oid, nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384 AND pg_has_role(relowner, 'USAGE')
    AND nspname NOT IN ('frescor_cache', 'information_schema')
    AND relname !~ '^(frescor_(outbox|pruning|followers)|_prisma_migrations|__drizzle_migrations|knex_migrations(_lock)?|kysely_migration(_lock)?)$'
    AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
    AND NOT EXISTS (SELECT FROM pg_inherits JOIN pg_foreign_table ON ftrelid = inhrelid WHERE inhparent = c.oid)
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`;

/** Follows the keys of tables whose names are already quoted. */
export const followKeysSql = (quoted: readonly string[]): string =>
  `CALL frescor_cache.follow_keys(ARRAY[\n  ${quoted.map(quoteText).join(',\n  ')}\n]::regclass[]);\n`;

/** Installs the outbox, and follows the keys of these tables, or of all that there are by then. */
export function followSql(tables?: readonly string[]): string {
  if (tables) return outboxSql + followKeysSql(tables.map(quoteTable));
  return `${outboxSql}DO $frescor$
DECLARE
  targets regclass[] := ARRAY(SELECT oid FROM (${FOLLOWABLE}) followable);
BEGIN
  CALL frescor_cache.follow_keys(targets);
END $frescor$;
`;
}

/** Takes one kind of trigger off these tables, or off all. What is already gone is no error. */
export function unfollowSql(kind: 'tags' | 'keys', quoted?: readonly string[]): string {
  const targets = quoted?.map((table) => `to_regclass(${quoteText(table)})`).join(', ');
  const body = `BEGIN
  IF to_regnamespace('frescor_cache') IS NOT NULL THEN
    CALL frescor_cache.unfollow('${kind}', ${targets ? `ARRAY[${targets}]` : 'NULL'});
  END IF;
END`;
  return `DO ${body.includes('$') ? quoteText(body) : `$$ ${body} $$`};\n`;
}
