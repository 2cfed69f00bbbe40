// What a replica reads from Postgres's catalog. Any role may run these, with the outbox or without.
import type { TableDeclaration } from './follow-table.js';
import { familyOf, SPELLING, TRIGGER_FUNCTIONS } from './fragments.js';
import type { KeyType } from './key-tags.js';

export type OutboxFault = 'missing' | 'denied' | 'altered';

export interface Fingerprints {
  outboxFault: OutboxFault | null;
  /** Covers all that decides what a statement means, and who may run it. */
  definitions: string;
  /** By trigger function. Each covers all that could change its table's rows and fire no trigger. */
  routines: Record<string, string>;
}

const hashOf = (parts: string) =>
  `(SELECT concat(sum(hashtextextended(part, 0))) FROM (${parts}) parts (part))`;

// Any change to a catalog row gives it a new xmin, even if a later change undoes it. Vacuum and
// analyze write in place, and do not.
const versionsIn = (catalog: string, where = 'oid >= 16384') =>
  `SELECT concat(oid, ':', xmin) FROM ${catalog} WHERE ${where}`;

const DEFINITIONS = [
  // By content, so that truncating or refreshing a relation that nobody follows changes nothing.
  `SELECT (oid, relname, relnamespace, relowner, relacl, relrowsecurity, reloptions)::text FROM pg_class
    WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't' AND NOT relispartition`,
  versionsIn('pg_namespace', `nspname !~ '^pg_'`),
  versionsIn(
    'pg_proc',
    `oid >= 16384 AND pronamespace IN (SELECT oid FROM pg_namespace WHERE nspname !~ '^(pg_temp|frescor_cache$)')`,
  ),
  versionsIn('pg_type', `oid >= 16384 AND typtype IN ('d', 'e')`),
  ...['pg_rewrite', 'pg_policy', 'pg_operator', 'pg_cast', 'pg_enum'].map((name) =>
    versionsIn(name),
  ),
  `SELECT (oid, rolsuper, rolinherit, rolbypassrls, rolconfig, pg_has_role(oid, 'USAGE'))::text FROM pg_roles
    WHERE rolname = current_user OR current_setting('is_superuser') = 'off' AND pg_has_role(oid, 'MEMBER')`,
].join('\n  UNION ALL ');

// While the outbox was altered, any table's changes may have been lost. Renaming an enum's label or
// altering a composite type changes the rows of whatever table uses it.
const COMMON_TO_ALL_TABLES = [
  versionsIn('outbox'),
  versionsIn('pg_namespace', `nspname = 'frescor_cache'`),
  versionsIn('pg_enum'),
  `SELECT concat(attrelid, ':', xmin) FROM pg_attribute WHERE attrelid = ANY (ARRAY(
    SELECT oid FROM outbox UNION ALL SELECT oid FROM pg_class WHERE relkind = 'c'))`,
].join('\n  UNION ALL ');

const OUTBOX_FAULT = `CASE
  WHEN (SELECT count(*) FROM own) < 4 THEN 'missing'
  WHEN EXISTS (SELECT FROM own, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
    WHERE NOT has_schema_privilege(relnamespace, 'USAGE') OR NOT has_table_privilege(oid, privilege)
      OR row_security_active(oid)) THEN 'denied'
  WHEN EXISTS (SELECT FROM outbox o WHERE relchecks > 0 OR relforcerowsecurity
    OR ARRAY(SELECT concat(attname, ' ', atttypid::regtype, ' ', atthasdef) FROM pg_attribute
      WHERE attrelid = o.oid AND attnum > 0 AND NOT attisdropped AND (attnum <= 3 OR attnotnull) ORDER BY attnum)
      <> '{xid xid8 t, tags text[] f, written_at timestamp with time zone t}'
    OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = o.oid)
    OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = o.oid)
    OR EXISTS (SELECT FROM pg_index WHERE indrelid = o.oid AND (indisunique OR indisexclusion))
    OR EXISTS (SELECT FROM routine WHERE NOT (prosecdef AND has_schema_privilege(proowner, relnamespace, 'USAGE')
      AND has_table_privilege(proowner, o.oid, 'INSERT')
      AND (NOT relrowsecurity OR pg_has_role(proowner, relowner, 'USAGE'))))) THEN 'altered'
END`;

