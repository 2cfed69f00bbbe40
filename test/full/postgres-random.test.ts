// Random DDL, grants and writes under read traffic. SEEDS=1-200 runs more of them.
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import pg from 'pg';
import { beforeAll, expect, test } from 'vitest';
import { outboxSql } from '../../src/index.js';
import { followKeysSql } from '../../src/postgres/follow-sql.js';
import { TestClock } from '../engine/clock.js';
import { cacheItems, items, readItem } from '../postgres/cached.js';
import { createRole } from '../postgres/world.js';
import {
  defer,
  eventually,
  freshDatabase,
  startRedis,
  type RedisServer,
} from '../support/index.js';

const [first = 1, last = first] = (process.env.SEEDS ?? '1-4').split('-').map(Number);
const SEEDS = Array.from({ length: last - first + 1 }, (_, index) => first + index);
const ROUNDS = 30;
const IDS = [1, 2, 3, 4, 5, 6];
const INSTALL = outboxSql + items.sql + followKeysSql(['items']);

interface Names {
  /** Differs in each step. */
  n: number;
  id: number;
  writer: string;
}

const PARTITIONS = `SELECT inhrelid::regclass FROM pg_inherits WHERE inhparent = 'items'::regclass ORDER BY 1`;
const onAPart = (statement: string) =>
  `DO $$ BEGIN EXECUTE format('${statement}', (${PARTITIONS} LIMIT 1)); END $$`;
const swapIn = (n: number, shape: string, then = '') => `
  CREATE TABLE next (id int, name text, views int) ${shape}; CREATE INDEX ON next (id); ${then}
  INSERT INTO next SELECT id, 'swap ${n}' FROM generate_series(1, 3) id;
  ALTER TABLE items RENAME TO old_${n}; ALTER TABLE next RENAME TO items`;

/** Postgres refuses some of these in some states, and they then count for nothing. */
const CHANGES: ((names: Names) => string)[] = [
  ({ n }) => `ALTER TABLE items ADD extra int DEFAULT ${n}`,
  () => 'ALTER TABLE items DROP extra',
  () => 'ALTER TABLE items ADD twice int GENERATED ALWAYS AS (length(name) * 2) STORED',
  () => 'ALTER TABLE items ADD twice int GENERATED ALWAYS AS (length(name) * 2) VIRTUAL',
  () => 'ALTER TABLE items DROP twice',
  () => 'ALTER TABLE items DROP views',
  () => 'ALTER TABLE items ADD views int',
  ({ n }) => `ALTER TABLE items ALTER name TYPE varchar USING name || ' ${n}'`,
  () => 'ALTER TABLE items ALTER id TYPE bigint USING 7 - id',
  () => 'ALTER TABLE items ALTER id TYPE numeric(9, 2)',
  () => 'ALTER TABLE items ALTER id TYPE float8',
  () => 'ALTER TABLE items ALTER id TYPE int',
  ({ n }) =>
    `ALTER TABLE items RENAME id TO key; UPDATE items SET name = '${n}'; ALTER TABLE items RENAME key TO id`,
  () => 'ALTER TABLE items DISABLE TRIGGER USER',
  () => 'ALTER TABLE items ENABLE TRIGGER USER',
  ({ id }) => `DROP TRIGGER frescor_${['insert', 'update', 'delete'][id % 3]} ON items`,
  ({ n }) => swapIn(n, ''),
  ({ n }) =>
    swapIn(n, 'PARTITION BY LIST (id)', `CREATE TABLE rest_${n} PARTITION OF next DEFAULT;`) +
    `; ${INSTALL}`,
  ({ n, id }) =>
    `DELETE FROM items WHERE id = ${id}; CREATE TABLE part_${n} PARTITION OF items FOR VALUES IN (${id})`,
  ({
    n,
    id,
  }) => `DELETE FROM items WHERE id = ${id}; CREATE TABLE part_${n} (LIKE items INCLUDING GENERATED);
    INSERT INTO part_${n} (id, name) VALUES (${id}, 'attached'); ALTER TABLE items ATTACH PARTITION part_${n} FOR VALUES IN (${id})`,
  ({ n }) =>
    `${onAPart('ALTER TABLE items DETACH PARTITION %s')}; CREATE TABLE rest_${n} PARTITION OF items DEFAULT`,
  () => onAPart('TRUNCATE %s'),
  () => onAPart('DELETE FROM %s'),
  ({ n, id }) =>
    `CREATE TABLE child_${n} () INHERITS (items); INSERT INTO child_${n} (id) VALUES (${id})`,
  () => onAPart('ALTER TABLE %s NO INHERIT items'),
  () => 'VACUUM FULL items',
  () => 'TRUNCATE frescor_cache.outbox',
  () => 'DROP TABLE frescor_cache.outbox',
  () => 'DROP SCHEMA frescor_cache CASCADE',
  () => 'ALTER TABLE frescor_cache.outbox ENABLE ROW LEVEL SECURITY',
  () => 'REVOKE INSERT ON frescor_cache.outbox FROM CURRENT_USER',
  () => `INSERT INTO frescor_cache.outbox (tags) VALUES ('{NULL}')`,
  ({ writer }) => `REVOKE ALL ON SCHEMA frescor_cache FROM PUBLIC, ${writer}`,
  ({ writer }) => `GRANT USAGE ON SCHEMA frescor_cache TO ${writer}`,
  ...Array.from({ length: 8 }, () => () => INSTALL),
];

