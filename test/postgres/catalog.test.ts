// DDL fires no trigger, so replicas must find it in the catalog.
import { describe, expect, test } from 'vitest';
import { followTable, outboxSql } from '../../src/index.js';
import { Outbox } from '../../src/postgres/outbox.js';
import { TestClock } from '../engine/clock.js';
import { eventually } from '../support/index.js';
import { cacheItems } from './cached.js';
import { emittedBy, majorVersion, startCatalog, useDatabase } from './world.js';

const db = useDatabase();
const items = followTable({
  table: 'items',
  tags: ['item:{id}', 'kind:{kind}'],
  ignore: ['views'],
});
const PLAIN = `CREATE TYPE mood AS ENUM ('calm');
  CREATE TABLE items (id int, kind text, views int, note text, mood mood);
  INSERT INTO items VALUES (1, 'a', 0, 'b', 'calm')`;
const PARTITIONED = `CREATE TABLE items (id int, kind text, views int) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF items FOR VALUES FROM (0) TO (10); CREATE TABLE other (LIKE items)`;

async function watch(create = PLAIN) {
  await db.sql(`${create}; ${outboxSql} ${items.sql}`);
  const watched = await startCatalog(db, [items]);
  const told: string[] = [];
  watched.events.on('table', (_, problem) => told.push(problem ?? 'resumed'));
  watched.events.on('coarse', (_, problem) => told.push(problem));
  /** The tags that the next check emits. */
  async function after(statement: string) {
    await db.sql(statement);
    return emittedBy(db, watched.catalog.refresh);
  }
  return { ...watched, told, after };
}

describe('a change of rows that fires no trigger invalidates the table, which stays cached', () => {
  test.each([
    'ALTER TABLE items ALTER note TYPE text USING upper(note)',
    'ALTER TABLE items ALTER id TYPE bigint USING id + 1',
    'ALTER TABLE items ADD price int DEFAULT 5',
    'ALTER TABLE items DROP note',
    'ALTER TABLE items RENAME note TO remark',
    `ALTER TYPE mood RENAME VALUE 'calm' TO 'quiet'`,
    'ALTER TABLE items DISABLE TRIGGER frescor_delete; DELETE FROM items; ALTER TABLE items ENABLE ALWAYS TRIGGER frescor_delete',
    'ALTER TABLE items RENAME TO away; ALTER TABLE away RENAME TO items',
    'CREATE POLICY none ON items USING (false)',
    `INSERT INTO items VALUES (2); TRUNCATE frescor_cache.outbox`,
  ])('%s', async (statement) => {
    const { after, suspended, told } = await watch();
    expect(await after(statement)).toEqual(['table:items']);
    expect(await after('SELECT')).toEqual([]);
    expect([...suspended, ...told]).toEqual([]);
    await db.sql(`INSERT INTO items VALUES (7, 'x')`);
    expect(await emittedBy(db, `UPDATE items SET kind = 'y' WHERE id = 7`)).toContain('item:7');
  });

  test('partitions that are made, emptied, attached, detached and dropped', async () => {
    const { after, suspended } = await watch(PARTITIONED);
    for (const statement of [
      'CREATE TABLE high PARTITION OF items FOR VALUES FROM (10) TO (20)',
      'TRUNCATE high',
      'ALTER TABLE items ATTACH PARTITION other DEFAULT',
      'ALTER TABLE items DETACH PARTITION low',
      'DROP TABLE high',
    ]) {
      expect([statement, await after(statement)]).toEqual([statement, ['table:items']]);
      expect(suspended).toEqual(new Set());
    }
  });

  test('a partition that came and went between two checks', async () => {
    const { after } = await watch(PARTITIONED);
    await db.sql('ALTER TABLE items ATTACH PARTITION other FOR VALUES FROM (10) TO (20)');
    await db.sql('ALTER TABLE items DETACH PARTITION other');
    // Postgres publishes its counts a little later.
    await eventually(async () => expect(await after('SELECT FROM items')).toEqual(['table:items']));
  });

  test('also if no replica was running', async () => {
    await watch();
    await db.sql('ALTER TABLE items ADD price int DEFAULT 5');
    expect(await emittedBy(db, () => startCatalog(db, [items]))).toEqual(['table:items']);
    expect(await emittedBy(db, () => startCatalog(db, [items]))).toEqual([]);
  });
});

test('routine work invalidates nothing', async () => {
  const { after } = await watch();
  for (const statement of [
    'VACUUM FREEZE ANALYZE',
    'CREATE INDEX ON items (note)',
    'CREATE TABLE other (id int); CREATE TEMPORARY TABLE scratch (id int)',
    outboxSql + items.sql,
  ]) {
    expect(await after(statement)).toEqual([]);
  }
});

