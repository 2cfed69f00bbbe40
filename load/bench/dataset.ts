import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '../../tools/binaries.js';
import { seed } from '../../tools/frescor.js';
import { query, startPostgres, type Postgres } from '../../tools/postgres.js';
import { projectRoot, run } from '../../tools/processes.js';

export const SIZES = {
  small: { users: 200, events: 500, posts: 3000 },
  usual: { users: 10_000, events: 100_000, posts: 100_000 },
  tenfold: { users: 100_000, events: 1_000_000, posts: 1_000_000 },
};

const DATABASE = 'frescor';
export const POSTGRES_SETTINGS = {
  shared_buffers: '1GB',
  shared_preload_libraries: 'pg_stat_statements',
  // Neither a checkpoint nor a vacuum may land in one subject's turn.
  checkpoint_timeout: '1h',
  max_wal_size: '8GB',
  autovacuum: 'off',
};

/** Each of the first events has an organizer of its own, so that reading it finds neither cached. */
export const COLD_EVENTS = 3000;

type Size = typeof SIZES.usual;
export type Dataset = Awaited<ReturnType<typeof createDataset>>;

export const tokenOf = (userId: number) => `bench-${userId}`;

const DROP_OUTBOX_TRIGGERS = `
  DO $$ DECLARE routine regprocedure; BEGIN
    FOR routine IN SELECT DISTINCT tgfoid FROM pg_trigger WHERE tgname LIKE 'frescor%' LOOP
      EXECUTE format('DROP FUNCTION %s CASCADE', routine);
    END LOOP;
  END $$`;

// The outbox is found by name, since another checkout may keep it elsewhere.
const EMPTY_OUTBOX = `
  DO $$ BEGIN
    EXECUTE (SELECT 'TRUNCATE ' || oid::regclass FROM pg_class
      WHERE relkind = 'r' AND relname ~ 'outbox$');
  END $$`;

/** Seeds a database, and signs every user in. */
async function fill(postgres: Postgres, size: Size, checkout: string) {
  console.error(`Seeding ${size.events.toLocaleString('en')} events…`);
  const url = await postgres.createDatabase({ name: DATABASE });
  await seed(
    url,
    Object.entries(size).flatMap(([kind, count]) => [`--${kind}`, String(count)]),
    { checkout },
  );
  await query(
    url,
    `UPDATE events SET organizer_id = id WHERE id <= ${Math.min(COLD_EVENTS, size.users)};
     INSERT INTO tokens (hash, user_id, expires_at)
     SELECT encode(sha256(('bench-' || id)::bytea), 'hex'), id, now() + interval '2 days' FROM users;
     ${EMPTY_OUTBOX}`,
  );
  await query(url, 'VACUUM ANALYZE events, tokens');
}

/** Seeded data is kept for the day, or until the code that made it changes. */
async function startSeeded(size: Size, checkout: string) {
  const hash = createHash('sha256').update(new Date().toDateString());
  hash.update(await run(await findProgram('postgres'), ['--version']));
  hash.update(readFileSync(new URL(import.meta.url)));
  for (const folder of ['prisma/migrations', 'src/app/seed']) {
    const options = { recursive: true, withFileTypes: true } as const;
    for (const entry of readdirSync(join(checkout, folder), options)) {
      if (entry.isFile()) hash.update(readFileSync(join(entry.parentPath, entry.name)));
    }
  }
  const name = `${checkout === projectRoot ? '' : 'baseline-'}${size.events}`;
  const folder = join(projectRoot, '.frescor/bench', name);
  const copy = join(folder, hash.digest('hex').slice(0, 16));
  const options = { durable: true, settings: POSTGRES_SETTINGS };
  if (existsSync(copy)) return startPostgres({ ...options, copyOf: copy });

  const postgres = await startPostgres(options);
  await fill(postgres, size, checkout);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  await postgres.saveCopy(`${copy}.part`);
  renameSync(`${copy}.part`, copy);
  return postgres;
}

/** Starts a Postgres that holds demo data of the given size, as `checkout` lays it out. */
export async function createDataset(size: Size, checkout = projectRoot) {
  const postgres = await startSeeded(size, checkout);
  // The copy's writes would otherwise reach the disk during somebody's turn.
  await run('sync', []);
  const url = new URL(`/${DATABASE}`, postgres.url).href;
  const [facts] = await query<{
    organizers: number[];
    cities: string[];
    feedReader: number;
    feedReaders: number[];
  }>(
    url,
    `SELECT ARRAY(SELECT organizer_id::int FROM events ORDER BY id) AS organizers,
       ARRAY(SELECT city FROM events GROUP BY city ORDER BY count(*) DESC, city) AS cities,
       ARRAY(SELECT follower_id::int FROM follows GROUP BY 1
         ORDER BY abs(count(*) - 50), 1 LIMIT 12) AS "feedReaders",
       id::int AS "feedReader"
     FROM users WHERE handle = 'demo'`,
  );
  if (!facts) throw new Error('The seed made no demo user.');

  return {
    url,
    size,
    /** Busiest first. */
    cities: facts.cities,
    /** Follows about 50 authors. */
    feedReader: facts.feedReader,
    /** Twelve who follow about as many. */
    feedReaders: facts.feedReaders,
    organizerOf: (eventId: number) => facts.organizers[eventId - 1] ?? 0,

    /** A copy for the peers, whose writes must not pay for Frescor's triggers. */
    async copyWithoutTriggers() {
      const copy = await postgres.createDatabase({ template: DATABASE });
      await query(copy, DROP_OUTBOX_TRIGGERS);
      await run('sync', []);
      return copy;
    },
  };
}
