import { hash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { migrate, readMigrations } from '../../src/app/database/migrate.js';
import { openPostgres } from '../../src/app/database/postgres.js';
import { readSettings } from '../../src/app/settings.js';
import { tables } from '../../src/app/tables.js';
import { dropOutboxSql, outboxSql } from '../../src/index.js';
import { defer } from '../support/index.js';
import { createRole, emittedBy, startCatalog, useDatabase } from './world.js';

const db = useDatabase();

function open(DATABASE_URL = db.url) {
  const database = openPostgres(readSettings({ DATABASE_URL }));
  defer(() => database.close());
  return database;
}

test("a migration may use the last one's enum value, and one that fails keeps those before it", async () => {
  const migrations = [
    `CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (mood mood)`,
    `ALTER TYPE mood ADD VALUE 'glad'`,
    `INSERT INTO t VALUES ('glad')`,
    `INSERT INTO t VALUES ('calm'); SELECT 1 / 0`,
  ].map((text, index) => ({ name: `step${index}`, text }));
  await migrate(open(), migrations.slice(0, 1));
  await expect(migrate(open(), migrations)).rejects.toThrow('step3 failed: division by zero');
  expect(await db.sql('TABLE t')).toEqual([{ mood: 'glad' }]);
});

test('a history written from a CRLF checkout is accepted, and an edited migration is not', async () => {
  const migrations = [{ name: 'first', text: 'SELECT\n1;\n' }];
  await migrate(open(), migrations);
  await db.sql('UPDATE _prisma_migrations SET checksum = $1', [hash('sha256', 'SELECT\r\n1;\r\n')]);
  await migrate(open(), migrations);
  await expect(migrate(open(), [{ name: 'first', text: 'SELECT 2' }])).rejects.toThrow('edited');
});

test('the triggers work from a CRLF checkout', async () => {
  await db.sql(
    readMigrations()
      .map(({ text }) => text.replaceAll('\n', '\r\n'))
      .join('\n'),
  );
  expect((await startCatalog(db, tables)).suspended).toEqual(new Set());
  expect(await emittedBy(db, ADD_USER)).toEqual(['handle:ann', 'user:1']);
});

test('the API takes ?schema=public, and refuses another by name', async () => {
  await open(`${db.url}?schema=public`).controlSql('SELECT 1', []);
  expect(() => open(`${db.url}?schema=app`)).toThrow(/"app".*Remove schema=/);
});

const ADD_USER = `INSERT INTO users (handle, display_name) VALUES ('ann', 'Ann')`;

// The second migration is that version's outboxSql and triggers, as a library's user ran them too.
describe('an installation of version 0.1', () => {
  const released = readMigrations()
    .slice(0, 2)
    .map(({ text }) => text)
    .join('\n');
  const triggersSql = tables.map(({ sql }) => sql).join('');

  test('is refused until it is upgraded, and loses no row or follower', async () => {
    await db.sql(
      `${released} ${ADD_USER}; INSERT INTO frescor_followers VALUES ('cdn', 'a', 'b', '{}')`,
    );
    await expect(startCatalog(db, tables)).rejects.toThrow(/outboxSql/);
    const before = await db.sql('SELECT xid::text, tags, written_at FROM frescor_outbox');
    await db.sql(outboxSql + triggersSql);
    expect(await db.sql('SELECT xid::text, tags, written_at FROM frescor_cache.outbox')).toEqual(
      before,
    );
    expect(await db.sql('SELECT name FROM frescor_cache.followers')).toEqual([{ name: 'cdn' }]);
    expect((await startCatalog(db, tables)).suspended).toEqual(new Set());
    expect(await db.sql(`SELECT FROM pg_proc WHERE proname LIKE 'frescor_follow_%'`)).toEqual([]);
  });

  test("keeps its app's rights, closes the outbox to others, and fails no write halfway", async () => {
    const [app, writer] = [await createRole(db), await createRole(db)];
    await db.sql(`${released} GRANT USAGE ON SCHEMA public TO PUBLIC;
      GRANT ALL ON ALL TABLES IN SCHEMA public TO ${app.name}; GRANT ALL ON users, users_id_seq TO ${writer.name};
      ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT INSERT ON TABLES TO ${writer.name}; ${outboxSql}`);
    expect(await emittedBy(db, () => writer.sql(ADD_USER))).toEqual(['handle:ann', 'user:1']);
    const forged = `INSERT INTO frescor_outbox (tags) VALUES ('{a}')`;
    await expect(writer.sql(forged)).rejects.toThrow('permission denied');
    expect(await emittedBy(db, () => app.sql(forged))).toEqual(['a']);
    await db.sql(triggersSql);
    expect((await startCatalog(app, tables)).suspended).toEqual(new Set());
  });

  test('can be removed halfway, and writes go on', async () => {
    await db.sql(released + outboxSql + tables[0].dropSql);
    expect(await emittedBy(db, ADD_USER)).toEqual([]);
    await db.sql(`${dropOutboxSql} TRUNCATE users CASCADE`);
    expect(
      await db.sql('SELECT FROM pg_trigger WHERE NOT tgisinternal AND tgname ~ $1', ['frescor']),
    ).toEqual([]);
  });

  test('can replay its whole history after a reset that spares our schema', async () => {
    await migrate(open());
    await db.sql('DROP SCHEMA public CASCADE; CREATE SCHEMA public');
    await migrate(open());
    expect((await startCatalog(db, tables)).suspended).toEqual(new Set());
    expect(await emittedBy(db, ADD_USER)).toEqual(['handle:ann', 'user:1']);
  });
});
