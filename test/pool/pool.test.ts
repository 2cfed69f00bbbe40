import { AsyncLocalStorage } from 'node:async_hooks';
import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { createCache } from '../../src/index.js';
import { followSql } from '../../src/postgres/follow-sql.js';
import { eventually, freshDatabase, startRedis } from '../support/index.js';
import { followedDatabase, openCache } from './world.js';

const DDL = `
  CREATE TABLE item (id int PRIMARY KEY, box int, name text, at timestamptz, data jsonb, raw bytea);
  CREATE INDEX ON item (box);
  INSERT INTO item SELECT n, n % 3, 'item ' || n, '2020-01-01T12:00Z'::timestamptz - n * interval '1.5 s',
    '{"list": [1]}', '\\x01' FROM generate_series(1, 9) n`;
const NAME = 'SELECT name FROM item WHERE id = $1';
const RENAME = 'UPDATE item SET name = $2 WHERE id = $1';

function signal() {
  let resolve!: () => void;
  return { promise: new Promise<void>((done) => (resolve = done)), resolve };
}

async function setUp(options?: Parameters<typeof openCache>[1], more = '') {
  const db = await followedDatabase(`${DDL}; ${more}`);
  const cached = await openCache(db, options);
  const nameOf = async (id: unknown) => (await cached.read(NAME, [id]))[0]?.name;
  return { db, nameOf, ...cached };
}

describe('a read', () => {
  test('stays cached until its own row is written, however its key is spelled', async () => {
    const { pool, nameOf, cost } = await setUp();
    const spellings = [1, '1', 1n, '01', ' +1 '];
    const readAll = () => Promise.all(spellings.map(nameOf));
    await readAll();
    await pool.query(RENAME, [2, 'other']);
    expect(await cost(readAll)).toBe(0);
    await pool.query(RENAME, [1, 'new']);
    expect(await readAll()).toEqual(spellings.map(() => 'new'));
  });

  test("equals pg's own result in every form of call, and is the caller's own", async () => {
    const types = { getTypeParser: (oid: number) => (text: string) => `${oid}:${text}` };
    const { pool, raw, inQuery, cost } = await setUp();
    const text = 'SELECT *, 1 AS "__proto__", name AS id FROM item WHERE id = $1';
    const forms = [
      (on: any) => on.query(text, [1]),
      (on: any) => on.query({ text, values: [1], rowMode: 'array' }),
      (on: any) => on.query({ text, types, name: 'named' }, [1]),
      (on: any) => new Promise((done) => on.query(text, [1], (_: any, got: any) => done(got))),
    ];
    const shown = (result: any) => {
      const { command, rowCount, oid, rows, fields, constructor } = result;
      return { command, rowCount, oid, rows, fields, constructor };
    };
    const first: any = await inQuery(() => forms[0]!(pool));
    first.rows[0].data.list.push(2);
    first.rows[0].raw[0] = 9;
    first.fields[0].name = 'changed';
    for (const form of forms) {
      const expected = shown(await form(raw));
      const hit = async () => expect(shown(await inQuery(() => form(pool)))).toEqual(expected);
      expect(await cost(hit)).toBe(0);
    }
  });

  test("is parsed with the pool's own parsers", async () => {
    const types = { getTypeParser: () => (text: string) => `<${text}>` };
    const db = await followedDatabase(DDL);
    const { read } = await openCache(db, { config: { types: types as any } });
    for (let turn = 0; turn < 2; turn++)
      expect(await read(NAME, [1])).toEqual([{ name: '<item 1>' }]);
  });

  test('that hits takes no connection and no turn of the event loop', async () => {
    const { pool, raw, inQuery, nameOf } = await setUp({ config: { max: 1 } });
    await nameOf(1);
    const held = await raw.connect();
    await inQuery(async () => {
      let turned = false;
      setImmediate(() => (turned = true));
      const client = await pool.connect();
      expect((await client.query(NAME, [1])).rows).toEqual([{ name: 'item 1' }]);
      client.release();
      expect(turned).toBe(false);
    });
    held.release();
  });

  test('outside an operation passes through', async () => {
    const { pool, nameOf, cost } = await setUp();
    await nameOf(1);
    expect(await cost(() => pool.query(NAME, [1]))).toBe(1);
  });

  test('of "now" is never kept, unless it is only a key', async () => {
    const { read, cost } = await setUp({}, 'CREATE INDEX ON item (name)');
    const twice = (text: string) => cost(() => read(text, ['now']).then(() => read(text, ['now'])));
    expect(await twice('SELECT id FROM item WHERE at < $1')).toBe(2);
    expect(await twice('SELECT id FROM item WHERE name = $1')).toBe(1);
  });

  test('that fails gives each caller an error of its own, as pg gave it', async () => {
    const { read, raw } = await setUp();
    const text = 'SELECT id FROM item WHERE id IN ($1, $2)';
    await read(text, [1, 2]);
    const values = [1, 2 ** 40];
    const expected = await raw.query(text, values).catch((error) => error);
    const errors = await Promise.all([1, 2, 3].map(() => read(text, values).catch((e) => e)));
    expect(new Set(errors).size).toBe(3);
    for (const error of errors) expect({ ...error }).toEqual({ ...expected });
  });

  test('is answered when more misses wait than the cache would queue', async () => {
    const { nameOf } = await setUp({ rebuilds: { concurrency: 1, queue: 1 } });
    const ids = [1, 2, 3, 4, 5, 6];
    expect(await Promise.all(ids.map(nameOf))).toEqual(ids.map((id) => `item ${id}`));
  });

  test('that is too large to keep is sent once for each call', async () => {
    const { read, cost, cache } = await setUp();
    const large = () => read('SELECT repeat(name, 200000) AS big FROM item WHERE id = 1');
    expect((await large())[0].big).toHaveLength(1_200_000);
    expect(await cost(large)).toBe(1);
    expect(cache.sqlCache!.shapes()[0]!.reason).toContain('megabyte');
  });
});

