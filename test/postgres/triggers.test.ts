import pg from 'pg';
import { beforeEach, describe, expect, test } from 'vitest';
import { Engine } from '../../src/engine/engine.js';
import type { TableDeclaration } from '../../src/postgres/follow-table.js';
import { fillTagTemplate, parseTagTemplate } from '../../src/common/tags.js';
import { dropOutboxSql, followTable, outboxSql } from '../../src/index.js';
import { emittedBy, startCatalog, useDatabase } from './world.js';

const db = useDatabase();
beforeEach(() => db.sql(outboxSql));

async function follow(create: string, declaration: TableDeclaration) {
  const table = followTable(declaration);
  await db.sql(`${create}; ${table.sql}`);
  expect((await startCatalog(db, [table])).suspended).toEqual(new Set());
  return table;
}

const emitted = (text: string, values?: unknown[]) => emittedBy(db, text, values);

const ITEMS = {
  table: 'items',
  tags: ['item:{id}', { tag: 'city:{city}', columns: ['price'] }],
  ignore: ['views'],
};
const followItems = () =>
  follow(
    `CREATE TABLE items (id int PRIMARY KEY, city text, price int, name text, views int);
     INSERT INTO items VALUES (1, 'lima', 5, 'lamp', 0), (2, 'oslo', 5, 'kite', 0)`,
    ITEMS,
  );

describe('a statement emits the tags of its old and new rows', () => {
  test.each([
    [`INSERT INTO items VALUES (3, 'rome')`, 'city:rome item:3'],
    [`INSERT INTO items VALUES (3, NULL)`, 'city: item:3'],
    [`DELETE FROM items WHERE id = 1`, 'city:lima item:1'],
    [`UPDATE items SET name = NULL`, 'item:1 item:2'],
    [`UPDATE items SET name = 'lamp'`, 'item:2'],
    [`UPDATE items SET price = 6 WHERE id = 1`, 'city:lima item:1'],
    [`UPDATE items SET city = 'rome' WHERE id = 1`, 'city:lima city:rome item:1'],
    [`UPDATE items SET id = 3 WHERE id = 1`, 'item:1 item:3'],
    [`UPDATE items SET views = 1, name = 'drum' WHERE id = 1`, 'item:1'],
    [`UPDATE items SET views = 1`, ''],
    [`DELETE FROM items WHERE id = 9`, ''],
    [`BEGIN; DELETE FROM items; ROLLBACK`, ''],
    [`BEGIN; SAVEPOINT s; DELETE FROM items WHERE id = 1; RELEASE s; COMMIT`, 'city:lima item:1'],
    [
      `INSERT INTO items VALUES (1, 'lima'), (3, 'rome') ON CONFLICT (id) DO UPDATE SET name = ''`,
      'city:rome item:1 item:3',
    ],
    [
      `SET LOCAL session_replication_role = replica; DELETE FROM items WHERE id = 1`,
      'city:lima item:1',
    ],
    [`TRUNCATE items`, 'table:items'],
  ])('%s', async (statement, tags) => {
    await followItems();
    expect((await emitted(statement)).join(' ')).toBe(tags);
  });
});

test('past 1,000 rows, a transaction emits the one that all entries of its table carry', async () => {
  const items = await followItems();
  const insert = `INSERT INTO items SELECT n, 'lima' FROM generate_series($1::int, $2) n`;
  expect(await emitted(insert, [1001, 2000])).toHaveLength(1001);
  const bulk = await emitted(insert, [2001, 5000]);
  expect(bulk).toHaveLength(1002);
  expect(bulk).toContain('table:items');
  expect(await emitted('UPDATE items SET views = 7')).toEqual([]);
  expect(await emitted('UPDATE items SET price = 7')).toContain('table:items');
  expect(await emitted('DELETE FROM items')).toContain('table:items');

  const engine = new Engine({ sql: db.sql, tables: [items] });
  expect(engine.withTableTags(['city:lima'])).toEqual(['city:lima', 'table:items']);
  expect(engine.withTableTags(['other:1'])).toEqual(['other:1']);
});

