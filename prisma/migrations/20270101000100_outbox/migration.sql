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

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "id", "handle", "follower_count", "password_hash" FROM "users" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_users"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:users'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "users"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_users"();
ALTER TABLE "users" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "users"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_users"();
ALTER TABLE "users" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "users"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_users"();
ALTER TABLE "users" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "users"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_users"();
ALTER TABLE "users" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "hash" FROM "tokens" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_tokens"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
    frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('token:', o."hash"::text), concat('token:', n."hash"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:tokens'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "tokens"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_tokens"();
ALTER TABLE "tokens" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "tokens"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_tokens"();
ALTER TABLE "tokens" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "tokens"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_tokens"();
ALTER TABLE "tokens" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "tokens"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_tokens"();
ALTER TABLE "tokens" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "id", "city_key", "starts_at", "city", "organizer_id", "created_at", "view_count" FROM "events" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_events"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:events'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "events"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_events"();
ALTER TABLE "events" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "events"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_events"();
ALTER TABLE "events" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "events"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_events"();
ALTER TABLE "events" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "events"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_events"();
ALTER TABLE "events" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "id", "author_id", "created_at", "sponsored", "event_id", "like_count" FROM "posts" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_posts"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:posts'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "posts"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_posts"();
ALTER TABLE "posts" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "posts"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_posts"();
ALTER TABLE "posts" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "posts"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_posts"();
ALTER TABLE "posts" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "posts"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_posts"();
ALTER TABLE "posts" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "tag" FROM "post_hashtags" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_post_hashtags"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
    frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('hashtag:', o."tag"::text), concat('hashtag:', n."tag"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:post_hashtags'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "post_hashtags"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_post_hashtags"();
ALTER TABLE "post_hashtags" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "post_hashtags"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_post_hashtags"();
ALTER TABLE "post_hashtags" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "post_hashtags"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_post_hashtags"();
ALTER TABLE "post_hashtags" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "post_hashtags"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_post_hashtags"();
ALTER TABLE "post_hashtags" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM 1 FROM "sponsorships" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_sponsorships"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
    frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('sponsorships'), concat('sponsorships')],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:sponsorships'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "sponsorships"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_sponsorships"();
ALTER TABLE "sponsorships" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "sponsorships"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_sponsorships"();
ALTER TABLE "sponsorships" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "sponsorships"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_sponsorships"();
ALTER TABLE "sponsorships" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "sponsorships"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_sponsorships"();
ALTER TABLE "sponsorships" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "user_id", "post_id" FROM "likes" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_likes"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
    frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('like:', o."user_id"::text, ':', o."post_id"::text), concat('like:', n."user_id"::text, ':', n."post_id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:likes'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "likes"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_likes"();
ALTER TABLE "likes" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "likes"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_likes"();
ALTER TABLE "likes" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "likes"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_likes"();
ALTER TABLE "likes" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "likes"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_likes"();
ALTER TABLE "likes" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "follower_id", "followee_id" FROM "follows" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_follows"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:follows'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "follows"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_follows"();
ALTER TABLE "follows" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "follows"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_follows"();
ALTER TABLE "follows" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "follows"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_follows"();
ALTER TABLE "follows" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "follows"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_follows"();
ALTER TABLE "follows" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "user_id" FROM "sessions" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_sessions"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
    frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('session:', o."user_id"::text), concat('session:', n."user_id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:sessions'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "sessions"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_sessions"();
ALTER TABLE "sessions" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "sessions"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_sessions"();
ALTER TABLE "sessions" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "sessions"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_sessions"();
ALTER TABLE "sessions" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "sessions"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_sessions"();
ALTER TABLE "sessions" ENABLE ALWAYS TRIGGER frescor_truncate;

-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM "recipient_id" FROM "notifications" LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION "frescor_follow_notifications"() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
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
    frescor_tags := ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        (ARRAY[concat('inbox:', o."recipient_id"::text), concat('inbox:', n."recipient_id"::text)],
          (to_jsonb(o.*) - ARRAY['frescor_row'])::text IS DISTINCT FROM (to_jsonb(n.*) - ARRAY['frescor_row'])::text)
      ) v (tags, changed) WHERE v.changed LIMIT 1001);
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > 1000 THEN
    frescor_tags := ARRAY['table:notifications'];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
CREATE OR REPLACE TRIGGER frescor_insert AFTER INSERT ON "notifications"
  REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_notifications"();
ALTER TABLE "notifications" ENABLE ALWAYS TRIGGER frescor_insert;
CREATE OR REPLACE TRIGGER frescor_update AFTER UPDATE ON "notifications"
  REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_notifications"();
ALTER TABLE "notifications" ENABLE ALWAYS TRIGGER frescor_update;
CREATE OR REPLACE TRIGGER frescor_delete AFTER DELETE ON "notifications"
  REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_notifications"();
ALTER TABLE "notifications" ENABLE ALWAYS TRIGGER frescor_delete;
CREATE OR REPLACE TRIGGER frescor_truncate AFTER TRUNCATE ON "notifications"
  FOR EACH STATEMENT EXECUTE FUNCTION "frescor_follow_notifications"();
ALTER TABLE "notifications" ENABLE ALWAYS TRIGGER frescor_truncate;