describe('a count attached to each row', () => {
  const MORE = 'CREATE TABLE vote (item_id int REFERENCES item)';
  const PAGE = `SELECT id, votes FROM item LEFT JOIN
    (SELECT item_id, count(*)::int AS votes FROM vote GROUP BY item_id) v ON item_id = id
    ORDER BY item.id LIMIT 1 OFFSET 1`;

  test('depends on the rows that were shown, on every replica', async () => {
    const { url: redis } = await startRedis();
    const { db, pool, read, cost } = await setUp({ redis }, MORE);
    const other = await openCache(db, { redis });
    for (const on of [read, other.read]) await on(PAGE);
    await pool.query('INSERT INTO vote VALUES (1), (3)');
    expect(await cost(() => read(PAGE))).toBe(0);
    await pool.query('INSERT INTO vote VALUES (2)');
    for (const on of [other.read, read]) expect(await on(PAGE)).toEqual([{ id: 2, votes: 1 }]);
  });

  test("is not taken from a query that began before the caller's own write", async () => {
    const { pool, raw, read, inQuery } = await setUp({}, MORE);
    const [answered, held] = [signal(), signal()];
    const client: any = await raw.connect();
    const { query } = client;
    client.query = async (call: any) => {
      const result = await query(call);
      if (call.text === PAGE) {
        client.query = query;
        answered.resolve();
        await held.promise;
      }
      return result;
    };
    client.release();
    await inQuery(async () => {
      const early = read(PAGE);
      await answered.promise;
      await pool.query('INSERT INTO vote VALUES (2)');
      const late = pool.query(PAGE);
      held.resolve();
      expect(await early).toEqual([{ id: 2, votes: null }]);
      expect((await late).rows).toEqual([{ id: 2, votes: 1 }]);
    });
  });
});

