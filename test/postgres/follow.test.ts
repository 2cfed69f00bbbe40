import { describe, expect, test, vi } from 'vitest';
import { follow, type FollowFlags } from '../../src/cli/follow.js';
import { followTable } from '../../src/index.js';
import { followSql } from '../../src/postgres/follow-sql.js';
import { bulkTag, CATALOG_TAG, keyTag, writeTag } from '../../src/postgres/key-tags.js';
import { defer, runCli } from '../support/index.js';
import { createRole, emittedBy, startCatalog, useDatabase } from './world.js';

const db = useDatabase();
const BLOG = `CREATE TABLE "User" (id serial PRIMARY KEY, email text UNIQUE, name text);
  CREATE TABLE "Post" (id int PRIMARY KEY, "authorId" int REFERENCES "User", live boolean, at timestamptz, views int);
  CREATE INDEX ON "Post" (live, views); CREATE INDEX ON "Post" (at); CREATE INDEX ON "User" (lower(name));
  CREATE TABLE _prisma_migrations (id text); CREATE VIEW titles AS SELECT id FROM "Post";
  INSERT INTO "User" (email) VALUES ('a@b.c'), ('d@e.f'); INSERT INTO "Post" VALUES (7, 1, false);`;

async function installed() {
  const { catalog } = await startCatalog(db);
  return Object.fromEntries(
    catalog.keyedTables().map(({ label, keys }) => [label, Object.fromEntries(keys)]),
  );
}

describe('triggers from the catalog', () => {
  async function watch() {
    await db.sql(BLOG + followSql());
    const watched = await startCatalog(db);
    const post = () => watched.catalog.keyedTables().find(({ label }) => label === 'Post');
    return { ...watched, post };
  }

  test('emit the old and new value of each key that has one spelling', async () => {
    const post = (await watch()).post()!;
    expect(await installed()).toEqual({
      User: { id: 'integer', email: 'text' },
      Post: { id: 'integer', authorId: 'integer', live: 'boolean' },
    });
    const keys = [
      ['id', '7'],
      ['authorId', '1'],
      ['authorId', '2'],
      ['live', 'false'],
      ['live', 'true'],
    ];
    expect(await emittedBy(db, 'UPDATE "Post" SET "authorId" = 2, live = true')).toEqual(
      [writeTag(post), ...keys.map(([column, value]) => keyTag(post, column, value))].toSorted(),
    );
    expect(await emittedBy(db, 'TRUNCATE "Post"')).toEqual([bulkTag(post)]);
  });

  test('take any name, and a table with no key', async () => {
    await db.sql(`CREATE TABLE "it's ""$$"" {a} %s \\" ("b {c}: %I'" date, d uuid, PRIMARY KEY (d, "b {c}: %I'"));
      CREATE TABLE log (line text); ${followSql()}`);
    const tables = (await startCatalog(db)).catalog.keyedTables();
    const odd = tables.find(({ keys }) => keys.size === 2)!;
    const insert = `SET LOCAL datestyle = German; INSERT INTO log VALUES ('');
      INSERT INTO "it's ""$$"" {a} %s \\" VALUES ('2027-01-31', gen_random_uuid())`;
    expect(await emittedBy(db, insert)).toEqual(
      expect.arrayContaining([keyTag(odd, `b {c}: %I'`, '2027-01-31'), 'write:log']),
    );
  });

  test('work beside a declaration, and each can be dropped alone', async () => {
    const declared = followTable({ table: 'User', tags: ['user:{id}'] });
    await db.sql(BLOG + followSql(['User']) + declared.sql);
    const rename = () => emittedBy(db, 'UPDATE "User" SET name = random() WHERE id = 1');
    expect(await rename()).toEqual([
      'key:user.email:a@b.c',
      'key:user.id:1',
      'user:1',
      'write:user',
    ]);
    await db.sql(declared.dropSql);
    expect(await rename()).toEqual(['key:user.email:a@b.c', 'key:user.id:1', 'write:user']);
    await db.sql(declared.sql);
    await run([], { drop: true });
    expect(await rename()).toEqual(['user:1']);
  });

  test('are reported as they really are', async () => {
    const { catalog, post, suspended } = await watch();
    await db.sql('ALTER TABLE "Post" ALTER live TYPE text; ALTER TABLE "Post" RENAME TO articles');
    await catalog.refresh();
    expect([...post()!.keys.keys()]).toEqual(['id', 'authorId']);
    await db.sql('ALTER TABLE articles DISABLE TRIGGER USER');
    await catalog.refresh();
    expect([post(), [...suspended]]).toEqual([undefined, ['table:post']]);
    await db.sql(followSql());
    expect(await emittedBy(db, catalog.refresh)).toEqual(
      expect.arrayContaining(['table:articles', 'table:post']),
    );
    expect(catalog.suspended()).toBeUndefined();
  });

  test('a change to what a statement means is an event and a tag, and other work is neither', async () => {
    const { catalog, events } = await watch();
    const role = await createRole(db);
    await db.sql('CREATE TABLE log (line text)');
    await catalog.refresh();
    let heard = 0;
    events.on('catalog', () => heard++);
    const after = async (statement: string) => {
      await db.sql(statement);
      return emittedBy(db, catalog.refresh);
    };
    expect(
      await after('CREATE TEMPORARY TABLE scratch (id serial); TRUNCATE log; ANALYZE'),
    ).toEqual([]);
    const changes = [
      'CREATE OR REPLACE VIEW titles AS SELECT -id AS id FROM "Post"',
      `CREATE FUNCTION lower(int) RETURNS int LANGUAGE sql AS 'SELECT 1'`,
      `GRANT SELECT ON titles TO ${role.name}`,
      'CREATE POLICY none ON log USING (false)',
      'CREATE TABLE shadow ()',
      'CREATE DOMAIN code AS int',
    ];
    for (const change of changes)
      expect([change, await after(change)]).toEqual([change, [CATALOG_TAG]]);
    expect(heard).toBe(changes.length);
  });
});