const WRITES: ((names: Names) => string)[] = [
  ({ n, id }) => `INSERT INTO items (id, name) VALUES (${id}, '${n}')`,
  ({ n, id }) => `UPDATE items SET name = '${n}' WHERE id = ${id}`,
  ({ n, id }) => `UPDATE items SET id = ${(n % IDS.length) + 1} WHERE id = ${id}`,
  ({ id }) => `DELETE FROM items WHERE id = ${id}`,
  ({ n }) =>
    `INSERT INTO items (id) SELECT generate_series(10, 1200); UPDATE items SET name = '${n}'; DELETE FROM items WHERE id >= 10`,
  () => 'TRUNCATE items',
];

const index = (list: unknown[]) => fc.noBias(fc.nat(list.length - 1));
const step = fc.record({
  isWrite: fc.boolean(),
  change: index(CHANGES),
  write: index(WRITES),
  id: index(IDS),
});
const round = fc.array(step, { minLength: 1, maxLength: 4 });

let redis: RedisServer;
beforeAll(async () => {
  redis = await startRedis();
});

test.each(SEEDS)('no write fails, and no read stays stale: seed %i', async (seed) => {
  const db = await freshDatabase();
  const [owner, writer] = [await createRole(db), await createRole(db)];
  await db.sql(
    `ALTER DATABASE ${new URL(db.url).pathname.slice(1)} OWNER TO ${owner.name}; GRANT ALL ON SCHEMA public TO ${owner.name}`,
  );
  await owner.sql(`ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO ${writer.name};
    CREATE TABLE items (id int, name text, views int); CREATE INDEX ON items (id); ${INSTALL}`);
  const pool = new pg.Pool({ connectionString: owner.url }).on('error', () => {});
  defer(() => pool.end());
  const app = {
    sql: async (text: string, values?: unknown[]) => (await pool.query(text, values)).rows,
  };
  const clock = new TestClock();
  const replicas = [
    await cacheItems(app, { redis: redis.url, clock }),
    await cacheItems(app, { redis: redis.url, clock }),
  ];

  const done = new AbortController();
  const traffic = replicas.map(async ({ read }) => {
    while (!done.signal.aborted) {
      // Postgres may choose a read as the victim of a deadlock with DDL.
      await Promise.allSettled([...IDS.map(read), setTimeout(5)]);
    }
  });
  const history: string[] = [];
  let [n, hits] = [0, 0];
  try {
    for (const steps of fc.sample(round, { seed, numRuns: ROUNDS })) {
      for (const { isWrite, change, write, id } of steps) {
        const names = { n: ++n, id: IDS[id], writer: writer.name };
        const statement = isWrite ? WRITES[write](names) : CHANGES[change](names);
        history.push(statement.replace(INSTALL, 'INSTALL'));
        if (isWrite) await writer.sql(statement);
        else await owner.sql(statement).catch(() => history.pop());
      }
      clock.skip(2000);
      const rows = await Promise.all(IDS.map((id) => readItem(db, id)));
      // Entries live for an hour, far longer than the clock moves in all.
      await eventually(async () => {
        clock.advance(500);
        for (const { read } of replicas)
          expect(await Promise.all(IDS.map(read)), history.join('\n')).toEqual(rows);
      }, 5000);
      hits += Number(await replicas[0].isCached(1));
    }
  } finally {
    done.abort();
    await Promise.all(traffic);
  }

  await owner.sql(`DROP SCHEMA IF EXISTS frescor_cache CASCADE; ALTER TABLE items RENAME TO last;
    CREATE TABLE items (id int, views int); ${INSTALL}`);
  await eventually(async () => {
    clock.advance(1000);
    for (const { isCached } of replicas) expect(await isCached(1)).toBe(true);
  });
  if (process.env.SEEDS)
    console.log(
      `Seed ${seed}: ${history.length} steps, and cached after ${hits} of ${ROUNDS} rounds`,
    );
});