describe('a write through the pool', () => {
  test('shows at once on another replica, which shares entries through Redis', async () => {
    const { url: redis } = await startRedis();
    const one = await setUp({ redis });
    const other = await openCache(one.db, { redis });
    await one.nameOf(1);
    await eventually(async () => {
      other.cache.engine.memory.clear();
      await one.nameOf(1);
      one.cache.engine.memory.clear();
      expect(await other.cost(() => other.read(NAME, [1]))).toBe(0);
    });
    for (let turn = 0; turn < 10; turn++) {
      await one.pool.query(RENAME, [1, `${turn}`]);
      expect(await other.read(NAME, [1])).toEqual([{ name: `${turn}` }]);
    }
  });

  test('is seen by its own transaction alone until it commits', async () => {
    const { pool, inQuery, nameOf } = await setUp();
    await nameOf(1);
    for (const [end, name, after] of [
      ['ROLLBACK', 'undone', 'item 1'],
      ['COMMIT', 'done', 'done'],
      ['COMMIT AND CHAIN', 'chained', 'chained'],
    ]) {
      const before = await nameOf(1);
      await inQuery(async () => {
        const client = await pool.connect();
        await client.query('BEGIN');
        await client.query(RENAME, [1, name]);
        expect((await client.query(NAME, [1])).rows).toEqual([{ name }]);
        expect(await nameOf(1)).toBe(before);
        await client.query(end!);
        expect(await nameOf(1)).toBe(after);
        await client.query('ROLLBACK');
        client.release();
      });
    }
  });

  test('inside a function, or before an error, shows at once', async () => {
    const more = `CREATE FUNCTION rename(text) RETURNS int LANGUAGE sql AS 'UPDATE item SET name = $1 RETURNING 1'`;
    const { pool, nameOf } = await setUp({}, more);
    await nameOf(1);
    await pool.query(`SELECT rename('called')`);
    expect(await nameOf(1)).toBe('called');
    const failing = pool.query(`BEGIN; UPDATE item SET name = 'kept'; COMMIT; SELECT 1 / 0`);
    await expect(failing).rejects.toThrow('division');
    expect(await nameOf(1)).toBe('kept');
  });

  test('that changes a definition shows at once', async () => {
    const view = 'CREATE OR REPLACE VIEW some_items AS SELECT id FROM item WHERE box = ';
    const { pool, read, catchUp, cost } = await setUp({}, `${view} 1`);
    const least = async () => (await read('SELECT min(id) FROM some_items'))[0].min;
    expect(await least()).toBe(1);
    await pool.query(`${view} 2`);
    expect(await least()).toBe(2);
    await catchUp();
    await least();
    expect(await cost(least)).toBe(0);
    await pool.query('DELETE FROM item WHERE id = 2');
    expect(await least()).toBe(5);
  });

  test('is not held up while the app occupies every connection', async () => {
    const { raw, nameOf, db, catchUp } = await setUp({ config: { max: 1 } });
    await nameOf(1);
    const held = await raw.connect();
    await db.sql(RENAME, [1, 'new']);
    await catchUp();
    held.release();
    expect(await nameOf(1)).toBe('new');
  });
});