test.each([
  ['CASCADE', 'DELETE FROM items WHERE id = 1', 'city:lima item:1 parts-of:1'],
  ['SET NULL', 'DELETE FROM items WHERE id = 1', 'city:lima item:1 parts-of: parts-of:1'],
  ['CASCADE', 'TRUNCATE items CASCADE', 'table:items table:parts'],
])('ON DELETE %s reaches the child table: %s', async (action, statement, tags) => {
  await followItems();
  await follow(
    `CREATE TABLE parts (item int REFERENCES items ON DELETE ${action});
     INSERT INTO parts VALUES (1), (2)`,
    { table: 'parts', tags: ['parts-of:{item}'] },
  );
  expect((await emitted(statement)).join(' ')).toBe(tags);
});

describe('names', () => {
  test.each([
    ['Order', '"Order"'],
    ['select', '"select"'],
    [`it's "odd"; 100%s \\ $$ é`, `"it's ""odd""; 100%s \\ $$ é"`],
    ['public.Order Lines', 'public."Order Lines"'],
  ])('the table %s', async (table, quoted) => {
    await follow(`CREATE TABLE ${quoted} (id int)`, { table, tags: [`it's \\ 100%:{id}`] });
    expect(await emitted(`INSERT INTO ${quoted} VALUES (1)`)).toEqual([`it's \\ 100%:1`]);
    expect(await emitted(`TRUNCATE ${quoted}`)).toEqual([`table:${table.toLowerCase()}`]);
  });

  test('two long table names that begin alike', async () => {
    const [one, two] = ['one', 'two'].map((end) => `${'é'.repeat(28)}${end}`);
    await follow(`CREATE TABLE ${one} (id int)`, { table: one, tags: ['one:{id}'] });
    await follow(`CREATE TABLE ${two} (id int)`, { table: two, tags: ['two:{id}'] });
    expect(await emitted(`INSERT INTO ${one} VALUES (1)`)).toEqual(['one:1']);
  });

  test.each(['userId', 'order', 'found', 'new', 'tag', 'tags', 'changed', 'o', 'n', 'r', 'v'])(
    'the column %s',
    async (column) => {
      const odd = `it's "odd"`;
      await follow(`CREATE TABLE t ("${column}" int, "it's ""odd""" int)`, {
        table: 't',
        tags: [`a:{${column}}`, { tag: 'b', columns: [column] }],
        ignore: [odd],
      });
      expect(await emitted('INSERT INTO t VALUES (1)')).toEqual(['a:1', 'b']);
      expect(await emitted(`UPDATE t SET "${column}" = 2`)).toEqual(['a:1', 'a:2', 'b']);
      expect(await emitted(`UPDATE t SET "it's ""odd""" = 2`)).toEqual([]);
    },
  );

  test('a misspelt column fails the migration', async () => {
    const declaration = { table: 't', tags: ['a:{idd}'] };
    await expect(follow('CREATE TABLE t (id int)', declaration)).rejects.toThrow(/idd/);
  });
});

describe('every key that finds a row gives the tag that the row emits', () => {
  const uuid = '00eebc99-9c0b-4ef8-bb6d-6bb9bd380a11';
  test.each<[string, unknown[]]>([
    ['bigint', [9_007_199_254_740_993n, '9007199254740993', '09007199254740993']],
    ['int', [7, '007', '+7', ' 7', '7\n']],
    ['int', [-7, '-07']],
    ['int', [0, '-0', '00']],
    ['numeric(6, 2)', [1.5, '1.50', '01.500']],
    ['numeric(6, 2)', [100, '100.']],
    ['uuid', [uuid, uuid.toUpperCase(), uuid.replaceAll('-', ''), `{${uuid}}`]],
    ['boolean', [true]],
    ['char(5)', ['ab', 'ab   ']],
    ['date', ['2027-01-31']],
    ['text', [`São "Paulo", {it's} \\ a:007 *\n😀 ΟΔΟΣ`]],
    ['text', ['']],
    ['text', ['long '.repeat(5000)]],
  ])('%s, case %#', async (type, keys) => {
    await follow(`CREATE TABLE t (id ${type})`, { table: 't', tags: ['t:{id}:x'] });
    await db.sql('INSERT INTO t VALUES ($1)', [keys[0]]);
    for (const key of keys) {
      expect(await db.sql('SELECT FROM t WHERE id = $1', [key])).toHaveLength(1);
    }
    // The writer's own settings must not change the spelling.
    const tags = await emitted(`SET LOCAL datestyle = 'German'; DELETE FROM t`);
    for (const key of keys) {
      expect([fillTagTemplate(parseTagTemplate('t:{id}:x'), () => key)]).toEqual(tags);
    }
  });
});