/** Runs once a second, so it only hashes. */
export const READ_FINGERPRINTS = `WITH routine AS (${TRIGGER_FUNCTIONS}),
own AS (
  SELECT xmin, * FROM pg_class WHERE relname IN ('outbox', 'pruning', 'followers', 'fingerprints') AND relkind = 'r'
    AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'frescor_cache')),
outbox AS (SELECT * FROM own WHERE relname = 'outbox'),
member AS (
  SELECT proname, tgrelid, concat(routine.xmin::text, ':', sum(hashtextextended(concat(t.oid, ':', t.xmin), 0))) AS triggers
  FROM routine JOIN pg_trigger t ON tgfoid = routine.oid GROUP BY proname, tgrelid, routine.xmin::text),
hashed AS (
  SELECT proname, sum(hashtextextended(concat_ws(':', triggers, c.oid, c.xmin, relfilenode, relnamespace::regnamespace,
    ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
    ARRAY(SELECT xmin FROM pg_policy WHERE polrelid = c.oid ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_inherits WHERE inhparent = c.oid ORDER BY inhrelid),
    c.oid IN (SELECT srrelid FROM pg_subscription_rel),
    -- A partition that came and went between two checks leaves no trace but this count.
    CASE WHEN relhassubclass OR relkind = 'p' THEN pg_stat_get_tuples_deleted('pg_inherits'::regclass) END,
    -- A crash empties unlogged tables, and resets the statistics.
    CASE WHEN relpersistence = 'u' THEN extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()) END), 0)) AS hash
  FROM member JOIN pg_class c ON c.oid = tgrelid GROUP BY proname)
SELECT json_build_object(
  'outboxFault', ${OUTBOX_FAULT},
  'definitions', ${hashOf(DEFINITIONS)},
  'routines', (SELECT coalesce(json_object_agg(proname, concat(hash, ':', ${hashOf(COMMON_TO_ALL_TABLES)}) ORDER BY proname), '{}') FROM hashed)
)::text AS json`;

export type Spelling = KeyType | 'citext';

/** A trigger function, and the table that it follows. */
export interface Installation {
  routine: string;
  kind: 'tags' | 'keys';
  /** As it was when the triggers were made. Only the kind `tags` has tags. */
  declaration: Required<TableDeclaration> & { spellings: Record<string, Spelling> };
  /** Null if no table has the function's triggers any more. */
  oid: number | null;
  /** The table's columns as they are now. */
  columns: Record<string, Spelling | null> | null;
  /** The table or one of its partitions, if a write to it could fire no trigger. */
  unguarded: string | null;
}

export interface Installations {
  /** The tables that the names in $1 lead to. */
  oids: (number | null)[];
  installations: Installation[];
}

// Bits of pg_trigger.tgtype.
const [ROW, INSERT, DELETE, UPDATE, TRUNCATE] = [1, 4, 8, 16, 32];
const ROW_EVENTS = ROW | INSERT | DELETE | UPDATE;

// Only a trigger that is always on fires for replication, and for tools that load data as it does.
// A partition made later has no TRUNCATE trigger, and needs none: its fingerprint changes.
const UNGUARDED = `SELECT min(member::regclass::text) FROM (${familyOf('root.oid')}) family JOIN pg_class c ON c.oid = member,
  LATERAL (SELECT coalesce(bit_or(tgtype), 0) AS events FROM pg_trigger
    WHERE tgrelid = member AND tgfoid = routine.oid AND tgqual IS NULL AND tgattr = ''
      AND tgenabled = 'A') firing
  WHERE relkind = 'f' OR events & ${ROW_EVENTS} <> ${ROW_EVENTS} OR member = root.oid AND events & ${TRUNCATE} = 0`;

/** Runs when a fingerprint has changed. */
export const READ_INSTALLATIONS = `SELECT json_build_object(
  'oids', ARRAY(SELECT to_regclass(name)::oid::bigint FROM json_array_elements_text($1::text::json) name),
  'installations', ARRAY(SELECT json_build_object(
    'routine', proname,
    'kind', left(proname, 4),
    'declaration', substring(prosrc FROM '^\\s*-- [A-Za-z ]+([{][^\\n]*)')::json,
    'oid', root.oid::bigint,
    'columns', (SELECT json_object_agg(attname, ${SPELLING})
      FROM pg_attribute a WHERE attrelid = root.oid AND attnum > 0 AND NOT attisdropped),
    'unguarded', (${UNGUARDED}))
  FROM (${TRIGGER_FUNCTIONS}) routine
  LEFT JOIN (SELECT DISTINCT tgfoid, tgrelid AS oid FROM pg_trigger WHERE tgparentid = 0 AND tgnargs = 0) root ON tgfoid = routine.oid
  WHERE proname ~ '^(tags|keys)_' AND prosrc ~ '^\\s*-- [A-Za-z ]+[{]' ORDER BY proname)
)::text AS json`;

/** Stores the fingerprints in $1, and invalidates the tag of each that is new, changed or gone. */
export const RECORD_FINGERPRINTS = `WITH seen AS (SELECT key, value FROM json_each_text($1::text::json)),
changed AS (
  INSERT INTO frescor_cache.fingerprints AS known SELECT * FROM seen ORDER BY key
  ON CONFLICT (tag) DO UPDATE SET fingerprint = excluded.fingerprint
  WHERE known.fingerprint <> excluded.fingerprint RETURNING tag),
gone AS (DELETE FROM frescor_cache.fingerprints WHERE tag NOT IN (SELECT key FROM seen) RETURNING tag)
INSERT INTO frescor_cache.outbox (tags)
SELECT array_agg(tag) FROM (TABLE changed UNION TABLE gone) tags HAVING count(*) > 0`;
