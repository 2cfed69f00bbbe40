import { familyOf, TRIGGER_FUNCTIONS } from './fragments.js';

const OWN_SEARCH_PATH = 'SET search_path = pg_catalog, pg_temp';
/** The functions of version 0.1 have other names, and are all of the kind `tags`. */
const IS_OF_KIND = `starts_with(proname, 'keys_') = (kind = 'keys')`;

/**
 * Procedures that put triggers on tables and take them off. A table may have two kinds at once:
 * `tags` from `followTable`, and `keys` from `frescor follow`.
 */
export const installerSql = `
-- Takes all the locks or none. It gives way long before Postgres would look for a deadlock, so a
-- writer is never chosen as the victim of one, and never queues behind it for long.
CREATE OR REPLACE PROCEDURE frescor_cache.lock_tables(targets regclass[], mode text)
LANGUAGE plpgsql ${OWN_SEARCH_PATH} SET lock_timeout = '50ms' AS $frescor$
DECLARE
  deadline timestamptz := clock_timestamp() + interval '1 minute';
  target regclass;
BEGIN
  LOOP
    BEGIN
      FOREACH target IN ARRAY targets LOOP
        EXECUTE format('LOCK TABLE %s IN %s MODE', target, mode);
      END LOOP;
      RETURN;
    EXCEPTION WHEN lock_not_available THEN
      IF clock_timestamp() > deadline THEN
        RAISE 'Other transactions kept % locked for a minute. Nothing was changed; try again.', target;
      END IF;
      -- The busiest table goes first next time, so that no other is held while waiting for it.
      targets := target || array_remove(targets, target);
      PERFORM pg_sleep(0.1);
    END;
  END LOOP;
END $frescor$;

CREATE OR REPLACE PROCEDURE frescor_cache.drop_unused()
LANGUAGE plpgsql ${OWN_SEARCH_PATH} AS $frescor$
DECLARE
  routine regprocedure;
BEGIN
  FOR routine IN
    SELECT oid FROM pg_proc WHERE prorettype = 'trigger'::regtype AND pg_has_role(proowner, 'USAGE')
      AND pronamespace = 'frescor_cache'::regnamespace
      AND oid >= 16384 AND oid NOT IN (SELECT tgfoid FROM pg_trigger)
  LOOP
    EXECUTE format('DROP FUNCTION %s', routine);
  END LOOP;
END $frescor$;

-- Changes only what is not yet as it should be, so that a repeat takes no lock on the table.
CREATE OR REPLACE PROCEDURE frescor_cache.install(
  kind text, target regclass, declaration jsonb, tags jsonb, ignored jsonb
) LANGUAGE plpgsql ${OWN_SEARCH_PATH} AS $frescor$
DECLARE
  routine text := concat_ws('_', kind,
    (SELECT left(regexp_replace(lower(relname), '[^a-z0-9]', '_', 'g'), 30) FROM pg_class WHERE oid = target),
    left(encode(sha256(convert_to(target::text, 'UTF8')), 'hex'), 12));
  signature text := format('frescor_cache.%I()', routine);
  members oid[] := ARRAY(${familyOf('target')});
  partitioned boolean := (SELECT relkind = 'p' FROM pg_class WHERE oid = target);
  spellings jsonb := (SELECT coalesce(jsonb_object_agg(name, frescor_cache.spelling(target, name)), '{}')
    FROM jsonb_array_elements(tags) tag, jsonb_array_elements_text(tag -> 'names') name);
  source text := frescor_cache.trigger_source(target, routine,
    CASE kind WHEN 'tags' THEN 'Follows ' ELSE 'Keys of ' END || (declaration || jsonb_build_object('spellings', spellings))::text,
    declaration ->> 'table', tags, ignored);
  installed oid;
  statement text;
BEGIN
  IF EXISTS (SELECT FROM pg_class WHERE oid = ANY (members) AND (relkind NOT IN ('r', 'p') OR relpersistence = 't')) THEN
    RAISE '% cannot be followed: it is, or has as a part, a view or a foreign or temporary table.', target;
  END IF;
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = target) THEN
    RAISE 'Follow the parent of %, whose triggers cover it.', target;
  END IF;
  IF NOT EXISTS (SELECT FROM pg_proc WHERE oid = to_regprocedure(signature) AND prosrc = source AND prosecdef) THEN
    EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
      ${OWN_SEARCH_PATH} %s AS %L', signature,
      CASE WHEN spellings @? '$.* ? (@ == "date")' THEN 'SET datestyle = ISO' END, source);
  END IF;
  installed := signature::regprocedure;

  FOR statement IN
    WITH wanted AS (
      -- Partitions inherit row triggers. An oid in the name lets a table that was once followed by
      -- itself become a partition.
      SELECT member, event, concat_ws('_', 'frescor', nullif(kind, 'tags'), event,
        CASE WHEN partitioned OR member <> target THEN target::oid END) AS name
      FROM unnest(members) member, unnest(ARRAY['insert', 'update', 'delete', 'truncate']) event
      WHERE member = target OR event = 'truncate' OR NOT partitioned
    )
    SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
    FROM pg_trigger WHERE tgparentid = 0 AND (tgrelid, tgname) NOT IN (SELECT member, name FROM wanted)
      AND (tgfoid = installed OR tgrelid = ANY (members) AND (
        SELECT pronamespace = 'frescor_cache'::regnamespace AND ${IS_OF_KIND} FROM pg_proc WHERE oid = tgfoid))
    UNION ALL
    SELECT format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s FOR EACH %s EXECUTE FUNCTION frescor_cache.%I(%s)',
      name, event, member::regclass, CASE event WHEN 'truncate' THEN 'STATEMENT' ELSE 'ROW' END, routine,
      CASE WHEN member <> target THEN 'part' END)
    FROM wanted WHERE NOT EXISTS (
      SELECT FROM pg_trigger WHERE tgrelid = member AND tgname = name AND tgfoid = installed)
  LOOP
    EXECUTE statement;
  END LOOP;

  -- Logical replication fires only the triggers that are always on.
  FOR statement IN
    SELECT format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tgrelid::regclass, tgname)
    FROM pg_trigger WHERE tgfoid = installed AND tgenabled <> 'A'
  LOOP
    EXECUTE statement;
  END LOOP;
END $frescor$;

CREATE OR REPLACE PROCEDURE frescor_cache.follow_tags(target regclass, declaration jsonb)
LANGUAGE plpgsql ${OWN_SEARCH_PATH} AS $frescor$
DECLARE
  -- Each template is split into the column names in it and the literals around them.
  tags jsonb := (SELECT jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
      'literals', regexp_split_to_array(template, '[{][^}]+[}]'),
      'names', ARRAY(SELECT (regexp_matches(template, '[{]([^}]+)[}]', 'g'))[1]),
      'columns', tag -> 'columns')))
    FROM jsonb_array_elements(declaration -> 'tags') tag, coalesce(tag ->> 'tag', tag #>> '{}') template);
  used record;
BEGIN
  FOR used IN
    SELECT name, role, attnum, attgenerated, format_type(atttypid, NULL) AS type
    FROM (SELECT jsonb_array_elements_text(tag -> role), role FROM jsonb_array_elements(tags) tag, unnest('{names,columns}'::text[]) role
      UNION ALL SELECT jsonb_array_elements_text(declaration -> 'ignore'), 'ignore') named (name, role)
    LEFT JOIN pg_attribute ON attrelid = target AND attname = name AND attnum > 0
  LOOP
    IF used.attnum IS NULL THEN
      RAISE 'Table % has no column "%".', target, used.name;
    ELSIF used.attgenerated = 'v' AND used.role <> 'ignore' THEN
      RAISE 'Triggers cannot read the virtual column "%" of %. Use the columns that it is made from, or make it STORED.', used.name, target;
    ELSIF used.role = 'names' AND frescor_cache.spelling(target, used.name) IS NULL THEN
      RAISE 'A tag cannot hold the column "%" of %: equal values of its type (%) or collation have several spellings. Use an integer, numeric, text, uuid, boolean, enum or date column, or list this one under the tag''s "columns".', used.name, target, used.type;
    END IF;
  END LOOP;
  CALL frescor_cache.install('tags', target, declaration, tags, declaration -> 'ignore');
  CALL frescor_cache.drop_unused();
END $frescor$;

-- A key is a column of a primary, unique or foreign key, or the first of an index.
CREATE OR REPLACE PROCEDURE frescor_cache.follow_keys(targets regclass[])
LANGUAGE plpgsql ${OWN_SEARCH_PATH} AS $frescor$
DECLARE
  target regclass;
  label text;
  tags jsonb;
  -- A table whose triggers are in place gets a new function at most, which needs no lock.
  bare regclass[] := ARRAY(SELECT member FROM unnest(targets) member WHERE 4 <> (
      SELECT count(*) FROM pg_trigger WHERE tgrelid = member AND tgname LIKE 'frescor\\_keys\\_%' AND tgenabled = 'A'));
BEGIN
  CALL frescor_cache.lock_tables(bare, 'SHARE ROW EXCLUSIVE');
  FOREACH target IN ARRAY targets LOOP
    SELECT concat_ws('.', nullif(nspname, 'public'), relname) INTO label
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE pg_class.oid = target;
    SELECT jsonb_build_array(jsonb_build_object('literals', ARRAY['write:' || label], 'names', '[]'::jsonb))
      || coalesce(jsonb_agg(jsonb_build_object(
        'literals', ARRAY[format('key:%s.%s:', label, attname)], 'names', ARRAY[attname]) ORDER BY attnum), '[]')
    INTO tags FROM pg_attribute
    WHERE attrelid = target AND attnum > 0 AND frescor_cache.spelling(target, attname) <> 'citext' AND (
      EXISTS (SELECT FROM pg_constraint WHERE conrelid = target AND contype = 'f' AND attnum = ANY (conkey))
      OR EXISTS (SELECT FROM pg_index WHERE indrelid = target
        AND attnum = ANY (indkey[0:CASE WHEN indisunique THEN indnkeyatts - 1 ELSE 0 END])));
    CALL frescor_cache.install('keys', target, jsonb_build_object('table', label), tags, NULL);
  END LOOP;
  CALL frescor_cache.drop_unused();
END $frescor$;

-- With no list of tables, it takes that kind of trigger off all of them.
CREATE OR REPLACE PROCEDURE frescor_cache.unfollow(kind text, targets regclass[])
LANGUAGE plpgsql ${OWN_SEARCH_PATH} AS $frescor$
DECLARE
  routines oid[] := ARRAY(
    SELECT DISTINCT tgfoid FROM pg_trigger JOIN (${TRIGGER_FUNCTIONS}) routine ON routine.oid = tgfoid
    WHERE ${IS_OF_KIND} AND (targets IS NULL OR tgrelid = ANY (targets) AND tgnargs = 0 AND tgparentid = 0));
  followed regclass[] := ARRAY(SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgfoid = ANY (routines));
  routine oid;
BEGIN
  CALL frescor_cache.lock_tables(followed, 'ACCESS EXCLUSIVE');
  FOREACH routine IN ARRAY routines LOOP
    EXECUTE format('DROP FUNCTION %s CASCADE', routine::regprocedure);
  END LOOP;
  CALL frescor_cache.drop_unused();
END $frescor$;
`;