describe('a connection that was changed', () => {
  const ZONED = 'SELECT at::text, name FROM item WHERE id = 1';
  const OTHER = `CREATE SCHEMA other; CREATE TABLE other.item AS SELECT id, at, 'other' AS name FROM item;
    CREATE FUNCTION move() RETURNS text LANGUAGE sql AS $$ SELECT set_config('search_path', 'other', false) $$`;

  test.each([
    ["SET TIME ZONE 'Asia/Tokyo'", 'RESET ALL'],
    ['SET search_path = other', 'RESET search_path'],
    ["SELECT set_config('DateStyle', 'German', false)", 'DISCARD ALL'],
    ['SELECT move()', 'RESET ALL'],
    ['SET ROLE pg_monitor', 'RESET ROLE'],
    ['CREATE TEMP TABLE item AS TABLE other.item', 'DROP TABLE item'],
    ["BEGIN; UPDATE item SET name = 'open'", 'ROLLBACK'],
  ])('by %s gives its own answers until %s', async (change, undo) => {
    const { pool, read, cost, db, catchUp } = await setUp({ config: { max: 1 } }, OTHER);
    const plain = new pg.Client(db.url);
    await plain.connect();
    const outcome = (rows: Promise<any>) => rows.catch((error) => error.message);
    const usual = await read(ZONED);
    await plain.query(change);
    const expected = await outcome(plain.query(ZONED).then(({ rows }) => rows));
    await plain.end();
    expect(expected).not.toEqual(usual);

    const client = await pool.connect();
    await client.query(change);
    client.release();
    expect(await outcome(read(ZONED))).toEqual(expected);
    await pool.query(undo);
    await catchUp();
    expect(await read(ZONED)).toEqual(usual);
    expect(await cost(() => read(ZONED))).toBe(0);
  });

  test("through the app's own pool fills no entry", async () => {
    const { raw, read } = await setUp({ config: { max: 1 } }, OTHER);
    await raw.query('SELECT move()');
    expect((await read(ZONED))[0].name).toBe('other');
    await raw.query('RESET ALL');
    expect((await read(ZONED))[0].name).toBe('item 1');
    await raw.query('SET search_path = other');
    expect((await read(ZONED))[0].name).toBe('other');
  });

  test.each(['listener', 'subclass'])('for each caller, by a %s, is never shared', async (way) => {
    const tenant = new AsyncLocalStorage<string>();
    const setUpFor = (client: pg.PoolClient, schema = 'DEFAULT') =>
      client.query(`SET search_path = ${schema}`);
    let current: string | undefined;
    class TenantPool extends pg.Pool {
      override connect(callback?: any): any {
        if (callback) return super.connect(callback);
        const schema = tenant.getStore();
        return super.connect().then((client) => setUpFor(client, schema).then(() => client));
      }
    }
    const Pool = way === 'subclass' ? TenantPool : pg.Pool;
    const { raw, read } = await setUp({ Pool, config: { max: 1 } }, OTHER);
    if (way === 'listener') raw.on('acquire', (client) => void setUpFor(client, current));
    for (const schema of [undefined, undefined, 'other', 'other', undefined]) {
      current = schema;
      const [{ name }] = await tenant.run(schema!, () => read(ZONED));
      expect(name).toBe(schema ?? 'item 1');
    }
  });

  test('to what it was already takes no connection, and is set on one that differs', async () => {
    const { pool, raw, read, cost, inQuery } = await setUp({ config: { max: 1 } });
    const set = ['SELECT set_config($1, $2, false)', ['DateStyle', 'ISO']] as [string, string[]];
    const { rows, fields } = await raw.query(...set);
    const usual = await read(ZONED);
    const setAndRead = () =>
      inQuery(async () => {
        const client = await pool.connect();
        expect(await client.query(...set)).toMatchObject({ rows, fields });
        expect((await client.query(ZONED)).rows).toEqual(usual);
        client.release();
      });
    expect(await cost(setAndRead)).toBe(0);
    await pool.query("SET DateStyle = 'German'");
    await setAndRead();
  });

  test('for one transaction leaves the rest cached', async () => {
    const { pool, read, cost, inQuery } = await setUp({}, OTHER);
    await read(ZONED);
    await inQuery(async () => {
      const client = await pool.connect();
      await client.query('BEGIN');
      await client.query('SET LOCAL search_path = other');
      expect((await client.query(ZONED)).rows[0].name).toBe('other');
      await client.query('COMMIT');
      client.release();
    });
    expect(await cost(() => read(ZONED))).toBe(0);
  });

  test('for the whole pool is cached, apart from pools with other settings', async () => {
    const { url: redis } = await startRedis();
    const { db, read } = await setUp({ redis }, OTHER);
    const onConnect = (client: pg.ClientBase) => client.query('SET search_path = other');
    const other = await openCache(db, { redis, config: { onConnect } as pg.PoolConfig });
    expect((await read(ZONED))[0].name).toBe('item 1');
    expect((await other.read(ZONED))[0].name).toBe('other');
    expect(await other.cost(() => other.read(ZONED))).toBe(0);
  });
});