describe('a table whose writes could go unseen is suspended, until it is mended', () => {
  const OUTBOX = 'ALTER TABLE frescor_cache.outbox';
  const REINSTALL = `DROP TABLE frescor_cache.outbox; ${outboxSql}`;
  const SWAP = `CREATE TABLE next (LIKE items); ALTER TABLE items RENAME TO old; ALTER TABLE next RENAME TO items`;

  test.each([
    ['DROP TRIGGER frescor_update ON items', /missing or off/, items.sql],
    ['DROP TRIGGER frescor_truncate ON items', /missing or off/, items.sql],
    ['ALTER TABLE items DISABLE TRIGGER USER', /or off/, items.sql],
    ['ALTER TABLE items ENABLE TRIGGER USER', /or off/, items.sql],
    ['ALTER TABLE items ENABLE REPLICA TRIGGER frescor_insert', /missing or off/, items.sql],
    [SWAP, /missing or off/, items.sql],
    ['CREATE TABLE child () INHERITS (items)', /triggers of child/, items.sql],
    [
      'ALTER TABLE items ALTER kind TYPE inet USING NULL',
      /"kind".*type/,
      'ALTER TABLE items ALTER kind TYPE text',
    ],
    ['ALTER TABLE items ALTER kind TYPE boolean USING NULL', /"kind".*type/, items.sql],
    ['DROP TABLE frescor_cache.outbox', /do not exist/, outboxSql],
    ['DROP SCHEMA frescor_cache CASCADE', /do not exist/, outboxSql + items.sql],
    [
      'ALTER SCHEMA frescor_cache RENAME TO moved',
      /do not exist/,
      'ALTER SCHEMA moved RENAME TO frescor_cache',
    ],
    [`${OUTBOX} RENAME tags TO labels`, /altered/, REINSTALL],
    [`${OUTBOX} ADD CHECK (false) NOT VALID`, /altered/, REINSTALL],
    [`TRUNCATE frescor_cache.outbox; ${OUTBOX} ADD needed int NOT NULL`, /altered/, REINSTALL],
    [`${OUTBOX} ALTER xid DROP DEFAULT`, /altered/, REINSTALL],
  ])('%s', async (damage, problem, repair) => {
    const { catalog, suspended, told } = await watch();
    await db.sql(damage);
    await db.sql('INSERT INTO items VALUES (2), (3); UPDATE items SET note = id; TRUNCATE items');
    await catalog.refresh();
    await db.sql('CREATE TABLE unrelated ()');
    await catalog.refresh();
    expect(suspended).toEqual(new Set(['table:items']));
    expect(catalog.suspended()).toEqual({ items: expect.stringMatching(problem) });

    await db.sql(repair);
    await catalog.refresh();
    await eventually(() => expect(suspended).toEqual(new Set()));
    expect(catalog.suspended()).toBeUndefined();
    expect(told).toEqual([expect.stringMatching(problem), 'resumed']);
    // A connection's first write after a change of type emits the table's tag.
    await db.sql('INSERT INTO items VALUES (8)');
    expect(await emittedBy(db, 'INSERT INTO items VALUES (9)')).toContain('item:9');
  });

  test('and a replica still starts', async () => {
    await watch();
    await db.sql(SWAP);
    expect((await startCatalog(db, [items])).suspended).toEqual(new Set(['table:items']));
  });
});

test.each([
  ['RENAME kind TO sort', 'kind'],
  ['DROP kind', 'kind'],
  ['DROP views', 'views'],
])('after %s, writes go on and invalidate the whole table', async (change, column) => {
  const { after, suspended, told } = await watch();
  await after(`UPDATE items SET note = 'warm'; ALTER TABLE items ${change}`);
  expect(await emittedBy(db, `UPDATE items SET note = 'new'`)).toEqual(['table:items']);
  expect(suspended).toEqual(new Set());
  expect(told).toEqual([expect.stringContaining(`"${column}" is gone`)]);
});

test('generated columns are followed if they are stored, and refused in a tag if virtual', async () => {
  const doubled = followTable({ table: 't', tags: ['t:{twice}'] });
  const create = (kind: string) =>
    db.sql(`DROP TABLE IF EXISTS t; CREATE TABLE t (id int, twice int GENERATED ALWAYS AS (id * 2) ${kind});
      ${outboxSql} ${doubled.sql} INSERT INTO t VALUES (1)`);
  await create('STORED');
  expect(await emittedBy(db, 'UPDATE t SET id = 2')).toEqual(['t:2', 't:4']);
  const refusal = (await majorVersion(db)) >= 18 ? /virtual column "twice"/ : /syntax error/;
  await expect(create('VIRTUAL')).rejects.toThrow(refusal);
});

test('a malformed outbox row stalls nothing', async () => {
  await watch();
  const outbox = new Outbox(db.sql, 'test');
  const { cursor } = await outbox.read(undefined);
  await db.sql(`INSERT INTO frescor_cache.outbox (tags, written_at) VALUES
    ('{NULL,a}', now()), ('{}', now()), ('{{b,c},{d,NULL}}', '-infinity'), ('{""}', 'infinity')`);
  const page = await outbox.read(cursor);
  expect([...page.changes.values()].flat()).toEqual(['a', 'b', 'c', 'd', '']);
  expect([page.behind, Number.isFinite(page.lagMs)]).toEqual([false, true]);

  await db.sql(`INSERT INTO frescor_cache.outbox (tags) VALUES (ARRAY[repeat('x', 40000000)])`);
  const flooded = await outbox.read(page.cursor);
  expect([flooded.behind, (await outbox.read(flooded.cursor)).behind]).toEqual([true, false]);
});

test('a cache serves no old row while a table is in doubt, says so once, and then caches again', async () => {
  await db.sql(`${PLAIN}; ${outboxSql} ${items.sql}`);
  const clock = new TestClock();
  const warnings: string[] = [];
  const logger = { info() {}, warn: (line: string) => warnings.push(line) };
  const { cache, read, isCached } = await cacheItems(db, { tables: [items], clock, logger });
  expect(await isCached(1)).toBe(true);

  await db.sql(`DROP TRIGGER frescor_update ON items; UPDATE items SET note = 'unseen'`);
  clock.skip(2000);
  expect(await read(1)).toContain('unseen');
  await db.sql(`UPDATE items SET note = 'again'`);
  expect(await read(1)).toContain('again');
  expect(cache.status().suspended).toEqual({ items: expect.stringContaining('missing or off') });

  await db.sql(items.sql);
  clock.skip(2000);
  await eventually(async () => expect(await isCached(1)).toBe(true));
  expect(cache.status().suspended).toBeUndefined();
  expect(warnings).toEqual([expect.stringContaining('Table "items" is not being cached')]);
});
