// Nobody here is a superuser, but the one who makes the roles.
import { expect, test } from 'vitest';
import { followTable, outboxSql } from '../../src/index.js';
import { createRole, emittedBy, startCatalog, useDatabase } from './world.js';

const db = useDatabase();
const table = followTable({ table: 'app.t', tags: ['t:{id}'] });

async function install() {
  const [owner, writer] = [await createRole(db), await createRole(db)];
  await db.sql(`DROP SCHEMA IF EXISTS app CASCADE; CREATE SCHEMA app AUTHORIZATION ${owner.name};
    CREATE SCHEMA frescor_cache AUTHORIZATION ${owner.name}`);
  await owner.sql(`CREATE TABLE app.t (id int); ${outboxSql} ${table.sql}
    GRANT USAGE, CREATE ON SCHEMA app TO ${writer.name}; GRANT ALL ON app.t TO ${writer.name}`);
  const write = (before = '') =>
    emittedBy(db, () => writer.sql(`${before} INSERT INTO app.t VALUES (1)`));
  return { owner, writer, write };
}

test('a role that may not create a schema is told what to ask for', async () => {
  const role = await createRole(db);
  await expect(role.sql(outboxSql)).rejects.toThrow(
    `CREATE SCHEMA frescor_cache AUTHORIZATION ${role.name}`,
  );
});

test('a writer with no rights on the outbox emits its tags, and can reach it in no other way', async () => {
  const { writer, write } = await install();
  expect(await write()).toEqual(['t:1']);
  const [{ routine }] = await db.sql(
    `SELECT DISTINCT tgfoid::regprocedure::text AS routine FROM pg_trigger`,
  );
  for (const statement of [
    `INSERT INTO frescor_cache.outbox (tags) VALUES ('{a}')`,
    'SELECT FROM frescor_cache.outbox',
    `CREATE TABLE app.own (id int); CREATE TRIGGER own AFTER INSERT ON app.own FOR EACH ROW EXECUTE FUNCTION ${routine}`,
  ]) {
    await expect(writer.sql(statement)).rejects.toThrow(/permission denied/);
  }
});

test("a writer's own functions and settings do not reach the trigger", async () => {
  const { write } = await install();
  const shadow = `CREATE FUNCTION app.concat(text, int) RETURNS text LANGUAGE sql AS 'SELECT ''wrong''';
    SET search_path = app, pg_catalog; SET row_security = off; SET standard_conforming_strings = off;`;
  expect(await write(shadow)).toEqual(['t:1']);
});

test('row-level security on the outbox fails no write, and hides none', async () => {
  const { owner, write } = await install();
  const { catalog, suspended } = await startCatalog(owner, [table]);
  await owner.sql('ALTER TABLE frescor_cache.outbox ENABLE ROW LEVEL SECURITY');
  await catalog.refresh();
  expect([await write(), suspended.size]).toEqual([['t:1'], 0]);

  await owner.sql('ALTER TABLE frescor_cache.outbox FORCE ROW LEVEL SECURITY');
  await catalog.refresh();
  expect([await write(), suspended.size]).toEqual([[], 1]);
});

test('triggers whose owner lost the outbox fail no write, and suspend their table', async () => {
  const { owner, write } = await install();
  const { catalog, suspended } = await startCatalog(db, [table]);
  await db.sql(`REVOKE INSERT ON frescor_cache.outbox FROM ${owner.name}`);
  await catalog.refresh();
  expect([await write(), suspended.size]).toEqual([[], 1]);
});

test('an app with a role of its own needs the grants that it is told of, and no policy', async () => {
  const { owner, writer: app } = await install();
  await expect(startCatalog(app, [table])).rejects.toThrow(/USAGE on the schema frescor_cache/);
  await owner.sql(`GRANT USAGE ON SCHEMA frescor_cache TO ${app.name};
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA frescor_cache TO ${app.name}`);
  const { catalog } = await startCatalog(app, [table]);
  expect(catalog.suspended()).toBeUndefined();

  await owner.sql('ALTER TABLE frescor_cache.outbox ENABLE ROW LEVEL SECURITY');
  await catalog.refresh();
  expect(catalog.suspended()).toEqual({ 'app.t': expect.stringContaining('row-level security') });
});
