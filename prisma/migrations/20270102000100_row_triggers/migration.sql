-- The library's outboxSql, then the output of `frescor schema --triggers`.
DO $frescor$ BEGIN
  -- Replicas that install together take turns.
  PERFORM pg_advisory_xact_lock(72707371);
  IF to_regnamespace('frescor_cache') IS NULL THEN
    BEGIN
      CREATE SCHEMA frescor_cache;
    EXCEPTION WHEN insufficient_privilege THEN
      RAISE 'This role may not create a schema. Have the database''s owner run: CREATE SCHEMA frescor_cache AUTHORIZATION %', quote_ident(current_user);
    END;
    REVOKE ALL ON SCHEMA frescor_cache FROM PUBLIC;
  END IF;
  IF to_regclass('frescor_cache.outbox') IS NULL THEN
    -- A vacuum that shortens the table would lock writers out.
    CREATE TABLE frescor_cache.outbox (
      xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
      tags text[] NOT NULL,
      written_at timestamptz NOT NULL DEFAULT clock_timestamp()
    ) WITH (vacuum_truncate = false);
    CREATE INDEX ON frescor_cache.outbox (xid);
    -- Without this, a publication of all tables would forbid pruning.
    ALTER TABLE frescor_cache.outbox REPLICA IDENTITY FULL;
  END IF;
END $frescor$;

-- One row: what the next pruning may delete, and how far the last one went.
CREATE TABLE IF NOT EXISTS frescor_cache.pruning (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  snapshot pg_snapshot NOT NULL DEFAULT pg_current_snapshot(),
  taken_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  pruned_through timestamptz
);
INSERT INTO frescor_cache.pruning DEFAULT VALUES ON CONFLICT DO NOTHING;

-- One row for each follower of the outbox: whom it feeds, and how far it has come.
CREATE TABLE IF NOT EXISTS frescor_cache.followers (
  name text PRIMARY KEY,
  identity text NOT NULL,
  epoch text NOT NULL,
  checkpoint jsonb NOT NULL
);

-- The catalog as replicas last saw it. When a fingerprint changes, its tag is invalidated.
CREATE TABLE IF NOT EXISTS frescor_cache.fingerprints (
  tag text PRIMARY KEY,
  fingerprint text NOT NULL
);

CREATE OR REPLACE FUNCTION frescor_cache.spelling(target regclass, column_name text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $frescor$ BEGIN
  RETURN (SELECT (SELECT CASE
    WHEN a.attgenerated = 'v' THEN NULL
    WHEN EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic) THEN NULL
    WHEN proname IN ('int2out', 'int4out', 'int8out', 'oidout') THEN 'integer'
    WHEN proname IN ('textout', 'varcharout', 'bpcharout') THEN 'text'
    WHEN proname = 'boolout' THEN 'boolean'
    WHEN proname IN ('numeric_out', 'uuid_out', 'enum_out', 'date_out') THEN left(proname, -4)
    WHEN proname = 'citextout' THEN 'citext'
  END FROM pg_type JOIN pg_proc ON pg_proc.oid = typoutput WHERE pg_type.oid = a.atttypid)
    FROM pg_attribute a WHERE attrelid = target AND attname = column_name::name);
END $frescor$;