test.each([
  ['json', '{"a": 1}', '{"a": 2}'],
  ['json', '"\\u0000"', '"\\u0000b"'],
  ['point', '(1,1)', '(1,2)'],
  ['bytea', '\\x00', '\\x01'],
  ['text[]', '{NULL}', '{"NULL"}'],
  ['float8', '0.1', '0.10000000000000002'],
])('a change to a %s column, from %s, is seen', async (type, before, after) => {
  await follow(`CREATE TABLE t (id int, value ${type})`, { table: 't', tags: ['t:{id}'] });
  await db.sql('INSERT INTO t VALUES (1, $1)', [before]);
  const update = `SET LOCAL extra_float_digits = 0; UPDATE t SET value = '${after}'`;
  expect(await emitted(update)).toEqual([expect.stringMatching(/^(t:1|table:t)$/)]);
});

test('a tag on a column with several spellings is refused', async () => {
  await db.sql(
    `CREATE DOMAIN moment AS timestamptz; CREATE DOMAIN code AS int; CREATE DOMAIN short_code AS code`,
  );
  const declaration = { table: 't', tags: ['t:{id}'] };
  for (const type of 'timestamptz timestamp time interval inet int[] float8 money jsonb bytea moment'.split(
    ' ',
  )) {
    await expect(follow(`CREATE TABLE t (id ${type})`, declaration)).rejects.toThrow(
      /"id".*several spellings/,
    );
  }
  await follow('CREATE TABLE t (id short_code)', declaration);
  expect(await emitted('INSERT INTO t VALUES (7)')).toEqual(['t:7']);
});

test('a large value is not fetched to see that it is unchanged, and its changes are seen', async () => {
  const large = `(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 2000))`;
  await follow(
    `CREATE TABLE t (id int, views int, a text, b text); INSERT INTO t VALUES (1, 0, ${large}, ${large})`,
    { table: 't', tags: ['t:{id}'], ignore: ['views'] },
  );
  // A new connection has no counts left over from the insert.
  const client = new pg.Client(db.url);
  await client.connect();
  const fetched = `SELECT pg_stat_get_xact_blocks_fetched(reltoastrelid)::int AS blocks FROM pg_class WHERE oid = 't'::regclass`;
  let results: any;
  const count = async () => (results = await client.query(`UPDATE t SET views = 1; ${fetched}`));
  expect(await emittedBy(db, count).finally(() => client.end())).toEqual([]);
  expect(results[1].rows).toEqual([{ blocks: 0 }]);

  for (const change of [`a = ${large}`, 'a = b, b = a', `a = 'small'`, 'a = b', 'b = NULL']) {
    expect(await emitted(`UPDATE t SET views = views + 1, ${change}`)).toEqual(['t:1']);
  }
});

test('a transaction of many rows uses one subtransaction, and a rollback loses no later tag', async () => {
  await followItems();
  const many = `INSERT INTO items SELECT generate_series(10, 2000)`;
  expect(
    await emitted(
      `BEGIN; SAVEPOINT s; ${many}; ROLLBACK TO s; DELETE FROM items WHERE id = 1; COMMIT`,
    ),
  ).toEqual(['city:lima', 'item:1']);
  await db.sql(`TRUNCATE frescor_cache.outbox; INSERT INTO items SELECT generate_series(10, 500)`);
  expect(await db.sql('SELECT DISTINCT xmin::text FROM frescor_cache.outbox')).toHaveLength(2);
});

