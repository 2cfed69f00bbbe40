// Each statement writes the rows numbered $1 to $2, and derives their contents from that number.
import pg from 'pg';
import * as words from './words.js';

export interface Sizes {
  users: number;
  events: number;
  posts: number;
}

/** Only the latest posts get likes, as only those can trend. */
const LIKED_POSTS = 3000;

const ROWS = 'generate_series($1::int, $2::int) n';

/** A repeatable number from 0 up to 1, for a row and a purpose. */
const chance = (salt: number, row = 'n') =>
  `((hashint8extended(${row}, ${salt}) & 2147483647)::float8 / 2147483648)`;

/** A number from 1 to `count`. The greater the skew, the likelier the first ones. */
const oneTo = (count: number | string, salt: number, skew = 1) =>
  `(1 + floor(${count} * ${chance(salt)} ^ ${skew})::int)`;

const textArray = (items: string[]) => `ARRAY[${items.map(pg.escapeLiteral).join(', ')}]`;

const pick = (items: string[], salt: number, skew = 1) =>
  `(${textArray(items)})[${oneTo(items.length, salt, skew)}]`;

const handleOf = (number: string) => `('demo' || coalesce(nullif(${number}, 1)::text, ''))`;

export const takenHandles = `SELECT handle FROM ${ROWS} JOIN users ON handle = ${handleOf('n')} LIMIT 1`;

export const users = (passwordHash: string) => `
  INSERT INTO users (handle, password_hash, display_name, bio, created_at)
  SELECT ${handleOf('n')}, ${pg.escapeLiteral(passwordHash)},
    ${pick(words.HOSTS, 1)} || ' ' || ${pick(words.NAMES, 2)}, 'A demo account.', now() - interval '1 year'
  FROM ${ROWS}`;

/** Followers are spread by Zipf's law. The first user follows many, to have a feed worth reading. */
export const follows = (sizes: Sizes) => `
  INSERT INTO follows (follower_id, followee_id, created_at)
  SELECT follower.id, followee.id, now() - ${chance(3, 'n * 100::bigint + k')} * interval '300 days'
  FROM ${ROWS}
  CROSS JOIN generate_series(1, CASE n WHEN 1 THEN 60 ELSE 2 + ${oneTo(12, 4)} END) k
  JOIN users follower ON follower.handle = ${handleOf('n')}
  JOIN users followee ON followee.handle =
    ${handleOf(`floor(${sizes.users + 1} ^ ${chance(5, 'n * 100::bigint + k')})::int`)}
  WHERE follower.id <> followee.id
  ON CONFLICT DO NOTHING`;

/** Events start on the half hour, between 10:00 and 22:00 in Brasília, over the next half year. */
export const events = (sizes: Sizes) => `
  INSERT INTO events (organizer_id, title, description, city, starts_at, price_cents)
  SELECT users.id, ${pick(words.EVENT_KINDS, 6)} || ' ' || ${pick(words.VENUES, 7)},
    'A demo event by ' || display_name || '. ' || ${pick(words.DETAILS, 8)},
    ${pick(words.CITIES, 9, 2)},
    date_trunc('day', now(), 'UTC') + (1 + ${oneTo(180, 10)}) * interval '1 day'
      + (25 + ${oneTo(25, 11)}) * interval '30 minutes',
    (${oneTo(30, 12, 2)} - 1) * 500
  FROM ${ROWS} JOIN users ON handle = ${handleOf(oneTo(sizes.users, 13, 2))}
  ORDER BY n`;

/** Posts cover the past 30 days. A fifth have a hashtag, and a tenth are about a demo event. */
export const posts = (sizes: Sizes) => `
  WITH topics AS (
    SELECT ARRAY(SELECT id FROM events WHERE description LIKE 'A demo event%' ORDER BY id LIMIT 200) AS ids
  ), written AS (
    INSERT INTO posts (author_id, event_id, body, created_at)
    SELECT users.id,
      CASE WHEN ${chance(14)} < 0.1 THEN (SELECT ids FROM topics)[${oneTo(200, 15)}] END,
      ${pick(words.REMARKS, 16)} ||
        CASE WHEN ${chance(17)} < 0.2 THEN ' #' || ${pick(words.HASHTAGS, 18, 2)} ELSE '' END,
      now() - (1 - n::float8 / ${sizes.posts + 1}) * interval '30 days'
    FROM ${ROWS} JOIN users ON handle = ${handleOf(oneTo(sizes.users, 19, 2))}
    ORDER BY n RETURNING id, body, created_at
  )
  INSERT INTO post_hashtags (post_id, tag, created_at)
  SELECT id, split_part(body, '#', 2), created_at FROM written WHERE body LIKE '%#%'`;

const DEMO_POSTS = `posts JOIN users author ON author.id = author_id AND author.bio = 'A demo account.'`;

export const likes = (sizes: Sizes) => `
  INSERT INTO likes (post_id, user_id, created_at)
  SELECT n, users.id, at + (now() - at) * ${chance(20, 'n * 100 + k')}
  FROM (
    SELECT posts.id AS n, posts.created_at AS at FROM ${DEMO_POSTS} ORDER BY posts.id DESC LIMIT ${LIKED_POSTS}
  ) latest
  CROSS JOIN generate_series(2, ${oneTo(40, 21, 8)}) k
  JOIN users ON handle = ${handleOf(`1 + floor(${sizes.users} * ${chance(22, 'n * 100 + k')})::int`)}
  ON CONFLICT DO NOTHING`;

/** Advertisements, and a draft and some notifications for the first user. */
export const finishingTouches = `
  WITH advertised AS (
    INSERT INTO posts (author_id, body, sponsored)
    SELECT id, unnest(${textArray(words.ADVERTISEMENTS)}), true FROM users WHERE handle = 'demo2'
    RETURNING id
  )
  INSERT INTO sponsorships (post_id, ends_at) SELECT id, now() + interval '180 days' FROM advertised;

  INSERT INTO sessions (user_id, drafts, expires_at)
  SELECT id, jsonb_build_object('weekend', jsonb_build_object('body', 'Plans for Saturday:', 'updatedAt', now())),
    now() + interval '30 days'
  FROM users WHERE handle = 'demo' ON CONFLICT DO NOTHING;

  INSERT INTO notifications (recipient_id, actor_id, kind, post_id, created_at)
  SELECT users.id, news.* FROM users, LATERAL (
    (SELECT follower_id, 'FOLLOW'::notification_kind, NULL::bigint, created_at FROM follows
     WHERE followee_id = users.id ORDER BY created_at DESC LIMIT 5)
    UNION ALL
    (SELECT user_id, 'LIKE', post_id, likes.created_at FROM likes JOIN posts ON posts.id = post_id
     WHERE author_id = users.id AND user_id <> users.id ORDER BY likes.created_at DESC LIMIT 5)
  ) news
  WHERE handle = 'demo' ON CONFLICT DO NOTHING`;