CREATE OR REPLACE FUNCTION frescor_cache.tag_source(target regclass, tag jsonb, version text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $frescor$
  SELECT format('concat(%s)', string_agg(concat_ws(', ', quote_literal(nullif(literal, '')), CASE
      WHEN frescor_cache.spelling(target, name) = 'boolean'
        THEN format('CASE concat(%s.%I) WHEN ''t'' THEN ''true'' WHEN ''f'' THEN ''false'' END', version, name)
      ELSE version || '.' || quote_ident(name) END), ', ' ORDER BY position))
  FROM ROWS FROM (jsonb_array_elements_text(tag -> 'literals'), jsonb_array_elements_text(tag -> 'names'))
    WITH ORDINALITY AS part (literal, name, position)
  WHERE literal <> '' OR name IS NOT NULL
$frescor$;

-- With no list of ignored columns, rows are not compared, and every update emits every tag.
CREATE OR REPLACE FUNCTION frescor_cache.trigger_source(
  target regclass, routine text, heading text, label text, tags jsonb, ignored jsonb
) RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $frescor$
  WITH tag AS (
    SELECT frescor_cache.tag_source(target, tag, 'OLD') AS old, frescor_cache.tag_source(target, tag, 'NEW') AS new,
      CASE WHEN tag ? 'columns' THEN (
        SELECT format('record_image_ne(ROW(%s), ROW(%s))',
          string_agg(format('OLD.%I', name), ', '), string_agg(format('NEW.%I', name), ', '))
        FROM jsonb_array_elements_text((tag -> 'names') || (tag -> 'columns')) name) END AS changed
    FROM jsonb_array_elements(tags) tag
  ), large AS (
    SELECT attname, atttypid, format('pg_column_size(NEW.%I) > %s', attname, current_setting('block_size')) AS is_large
    FROM pg_attribute WHERE attrelid = target AND attlen = -1 AND NOT attisdropped AND atttypid < 16384
    ORDER BY attnum
  )
  SELECT format($template$
-- %1$s
BEGIN
  -- The setting has a dot for each row that this transaction has reported, or 'all' once it has
  -- reported the whole table. A rollback undoes it together with the reports.
  IF current_setting(%2$L, true) = 'all' THEN RETURN NULL; END IF;
  DECLARE
    reported text := current_setting(%2$L, true);
    tags text[];
    row_tags text[];
  BEGIN
    BEGIN
      IF TG_OP = 'UPDATE' THEN
        %6$s
      ELSIF TG_OP = 'INSERT' THEN tags := ARRAY[%4$s];
      ELSIF TG_OP = 'DELETE' THEN tags := ARRAY[%5$s];
      END IF;
    -- A column was renamed, dropped or given another type.
    EXCEPTION WHEN OTHERS THEN
      tags := NULL;
      -- This connection's plans for the lines above would expect the old type for ever.
      IF SQLSTATE = '42804' THEN BEGIN DISCARD PLANS; EXCEPTION WHEN OTHERS THEN NULL; END; END IF;
    END;
    IF tags IS NULL OR octet_length(reported) = 1000 THEN
      tags := ARRAY[%3$L];
      reported := 'all';
    END IF;
    -- Catching errors costs a subtransaction, and over 64 of them slow the whole server down.
    -- So only the first row does. Its lock then keeps others from altering the outbox.
    IF starts_with(reported, '.') AND to_regclass('frescor_cache.outbox') IS NOT NULL THEN
      INSERT INTO frescor_cache.outbox (tags) VALUES (tags);
    ELSE
      BEGIN
        INSERT INTO frescor_cache.outbox (tags) VALUES (tags);
      -- Replicas find these faults in the catalog, and stop caching. A full disk or a timeout would
      -- leave them no trace, so those are raised.
      EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR data_exception
        OR integrity_constraint_violation OR feature_not_supported OR plpgsql_error THEN RETURN NULL;
      END;
    END IF;
    reported := set_config(%2$L, CASE reported WHEN 'all' THEN reported ELSE concat(reported, '.') END, true);
  END;
  RETURN NULL;
END
$template$, heading, 'frescor.' || routine, 'table:' || label,
    string_agg(new, ', '), string_agg(old, ', '),
    CASE WHEN ignored IS NULL THEN format('tags := ARRAY[%s];', string_agg(concat_ws(', ', old, nullif(new, old)), ', '))
    ELSE concat_ws(E'\n        ',
      'tags := ' || string_agg('CASE WHEN ' || changed || format(' THEN ARRAY[%s, %s] END', old, new), ' || ') || ';',
      'row_tags := ARRAY[' || string_agg(old || ', ' || new, ', ') FILTER (WHERE changed IS NULL) || '];',
      CASE WHEN bool_or(changed IS NULL) THEN concat_ws(E'\n        ',
        (SELECT format($template$BEGIN
          IF %1$s THEN
            IF (SELECT pg_stat_get_xact_tuples_inserted(reltoastrelid) = 0
                  AND relfilenode = pg_relation_filenode(oid) AND current_setting('track_counts')::boolean
                FROM pg_class WHERE oid = TG_RELID) THEN
              %2$s
            END IF;
          END IF;
        EXCEPTION WHEN OTHERS THEN NULL;
        END;$template$, string_agg(is_large, ' OR '), string_agg(
            format('IF %s AND pg_typeof(NEW.%2$I) = %3$L::regtype THEN OLD.%2$I := NULL; NEW.%2$I := NULL; END IF;',
              is_large, attname, atttypid::regtype), E'\n              '))
          FROM large HAVING count(*) > 0),
        (SELECT string_agg(format('NEW.%1$I := OLD.%1$I;', name), ' ') FROM jsonb_array_elements_text(ignored) name),
        'IF record_image_ne(OLD, NEW) THEN tags := tags || row_tags; END IF;') END,
      'IF tags IS NULL THEN RETURN NULL; END IF;') END)
  FROM tag
$frescor$;

-- Takes all the locks or none. It gives way long before Postgres would look for a deadlock, so a
-- writer is never chosen as the victim of one, and never queues behind it for long.
CREATE OR REPLACE PROCEDURE frescor_cache.lock_tables(targets regclass[], mode text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $frescor$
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
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $frescor$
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
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $frescor$
DECLARE
  routine text := concat_ws('_', kind,
    (SELECT left(regexp_replace(lower(relname), '[^a-z0-9]', '_', 'g'), 30) FROM pg_class WHERE oid = target),
    left(encode(sha256(convert_to(target::text, 'UTF8')), 'hex'), 12));
  signature text := format('frescor_cache.%I()', routine);
  members oid[] := ARRAY(WITH RECURSIVE family (member) AS (
    SELECT target::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
  ) SELECT member FROM family);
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
      SET search_path = pg_catalog, pg_temp %s AS %L', signature,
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
        SELECT pronamespace = 'frescor_cache'::regnamespace AND starts_with(proname, 'keys_') = (kind = 'keys') FROM pg_proc WHERE oid = tgfoid))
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
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $frescor$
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
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $frescor$
DECLARE
  target regclass;
  label text;
  tags jsonb;
  -- A table whose triggers are in place gets a new function at most, which needs no lock.
  bare regclass[] := ARRAY(SELECT member FROM unnest(targets) member WHERE 4 <> (
      SELECT count(*) FROM pg_trigger WHERE tgrelid = member AND tgname LIKE 'frescor\_keys\_%' AND tgenabled = 'A'));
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
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $frescor$
DECLARE
  routines oid[] := ARRAY(
    SELECT DISTINCT tgfoid FROM pg_trigger JOIN (SELECT oid, xmin, proname, prosrc, proowner, prosecdef FROM pg_proc
  WHERE oid >= 16384 AND prorettype = 'trigger'::regtype
    AND pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'frescor_cache')) routine ON routine.oid = tgfoid
    WHERE starts_with(proname, 'keys_') = (kind = 'keys') AND (targets IS NULL OR tgrelid = ANY (targets) AND tgnargs = 0 AND tgparentid = 0));
  followed regclass[] := ARRAY(SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgfoid = ANY (routines));
  routine oid;
