import type { Key } from './history.js';

const USERS = 20;
const EVENTS = 1000;
export const CITIES = 25;
export const PAGES_A_CITY = 2;

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

/** Hottest first. */
export const EVENT_IDS = upTo(EVENTS);
/** Cities in which each new event goes to the top, so that a list has a version too. */
export const GROWING_LISTS = upTo(5).map((number) => `Growing ${number}`);
export const ALL_KEYS: Key[] = [...EVENT_IDS, ...GROWING_LISTS];

export const organizerOf = (key: Key) => (typeof key === 'number' ? (key % USERS) + 1 : 1);
export const tokenOf = (user: number) => `token${user}`;

/** Creates whichever users, tokens and events are missing. */
export const fillSql = (version: number) => `
  INSERT INTO users (id, handle, display_name)
  SELECT n, 'user' || n, 'User ' || n FROM generate_series(1, ${USERS}) n ON CONFLICT DO NOTHING;
  INSERT INTO tokens
  SELECT encode(sha256(('token' || n)::bytea), 'hex'), n, now() + '1 day'
  FROM generate_series(1, ${USERS}) n ON CONFLICT DO NOTHING;
  INSERT INTO events (id, organizer_id, title, city, starts_at, price_cents)
  SELECT n, n % ${USERS} + 1, 'Event ' || n, 'City ' || n % ${CITIES},
    now() + make_interval(days => n), ${version}
  FROM generate_series(1, ${EVENTS}) n ON CONFLICT DO NOTHING;
  SELECT setval('events_id_seq', greatest(nextval('events_id_seq'), 10000000))`;

/** Adds past events, which no list shows, until there are `count` events. Each costs its id. */
export const padSql = (count: number) => `
  INSERT INTO events (id, organizer_id, title, description, city, starts_at, price_cents)
  SELECT n, 1, 'Event ' || n, repeat(md5(n::text), 4), 'Past', '2000-01-01', n
  FROM generate_series(${EVENTS + 1}, ${count}) n`;

/** The version of each key that exists. */
export const VERSIONS_SQL = `
  SELECT id::text AS key, price_cents AS version FROM events WHERE id <= ${EVENTS}
  UNION ALL
  SELECT city, max(price_cents) FROM events WHERE id > 10000000 GROUP BY city`;
