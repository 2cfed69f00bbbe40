/* oxlint-disable no-restricted-imports -- this command belongs to the library, not to the API */
import pg from 'pg';
import { connectionOf, reasonOf, schemaOf } from '../app/database/url.js';
import { FOLLOWABLE, followKeysSql, unfollowSql } from '../postgres/follow-sql.js';
import { outboxSql } from '../postgres/outbox-sql.js';
import { quoteName } from '../postgres/quote.js';
import { chooseTables, type Relation } from './follow-names.js';

export interface FollowFlags {
  apply?: boolean;
  drop?: boolean;
  print?: boolean;
}

const RELATIONS = `SELECT c.oid::regclass::text AS quoted, nspname AS schema, relname AS name,
  pg_table_is_visible(c.oid) AS visible,
  c.oid IN (SELECT oid FROM (${FOLLOWABLE}) followable) AS usual,
  CASE WHEN relkind IN ('v', 'm') THEN 'is a view; follow the tables that it reads'
    WHEN relkind = 'f' THEN 'is a foreign table, whose changes fire no trigger here'
    WHEN c.oid IN (SELECT inhrelid FROM pg_inherits) THEN 'is a part of another table; follow that one'
    WHEN NOT pg_has_role(relowner, 'USAGE') THEN format('belongs to the role %s; connect as that role', relowner::regrole)
  END AS obstacle
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_.*|information_schema|frescor_cache)$'
ORDER BY nspname, relname`;

// Tables declared with followTable still need the outbox.
const DROP_IDLE_OUTBOX = `DO $$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid
      WHERE pronamespace = to_regnamespace('frescor_cache') OR proname LIKE 'frescor\\_follow\\_%') THEN
    DROP SCHEMA IF EXISTS frescor_cache CASCADE;
  END IF;
END $$;
`;

/** `frescor follow`. The migration goes to stdout, and all else to stderr. */
export async function follow(url: string | undefined, names: string[], flags: FollowFlags) {
  if (!url || !/^postgres(ql)?:\/\//.test(url)) {
    throw new Error(
      'Set DATABASE_URL to a URL such as postgres://user:password@host:5432/database.',
    );
  }
  const client = await connect(url);
  try {
    const { rows } = await client.query<Relation>(RELATIONS);
    const tables = flags.drop && names.length === 0 ? undefined : chooseTables(rows, names);
    const quoted = tables?.map((table) => table.quoted);
    const migration = migrationFor(quoted, flags);
    const subject = quoted?.join(', ') ?? 'any table';
    if (flags.print || !(flags.apply || flags.drop)) {
      process.stdout.write(migration);
      const flag = flags.drop ? 'without --print' : 'with --apply';
      console.error(`Nothing was changed. Save this as a migration, or run the command ${flag}.`);
    } else {
      // Statements sent together are one transaction.
      await client.query(migration).catch((cause: unknown) => {
        throw new Error(`Nothing was changed: ${reasonOf(cause)}.`, { cause });
      });
      console.error(`${flags.drop ? 'No longer following' : 'Following'} ${subject}.`);
    }
    if (names.length === 0 && !flags.drop) mentionOthers(rows);
  } finally {
    await client.end();
  }
}

function migrationFor(quoted: string[] | undefined, { drop }: FollowFlags): string {
  if (!quoted) return unfollowSql('keys') + DROP_IDLE_OUTBOX;
  if (drop) return unfollowSql('keys', quoted);
  return `-- Made by \`frescor follow\`. It can be run again.\n${outboxSql}\n${followKeysSql(quoted)}`;
}

async function connect(url: string): Promise<pg.Client> {
  try {
    const client = new pg.Client({ ...connectionOf(url), connectionTimeoutMillis: 10_000 });
    await client.connect();
    const schema = schemaOf(url);
    if (schema) await client.query(`SET search_path = ${quoteName(schema)}`);
    return client;
  } catch (cause) {
    throw new Error(`Cannot use the database of DATABASE_URL: ${reasonOf(cause)}.`, { cause });
  }
}

function mentionOthers(relations: readonly Relation[]): void {
  const others = relations.filter(({ visible, usual, obstacle }) =>
    visible ? obstacle?.startsWith('belongs') : usual,
  );
  if (others.length === 0) return;
  const some = others.slice(0, 10).map(({ quoted }) => quoted);
  const more = others.length > some.length ? ` and ${others.length - some.length} more` : '';
  console.error(`Left out, as another schema's or another role's: ${some.join(', ')}${more}.`);
}