describe('a client', () => {
  test('runs statements in order, and otherwise behaves as its connection does', async () => {
    const { pool, inQuery } = await setUp();
    expect(pool).toBeInstanceOf(pg.Pool);
    await inQuery(async () => {
      const client = await pool.connect();
      expect(client).toBeInstanceOf(pg.Client);
      expect(client.escapeLiteral("'")).toBe("''''");
      const heard = new Promise((resolve) => client.once('notification', resolve));
      const [before, , after] = await Promise.all([
        client.query({ name: 'name', text: NAME, values: [1] }),
        client.query(RENAME, [1, 'new']),
        client.query({ name: 'name', values: [1] } as any),
      ]);
      expect([before.rows, after.rows]).toEqual([[{ name: 'item 1' }], [{ name: 'new' }]]);
      await client.query("LISTEN news; NOTIFY news, 'hello'");
      expect(await heard).toMatchObject({ payload: 'hello' });
      const streamed = client.query(new pg.Query(NAME, [2]));
      expect(await new Promise((resolve) => streamed.on('row', resolve))).toEqual({
        name: 'item 2',
      });
      client.release();
      expect(() => client.release()).toThrow('already been released');
    });
    await eventually(() => expect(pool.idleCount).toBe(pool.totalCount));
    await pool.end();
    await expect(inQuery(() => pool.query(NAME, [1]))).rejects.toThrow('after calling end');
  });
});

describe('statements that seldom come again', () => {
  test('cost Redis nothing, and are kept once they do', async () => {
    const redis = await startRedis();
    const { read, cost, cache } = await setUp({ redis: redis.url });
    const keys = () => cache.engine.tryRedis((client) => client.keys('*sql:*'));
    const since = (ms: number) => read('SELECT id FROM item WHERE at > $1', [new Date(ms)]);
    const inline = (n: number) => read(`SELECT id FROM item WHERE name <> '${n}'`);
    for (let ms = 0; ms < 150; ms++) await since(ms);
    expect(await keys()).toEqual([]);
    for (let n = 0; n < 150; n++) await inline(n);
    for (const again of [() => since(149), () => inline(149)]) {
      for (let turn = 0; turn < 2; turn++) await again();
      expect(await cost(again)).toBe(0);
    }
  });
});

describe('what the operator sees', () => {
  test('is each shape with its dependencies or its reason, and no value', async () => {
    const { read, cache } = await setUp();
    for (const ids of ['41', '41', '41, 42'])
      await read(`SELECT id FROM item WHERE id IN (${ids})`);
    await read(`SELECT random() FROM item WHERE name = 'ann' -- for ann`);
    expect(cache.sqlCache!.shapes()).toMatchObject([
      {
        text: 'SELECT random() FROM item WHERE name = ?',
        passed: 1,
        reason: 'It calls random(), whose result can change while the tables do not.',
      },
      {
        text: 'SELECT id FROM item WHERE id IN (?)',
        dependsOn: ['item by id'],
        hits: 1,
        misses: 2,
      },
    ]);
  });

  test('is one line on how to follow a table, which is cached as soon as it is', async () => {
    const db = await freshDatabase();
    await db.sql(DDL);
    const { read, cost, logs, catchUp, pool } = await openCache(db);
    expect(await cost(() => read(NAME, [1]).then(() => read(NAME, [1])))).toBe(2);
    await pool.query(RENAME, [1, 'new']);
    expect(logs).toEqual([expect.stringMatching(/public\.item .*frescor follow/)]);
    await db.sql(followSql());
    await catchUp();
    await read(NAME, [1]);
    expect(await cost(() => read(NAME, [1]))).toBe(0);
  });
});

test('slips in the options are refused by name', () => {
  for (const pool of ['postgres://localhost/app', new pg.Client(), {}, null]) {
    expect(() => createCache({ pool: pool as any })).toThrow('to be a pg.Pool');
  }
  expect(() => createCache({ pool: new pg.Pool(), sql: async () => [] })).toThrow('no `sql`');
  const wrapped = Object.assign(new pg.Pool(), { query() {} });
  expect(() => createCache({ pool: wrapped as any })).toThrow('round `cache.pool`');
  expect(() => createCache().pool).toThrow('createCache({ pool })');
});