BEGIN
  CALL frescor_cache.lock_tables(followed, 'ACCESS EXCLUSIVE');
  FOREACH routine IN ARRAY routines LOOP
    EXECUTE format('DROP FUNCTION %s CASCADE', routine::regprocedure);
  END LOOP;
  CALL frescor_cache.drop_unused();
END $frescor$;

DO $frescor$
DECLARE
  home regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('frescor_outbox') AND relkind = 'r');
  routines oid[] := ARRAY(SELECT oid FROM pg_proc
    WHERE proname LIKE 'frescor\_follow\_%' AND proconfig @> ARRAY['search_path=' || home]);
  locked regclass[];
  readers text;
  name text;
BEGIN
  IF home IS NULL THEN RETURN; END IF;
  CALL frescor_cache.drop_unused();
  -- Writers lock their table and then the outbox, so holding only the outbox could deadlock them.
  locked := ARRAY(SELECT DISTINCT tgrelid::regclass FROM pg_trigger WHERE tgfoid = ANY (routines));
  CALL frescor_cache.lock_tables(locked, 'SHARE ROW EXCLUSIVE');
  CALL frescor_cache.lock_tables('{frescor_outbox, frescor_pruning, frescor_followers}', 'ACCESS EXCLUSIVE');

  -- The roles that could prune the outbox are the app's own.
  SELECT string_agg(oid::regrole::text, ', ') INTO readers FROM pg_roles WHERE oid IN (
    SELECT grantee FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
    WHERE pg_class.oid = 'frescor_outbox'::regclass AND privilege_type = 'DELETE');

  INSERT INTO frescor_cache.outbox SELECT xid, tags, written_at FROM frescor_outbox;
  INSERT INTO frescor_cache.followers SELECT * FROM frescor_followers ON CONFLICT DO NOTHING;
  UPDATE frescor_cache.pruning SET pruned_through = greatest(pruned_through, (SELECT pruned_through FROM frescor_pruning));
  FOREACH name IN ARRAY ARRAY['outbox', 'pruning', 'followers'] LOOP
    EXECUTE format('DROP TABLE %1$s.frescor_%2$s; CREATE VIEW %1$s.frescor_%2$s AS SELECT * FROM frescor_cache.%2$s', home, name);
    -- Default privileges may have opened the view to others.
    EXECUTE format('REVOKE ALL ON %s.frescor_%s FROM %s', home, name, (
      SELECT concat_ws(', ', 'PUBLIC', string_agg(grantee::regrole::text, ', ')) FROM pg_class, aclexplode(relacl)
      WHERE oid = format('%s.frescor_%s', home, name)::regclass AND grantee NOT IN (0, relowner)));
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %s.frescor_%s TO %s', home, name, readers);
  END LOOP;
  EXECUTE format('GRANT USAGE ON SCHEMA frescor_cache TO %1$s;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA frescor_cache TO %1$s', readers);

  -- The old triggers work on until each table's own SQL replaces them, and go if our schema does.
  FOR name IN SELECT routine::regprocedure FROM unnest(routines) routine LOOP
    EXECUTE format('ALTER FUNCTION %s SECURITY DEFINER SET search_path = pg_catalog, %s, pg_temp', name, home);
    EXECUTE format('ALTER FUNCTION %s SET SCHEMA frescor_cache', name);
  END LOOP;