describe('partitions', () => {
  const PARTITIONED = `CREATE TABLE t (id int, name text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20) PARTITION BY HASH (id);
    CREATE TABLE higher PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0)`;
  const declaration = { table: 't', tags: ['t:{id}'] };

  test('are followed, whether a write names them or their parent', async () => {
    await follow(PARTITIONED, declaration);
    expect(await emitted('INSERT INTO t VALUES (1)')).toEqual(['t:1']);
    expect(await emitted('UPDATE t SET id = 11')).toEqual(['t:1', 't:11']);
    expect(await emitted(`UPDATE higher SET name = 'new'`)).toEqual(['t:11']);
    expect(await emitted('TRUNCATE low')).toEqual(['table:t']);
  });

  test('that are made or attached later are followed', async () => {
    await follow(PARTITIONED, declaration);
    await db.sql(`CREATE TABLE later PARTITION OF t DEFAULT; CREATE TABLE other (name text, id int);
      ALTER TABLE t ATTACH PARTITION other FOR VALUES FROM (20) TO (30)`);
    const asReplica = 'SET LOCAL session_replication_role = replica';
    expect(await emitted(`${asReplica}; INSERT INTO later VALUES (99)`)).toEqual(['t:99']);
    expect(await emitted(`${asReplica}; INSERT INTO other VALUES ('', 21)`)).toEqual(['t:21']);
  });

  test('may be a table that was followed before its parent took its name', async () => {
    const table = await follow('CREATE TABLE t (id int)', declaration);
    await db.sql(`ALTER TABLE t RENAME TO first; CREATE TABLE t (id int) PARTITION BY RANGE (id);
      ${table.sql} ALTER TABLE t ATTACH PARTITION first DEFAULT`);
    expect(await emitted('INSERT INTO t VALUES (1)')).toEqual(['t:1']);
  });

  test('cannot be followed without their parent', async () => {
    await expect(follow(PARTITIONED, { ...declaration, table: 'low' })).rejects.toThrow(/parent/);
  });
});

test('the SQL can be run twice, and its removal leaves nothing behind', async () => {
  const items = await followItems();
  await db.sql(outboxSql + items.sql);
  await db.sql('TRUNCATE frescor_cache.outbox; DELETE FROM items WHERE id = 1');
  expect(await db.sql('SELECT FROM frescor_cache.outbox')).toHaveLength(1);

  await db.sql(items.dropSql + dropOutboxSql + items.dropSql + dropOutboxSql);
  await db.sql('DELETE FROM items');
  const names = await db.sql(`SELECT relname AS name FROM pg_class
    UNION SELECT nspname FROM pg_namespace UNION SELECT proname FROM pg_proc UNION SELECT tgname FROM pg_trigger`);
  expect(names.filter(({ name }) => name.includes('frescor'))).toEqual([]);
});

describe('start-up', () => {
  const verify = async (changes: Partial<TableDeclaration> = {}) =>
    (await startCatalog(db, [followTable({ ...ITEMS, ...changes })])).catalog.suspended();

  test.each([
    ['DROP TABLE frescor_cache.outbox', /outboxSql/],
    [followTable(ITEMS).dropSql, /"items".*missing or off/],
  ])('is refused if a migration is missing, case %#', async (statement, message) => {
    await followItems();
    await db.sql(statement);
    await expect(verify()).rejects.toThrow(message);
  });

  test.each<Partial<TableDeclaration>>([
    { tags: ['name:{name}'] },
    { tags: ['item:{city}:{id}'] },
    { tags: ['city:{city}'] },
    { tags: [{ tag: 'city:{city}', columns: ['price', 'name'] }] },
    { tags: [{ tag: 'item:{id}', columns: ['views'] }] },
    { ignore: [] },
  ])('is refused if the migration for %j was forgotten', async (changes) => {
    await followItems();
    await expect(verify(changes)).rejects.toThrow(/in a migration/);
  });

  test.each<Partial<TableDeclaration>>([
    { tags: ['item:{id}'] },
    { tags: [{ tag: 'item:{id}', columns: ['name'] }] },
    { tags: [{ tag: 'city:{city}', columns: [] }] },
    { ignore: ['views', 'name'] },
  ])('accepts %j, as an old replica may need less than the triggers give', async (changes) => {
    await followItems();
    await expect(verify(changes)).resolves.toBeUndefined();
  });
});
