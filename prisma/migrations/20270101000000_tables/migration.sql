-- The form in which cities are compared; equal to cityKey in src/app/catalog/city-key.ts.
-- lower() depends on the database's locale, so the letters are spelled out.
CREATE FUNCTION city_key(city text) RETURNS text LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN btrim(regexp_replace(replace(
  translate(
    regexp_replace(normalize(city, NFKD), '[\u0300-\u036f\u00ad\u200b\u200e\u200f\u2060\ufeff]', '', 'g'),
    'ABCDEFGHIJKLMNOPQRSTUVWXYZÆÐØÞøĐđĦħıŁłŊŒŦƁƂƄƆƇƉƊƋƎƏƐƑƓƔƖƗƘƜƝƟƢƤƦƧƩƬƮƱƲ'
    'ƳƵƷƸƼǤǶǷȜȠȢȤȺȻȽȾɁɃɄɅɆɈɊɌɎͰͲͶͿΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩςϏϘϚϜϞϠϢϤϦϨϪϬϮϷϺϽ'
    'ϾϿЂЄЅІЈЉЊЋЏАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯѠѢѤѦѨѪѬѮѰѲѴѸѺѼѾҀҊҌҎҐҒҔҖҘҚҜҞҠ'
    'ҢҤҦҨҪҬҮҰҲҴҶҸҺҼҾӀӃӅӇӉӋӍӔӘӠӨӶӺӼӾԀԂԄԆԈԊԌԎԐԒԔԖԘԚԜԞԠԢԤԦԨԪԬԮԱԲԳԴԵԶԷԸԹԺԻԼԽԾԿՀ'
    'ՁՂՃՄՅՆՇՈՉՊՋՌՍՎՏՐՑՒՓՔՕՖ‘’',
    'abcdefghijklmnopqrstuvwxyzæðoþoddhhillŋœŧɓƃƅɔƈɖɗƌǝəɛƒɠɣɩɨƙɯɲɵƣƥʀƨʃƭʈʊʋ'
    'ƴƶʒƹƽǥƕƿȝƞȣȥⱥȼƚⱦɂƀʉʌɇɉɋɍɏͱͳͷϳαβγδεζηθικλμνξοπρστυφχψωσϗϙϛϝϟϡϣϥϧϩϫϭϯϸϻͻ'
    'ͼͽђєѕіјљњћџабвгдежзиклмнопрстуфхцчшщъыьэюяѡѣѥѧѩѫѭѯѱѳѵѹѻѽѿҁҋҍҏґғҕҗҙқҝҟҡ'
    'ңҥҧҩҫҭүұҳҵҷҹһҽҿӏӄӆӈӊӌӎӕәӡөӷӻӽӿԁԃԅԇԉԋԍԏԑԓԕԗԙԛԝԟԡԣԥԧԩԫԭԯաբգդեզէըթժիլխծկհ'
    'ձղճմյնշոչպջռսվտրցւփքօֆ'''''
  ), 'ß', 'ss'), '[ \t\n\r]+', ' ', 'g'));

-- A row's place in a list, as text that sorts like (at, id); read by src/app/common/position.ts.
CREATE FUNCTION list_position(at timestamptz, id bigint) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN lpad(to_hex((date_part('epoch', at) * 1000)::bigint), 12, '0') || lpad(to_hex(id), 16, '0');

CREATE TABLE users (
  id bigserial PRIMARY KEY,
  handle text NOT NULL CHECK (handle ~ '^[a-z0-9_]+$'),
  password_hash text NOT NULL DEFAULT '',
  display_name text NOT NULL,
  bio text,
  avatar_url text,
  follower_count integer NOT NULL DEFAULT 0,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE UNIQUE INDEX users_handle_key ON users (handle);

CREATE TABLE tokens (
  hash text PRIMARY KEY,
  user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  expires_at timestamptz(3) NOT NULL
);
CREATE INDEX ON tokens (user_id);
CREATE INDEX ON tokens (expires_at);

CREATE TABLE sign_in_failures (
  key text PRIMARY KEY,
  points integer NOT NULL DEFAULT 0,
  expire bigint
);

CREATE TABLE events (
  id bigserial PRIMARY KEY,
  organizer_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  title text NOT NULL,
  description text NOT NULL DEFAULT '',
  city text NOT NULL,
  city_key text NOT NULL GENERATED ALWAYS AS (city_key(city)) STORED,
  starts_at timestamptz(3) NOT NULL CHECK (isfinite(starts_at)),
  price_cents integer NOT NULL DEFAULT 0 CHECK (price_cents >= 0),
  view_count bigint NOT NULL DEFAULT 0,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX ON events (starts_at, id);
CREATE INDEX ON events (city_key, starts_at, id);
CREATE INDEX ON events (organizer_id, created_at, id);

CREATE TABLE view_batches (
  id uuid PRIMARY KEY,
  saved_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE posts (
  id bigserial PRIMARY KEY,
  author_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  event_id bigint REFERENCES events ON DELETE SET NULL ON UPDATE CASCADE,
  body text NOT NULL,
  sponsored boolean NOT NULL DEFAULT false,
  like_count integer NOT NULL DEFAULT 0,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP
    CHECK (created_at >= 'epoch' AND isfinite(created_at))
);
CREATE INDEX ON posts (author_id, sponsored, created_at, id);
CREATE INDEX ON posts (event_id, created_at, id);

CREATE TABLE post_hashtags (
  post_id bigint NOT NULL REFERENCES posts ON DELETE CASCADE ON UPDATE CASCADE,
  tag text NOT NULL,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (post_id, tag)
);
CREATE INDEX ON post_hashtags (tag, created_at, post_id);
CREATE INDEX ON post_hashtags (created_at);

CREATE TABLE sponsorships (
  post_id bigint PRIMARY KEY REFERENCES posts ON DELETE CASCADE ON UPDATE CASCADE,
  ends_at timestamptz(3) NOT NULL
);

CREATE TABLE likes (
  post_id bigint NOT NULL REFERENCES posts ON DELETE CASCADE ON UPDATE CASCADE,
  user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (post_id, user_id)
);
CREATE INDEX ON likes (user_id);
CREATE INDEX ON likes (created_at, post_id);

CREATE TABLE follows (
  follower_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  followee_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (follower_id, followee_id),
  CHECK (follower_id <> followee_id)
);
CREATE INDEX ON follows (follower_id, created_at, followee_id);
CREATE INDEX ON follows (followee_id, created_at, follower_id);

CREATE TABLE sessions (
  user_id bigint PRIMARY KEY REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  scroll_position integer NOT NULL DEFAULT 0,
  scroll_version bigint NOT NULL DEFAULT 0,
  drafts jsonb NOT NULL DEFAULT '{}',
  expires_at timestamptz(3) NOT NULL
);

CREATE TYPE notification_kind AS ENUM ('FOLLOW', 'LIKE', 'MENTION');

CREATE TABLE notifications (
  id bigserial PRIMARY KEY,
  recipient_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  actor_id bigint NOT NULL REFERENCES users ON DELETE CASCADE ON UPDATE CASCADE,
  kind notification_kind NOT NULL,
  post_id bigint REFERENCES posts ON DELETE CASCADE ON UPDATE CASCADE,
  read boolean NOT NULL DEFAULT false,
  created_at timestamptz(3) NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX ON notifications (recipient_id, created_at, id);
CREATE INDEX ON notifications (recipient_id, read);
CREATE INDEX ON notifications (post_id);
-- Liking or following again after taking it back notifies nobody a second time.
CREATE UNIQUE INDEX notifications_once ON notifications (actor_id, recipient_id, kind, coalesce(post_id, 0));

-- How much demo data `frescor seed` has written.
CREATE TABLE seed_progress (
  kind text PRIMARY KEY,
  done integer NOT NULL
);

-- Counters are kept by triggers, so that cascades and plain SQL keep them right too.

CREATE FUNCTION count_likes() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    UPDATE posts SET like_count = 0 WHERE like_count <> 0;
  END IF;
  IF TG_OP IN ('DELETE', 'UPDATE') THEN
    UPDATE posts SET like_count = like_count - change.n
    FROM (SELECT post_id, count(*) AS n FROM removed GROUP BY 1) change WHERE id = change.post_id;
  END IF;
  IF TG_OP IN ('INSERT', 'UPDATE') THEN
    UPDATE posts SET like_count = like_count + change.n
    FROM (SELECT post_id, count(*) AS n FROM added GROUP BY 1) change WHERE id = change.post_id;
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER count_insert AFTER INSERT ON likes REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_likes();
CREATE TRIGGER count_update AFTER UPDATE ON likes REFERENCING OLD TABLE AS removed NEW TABLE AS added EXECUTE FUNCTION count_likes();
CREATE TRIGGER count_delete AFTER DELETE ON likes REFERENCING OLD TABLE AS removed EXECUTE FUNCTION count_likes();
CREATE TRIGGER count_truncate AFTER TRUNCATE ON likes EXECUTE FUNCTION count_likes();

CREATE FUNCTION count_follows() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    UPDATE users SET follower_count = 0 WHERE follower_count <> 0;
  END IF;
  IF TG_OP IN ('DELETE', 'UPDATE') THEN
    UPDATE users SET follower_count = follower_count - change.n
    FROM (SELECT followee_id, count(*) AS n FROM removed GROUP BY 1) change WHERE id = change.followee_id;
  END IF;
  IF TG_OP IN ('INSERT', 'UPDATE') THEN
    UPDATE users SET follower_count = follower_count + change.n
    FROM (SELECT followee_id, count(*) AS n FROM added GROUP BY 1) change WHERE id = change.followee_id;
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER count_insert AFTER INSERT ON follows REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_follows();
CREATE TRIGGER count_update AFTER UPDATE ON follows REFERENCING OLD TABLE AS removed NEW TABLE AS added EXECUTE FUNCTION count_follows();
CREATE TRIGGER count_delete AFTER DELETE ON follows REFERENCING OLD TABLE AS removed EXECUTE FUNCTION count_follows();
CREATE TRIGGER count_truncate AFTER TRUNCATE ON follows EXECUTE FUNCTION count_follows();