END $frescor$;

CALL frescor_cache.follow_tags('"users"', '{"table":"users","tags":["user:{id}",{"tag":"handle:{handle}","columns":["id"]}],"ignore":["follower_count","password_hash"]}');
CALL frescor_cache.follow_tags('"tokens"', '{"table":"tokens","tags":["token:{hash}"],"ignore":[]}');
CALL frescor_cache.follow_tags('"events"', '{"table":"events","tags":["event:{id}",{"tag":"events-in:{city_key}","columns":["id","starts_at"]},{"tag":"events-all","columns":["id","starts_at","city"]},{"tag":"events-by:{organizer_id}","columns":["id","created_at"]}],"ignore":["view_count"]}');
CALL frescor_cache.follow_tags('"posts"', '{"table":"posts","tags":["post:{id}",{"tag":"timeline:{author_id}","columns":["id","created_at","sponsored"]},{"tag":"posts-about:{event_id}","columns":["id","created_at"]}],"ignore":["like_count"]}');
CALL frescor_cache.follow_tags('"post_hashtags"', '{"table":"post_hashtags","tags":["hashtag:{tag}"],"ignore":[]}');
CALL frescor_cache.follow_tags('"sponsorships"', '{"table":"sponsorships","tags":["sponsorships"],"ignore":[]}');
CALL frescor_cache.follow_tags('"likes"', '{"table":"likes","tags":["like:{user_id}:{post_id}"],"ignore":[]}');
CALL frescor_cache.follow_tags('"follows"', '{"table":"follows","tags":["following:{follower_id}","followers:{followee_id}"],"ignore":[]}');
CALL frescor_cache.follow_tags('"sessions"', '{"table":"sessions","tags":["session:{user_id}"],"ignore":[]}');
CALL frescor_cache.follow_tags('"notifications"', '{"table":"notifications","tags":["inbox:{recipient_id}"],"ignore":[]}');
