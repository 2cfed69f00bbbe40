-- The library's outboxSql, then the output of `frescor schema --triggers`.
CREATE TABLE IF NOT EXISTS frescor_outbox (
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  id bigint GENERATED ALWAYS AS IDENTITY,
  tags text[] NOT NULL,
  written_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  PRIMARY KEY (xid, id)
);
-- The triggers run as whoever writes.
GRANT INSERT ON frescor_outbox TO PUBLIC;

-- One row: what the next pruning may delete, and how far the last one went.
CREATE TABLE IF NOT EXISTS frescor_pruning (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  snapshot pg_snapshot NOT NULL DEFAULT pg_current_snapshot(),
  taken_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  pruned_through timestamptz
);
INSERT INTO frescor_pruning DEFAULT VALUES ON CONFLICT DO NOTHING;

-- One row for each follower of the outbox: whom it feeds, and how far it has come.
CREATE TABLE IF NOT EXISTS frescor_followers (
  name text PRIMARY KEY,
  identity text NOT NULL,
  epoch text NOT NULL,
  checkpoint jsonb NOT NULL
);

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."id", r."handle", r."follower_count", r."password_hash" FROM "users" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_users"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["user:{id}",{"tag":"handle:{handle}","columns":["id"]}],"ignore":["follower_count","password_hash"]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('user:', r."id"::text)),
        (concat('handle:', r."handle"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('user:', r."id"::text)),
        (concat('handle:', r."handle"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('user:', o."id"::text), concat('user:', n."id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row', 'follower_count', 'password_hash'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row', 'follower_count', 'password_hash'])::text),
        (ARRAY[concat('handle:', o."handle"::text), concat('handle:', n."handle"::text)],
          ROW(o."handle", o."id")::text IS DISTINCT FROM ROW(n."handle", n."id")::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:users'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:users'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"users"';
  follow regprocedure := '"frescor_follow_users"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."hash" FROM "tokens" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_tokens"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["token:{hash}"],"ignore":[]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('token:', r."hash"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('token:', r."hash"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('token:', o."hash"::text), concat('token:', n."hash"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:tokens'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:tokens'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"tokens"';
  follow regprocedure := '"frescor_follow_tokens"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."id", r."city_key", r."starts_at", r."city", r."organizer_id", r."created_at", r."view_count" FROM "events" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_events"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["event:{id}",{"tag":"events-in:{city_key}","columns":["id","starts_at"]},{"tag":"events-all","columns":["id","starts_at","city"]},{"tag":"events-by:{organizer_id}","columns":["id","created_at"]}],"ignore":["view_count"]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('event:', r."id"::text)),
        (concat('events-in:', r."city_key"::text)),
        (concat('events-all')),
        (concat('events-by:', r."organizer_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('event:', r."id"::text)),
        (concat('events-in:', r."city_key"::text)),
        (concat('events-all')),
        (concat('events-by:', r."organizer_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('event:', o."id"::text), concat('event:', n."id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row', 'view_count'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row', 'view_count'])::text),
        (ARRAY[concat('events-in:', o."city_key"::text), concat('events-in:', n."city_key"::text)],
          ROW(o."city_key", o."id", o."starts_at")::text IS DISTINCT FROM ROW(n."city_key", n."id", n."starts_at")::text),
        (ARRAY[concat('events-all'), concat('events-all')],
          ROW(o."id", o."starts_at", o."city")::text IS DISTINCT FROM ROW(n."id", n."starts_at", n."city")::text),
        (ARRAY[concat('events-by:', o."organizer_id"::text), concat('events-by:', n."organizer_id"::text)],
          ROW(o."organizer_id", o."id", o."created_at")::text IS DISTINCT FROM ROW(n."organizer_id", n."id", n."created_at")::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:events'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:events'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"events"';
  follow regprocedure := '"frescor_follow_events"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."id", r."author_id", r."created_at", r."sponsored", r."event_id", r."like_count" FROM "posts" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_posts"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["post:{id}",{"tag":"timeline:{author_id}","columns":["id","created_at","sponsored"]},{"tag":"posts-about:{event_id}","columns":["id","created_at"]}],"ignore":["like_count"]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('post:', r."id"::text)),
        (concat('timeline:', r."author_id"::text)),
        (concat('posts-about:', r."event_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('post:', r."id"::text)),
        (concat('timeline:', r."author_id"::text)),
        (concat('posts-about:', r."event_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('post:', o."id"::text), concat('post:', n."id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row', 'like_count'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row', 'like_count'])::text),
        (ARRAY[concat('timeline:', o."author_id"::text), concat('timeline:', n."author_id"::text)],
          ROW(o."author_id", o."id", o."created_at", o."sponsored")::text IS DISTINCT FROM ROW(n."author_id", n."id", n."created_at", n."sponsored")::text),
        (ARRAY[concat('posts-about:', o."event_id"::text), concat('posts-about:', n."event_id"::text)],
          ROW(o."event_id", o."id", o."created_at")::text IS DISTINCT FROM ROW(n."event_id", n."id", n."created_at")::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:posts'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:posts'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"posts"';
  follow regprocedure := '"frescor_follow_posts"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."tag" FROM "post_hashtags" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_post_hashtags"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["hashtag:{tag}"],"ignore":[]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('hashtag:', r."tag"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('hashtag:', r."tag"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('hashtag:', o."tag"::text), concat('hashtag:', n."tag"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:post_hashtags'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:post_hashtags'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"post_hashtags"';
  follow regprocedure := '"frescor_follow_post_hashtags"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM 1 FROM "sponsorships" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_sponsorships"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["sponsorships"],"ignore":[]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('sponsorships'))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('sponsorships'))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('sponsorships'), concat('sponsorships')],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:sponsorships'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:sponsorships'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"sponsorships"';
  follow regprocedure := '"frescor_follow_sponsorships"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."user_id", r."post_id" FROM "likes" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_likes"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["like:{user_id}:{post_id}"],"ignore":[]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('like:', r."user_id"::text, ':', r."post_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('like:', r."user_id"::text, ':', r."post_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('like:', o."user_id"::text, ':', o."post_id"::text), concat('like:', n."user_id"::text, ':', n."post_id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:likes'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:likes'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"likes"';
  follow regprocedure := '"frescor_follow_likes"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."follower_id", r."followee_id" FROM "follows" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_follows"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["following:{follower_id}","followers:{followee_id}"],"ignore":[]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('following:', r."follower_id"::text)),
        (concat('followers:', r."followee_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('following:', r."follower_id"::text)),
        (concat('followers:', r."followee_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('following:', o."follower_id"::text), concat('following:', n."follower_id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text),
        (ARRAY[concat('followers:', o."followee_id"::text), concat('followers:', n."followee_id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:follows'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:follows'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"follows"';
  follow regprocedure := '"frescor_follow_follows"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."user_id" FROM "sessions" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_sessions"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["session:{user_id}"],"ignore":[]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('session:', r."user_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('session:', r."user_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('session:', o."user_id"::text), concat('session:', n."user_id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:sessions'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:sessions'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"sessions"';
  follow regprocedure := '"frescor_follow_sessions"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM r."recipient_id" FROM "notifications" r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_notifications"() RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows {"tags":["inbox:{recipient_id}"],"ignore":[]}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM new_rows r, LATERAL (VALUES
        (concat('inbox:', r."recipient_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ARRAY(
      SELECT DISTINCT v.tag FROM old_rows r, LATERAL (VALUES
        (concat('inbox:', r."recipient_id"::text))
      ) v (tag) LIMIT 1001);
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('inbox:', o."recipient_id"::text), concat('inbox:', n."recipient_id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY['table:notifications'];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:notifications'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
DO $frescor$
DECLARE
  followed regclass := '"notifications"';
  follow regprocedure := '"frescor_follow_notifications"()';
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN WITH RECURSIVE family (member) AS (
      SELECT followed UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON %s
      REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_insert', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON %s
      REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_update', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON %s
      REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_delete', part);
    EXECUTE format('CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON %s
       FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_truncate', part);
  END LOOP;
END $frescor$;