/** Runs the command in this process, and gives what it said. */
async function run(names: string[], flags: FollowFlags = { apply: true }, url = db.url) {
  const said = vi.spyOn(console, 'error').mockImplementation(() => {});
  defer(() => said.mockRestore());
  await follow(url, names, flags);
  return said.mock.calls.join('\n');
}

describe('frescor follow', () => {
  const ours = () =>
    db.sql(`SELECT FROM pg_namespace WHERE nspname = 'frescor_cache'
    UNION ALL SELECT FROM pg_trigger WHERE NOT tgisinternal`);

  test('prints a migration and changes nothing, can be repeated, and is undone whole', async () => {
    await db.sql(BLOG);
    const { stdout, code } = await runCli(['follow'], { env: { DATABASE_URL: db.url } });
    expect([code, await ours()]).toEqual([0, []]);
    await db.sql(stdout);
    const { catalog } = await startCatalog(db);
    expect(await run([])).toBe('Following "Post", "User".');
    expect(await emittedBy(db, catalog.refresh)).toEqual([]);

    await run(['Post'], { drop: true });
    expect(Object.keys(await installed())).toEqual(['User']);
    await run([], { drop: true });
    await run([], { drop: true });
    expect(await ours()).toEqual([]);
  });

  test.each([
    ['Post'],
    ['post'],
    ['"Post"'],
    ['public.Post'],
    ['public."Post"'],
    ['Post,', 'post'],
  ])('understands %s', async (...names) => {
    await db.sql(BLOG);
    expect(await run(names)).toBe('Following "Post".');
  });

  test('names what it cannot follow, and then follows nothing', async () => {
    await db.sql(`${BLOG} CREATE TABLE "POST" (); GRANT USAGE ON SCHEMA public TO PUBLIC`);
    await expect(run(['User', 'Posts'])).rejects.toThrow(
      'no table named Posts. The nearest is "Post"',
    );
    await expect(run(['post'])).rejects.toThrow(/could mean "POST" or "Post"/);
    await expect(run(['titles'])).rejects.toThrow('titles is a view');
    const { url } = await createRole(db);
    await expect(run(['User'], {}, url)).rejects.toThrow('belongs to the role postgres');
    await expect(run([], {}, url)).rejects.toThrow('owns no table');
    await expect(run([], {}, '')).rejects.toThrow('Set DATABASE_URL');
    expect(await ours()).toEqual([]);
  });

  test("follows the schema that Prisma's URL names", async () => {
    await db.sql(`${BLOG} CREATE SCHEMA "App"; CREATE TABLE "App"."Post" (id int PRIMARY KEY)`);
    defer(() => db.sql('DROP SCHEMA "App" CASCADE'));
    expect(await run([], { apply: true }, `${db.url}?schema=App`)).toMatch(
      /Left out.*public."User"/,
    );
    expect(await installed()).toEqual({ 'App.Post': { id: 'integer' } });
  });

  test('gives way to a writer that would otherwise deadlock with it', async () => {
    await db.sql(BLOG);
    const writer = await db.pool.connect();
    defer(() => writer.release(true));
    await writer.query(`BEGIN; SET LOCAL deadlock_timeout = '500ms'; UPDATE "User" SET name = 'a'`);
    const following = run([]);
    await vi.waitUntil(
      async () =>
        (await db.sql(`SELECT FROM pg_locks WHERE NOT granted AND relation = '"User"'::regclass`))
          .length > 0,
      { timeout: 30_000, interval: 5 },
    );
    await writer.query('UPDATE "Post" SET views = 1; COMMIT');
    expect(await following).toContain('Following');
  });
});
