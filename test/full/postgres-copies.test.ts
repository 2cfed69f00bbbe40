// Databases that are copied, restored and replicated. All share one Redis and the default prefix.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { createDatabase, query } from '../../tools/postgres.js';
import { DEMO_ACCOUNT } from '../../src/app/seed/defaults.js';
import { outboxSql } from '../../src/index.js';
import { cacheItems, items, readItem } from '../postgres/cached.js';
import { createRole } from '../postgres/world.js';
import { createCertificate } from '../topologies/world.js';
import {
  defer,
  eventually,
  freshDatabase,
  run,
  runCli,
  seed,
  startPostgres,
  startRedis,
  startReplica,
  temporaryFolder,
  type Postgres,
  type RedisServer,
} from '../support/index.js';

let postgres: Postgres;
let redis: RedisServer;
beforeAll(async () => {
  [postgres, redis] = await Promise.all([
    startPostgres({ settings: { wal_level: 'logical' } }),
    startRedis(),
  ]);
});

const TABLE = 'CREATE TABLE items (id int PRIMARY KEY, name text, views int)';
const withItem = (name: string) =>
  `${TABLE}; INSERT INTO items VALUES (1, '${name}'); ${outboxSql} ${items.sql}`;
/** With no pool, so that the database can be copied or dropped at any time. */
const at = (url: string) => ({
  url,
  sql: (text: string, values?: unknown[]) => query<any>(url, text, values),
});

async function createOriginal(name = 'original') {
  const db = at(await postgres.createDatabase());
  await db.sql(withItem(name));
  return db;
}

function scratchFile() {
  const folder = temporaryFolder('copy');
  defer(() => folder.remove());
  return join(folder.path, 'copy');
}

async function dump(url: string) {
  const file = scratchFile();
  await run(join(postgres.bin, 'pg_dump'), ['-Fc', '-f', file, url]);
  return (target: string, ...flags: string[]) =>
    run(join(postgres.bin, 'pg_restore'), ['--single-transaction', ...flags, '-d', target, file]);
}

async function startWarm(db: ReturnType<typeof at>) {
  const cached = await cacheItems(db, { redis: redis.url });
  await cached.untilCaching();
  await cached.readUntagged(1);
  return cached;
}

const nameOf = (url: string) => new URL(url).pathname.slice(1);

describe('a copy shares no entry with its original', () => {
  test.each<[string, (url: string) => Promise<string>]>([
    [
      'pg_dump',
      async (url) => {
        const copy = await postgres.createDatabase();
        await (
          await dump(url)
        )(copy);
        return copy;
      },
    ],
    [
      'pg_dump to another server',
      async (url) => {
        const copy = await createDatabase(inject('postgresUrl'), { name: nameOf(url) });
        await (
          await dump(url)
        )(copy);
        return copy;
      },
    ],
    ['a template', (url) => postgres.createDatabase({ template: nameOf(url) })],
    [
      'a copy of the files',
      async (url) => {
        const copyOf = scratchFile();
        await postgres.saveCopy(copyOf);
        return new URL(nameOf(url), (await startPostgres({ copyOf })).url).href;
      },
    ],
  ])('made by %s', async (_, copyOf) => {
    const original = await createOriginal();
    const copy = at(await copyOf(original.url));
    await copy.sql(`UPDATE items SET name = 'copy'`);
    const [first, second] = [await startWarm(original), await startWarm(copy)];
    expect([await first.read(1), await first.readUntagged(1)].join()).not.toContain('copy');
    expect([await second.read(1), await second.readUntagged(1)].join()).not.toContain('original');

    // Replicas of one database do share, or the above would prove nothing.
    const sibling = await cacheItems(original, { redis: redis.url });
    await eventually(() => expect(sibling.cache.status().redis).toBe('trusted'));
    expect([await sibling.readUntagged(1), sibling.loads()]).toEqual([
      expect.stringContaining('original'),
      0,
    ]);
  });
});

describe('every tier is emptied under a running cache', () => {
  test.each<[string, (url: string) => Promise<unknown>]>([
    [
      'pg_restore --clean',
      async (url) => (await dump((await createOriginal('new')).url))(url, '--clean'),
    ],
    [
      'a reset of the schema',
      (url) => query(url, `DROP SCHEMA public CASCADE; CREATE SCHEMA public; ${withItem('new')}`),
    ],
    [
      'a new database of the same name',
      async (url) => {
        await query(postgres.url, `DROP DATABASE ${nameOf(url)} WITH (FORCE)`);
        await query(await postgres.createDatabase({ name: nameOf(url) }), withItem('new'));
      },
    ],
  ])('by %s', async (_, replace) => {
    const db = await createOriginal();
    const running = await startWarm(db);
    await replace(db.url);
    await eventually(async () => expect(await running.readUntagged(1)).toContain('new'));
    await running.untilCaching();
    for (const cached of [running, await startWarm(db)]) {
      expect([await cached.read(1), await cached.readUntagged(1)].join()).not.toContain('original');
    }
  });
});

test('after pg_restore --no-acl --no-owner, a role with one grant writes, and is seen', async () => {
  const copy = await freshDatabase(postgres.url);
  await (
    await dump((await createOriginal()).url)
  )(copy.url, '--no-acl', '--no-owner');
  const writer = await createRole(copy);
  await copy.sql(`GRANT UPDATE ON items TO ${writer.name}`);
  const cached = await startWarm(copy);
  await writer.sql(`UPDATE items SET name = 'written'`);
  await eventually(async () => expect(await cached.read(1)).toContain('written'));
  await expect(writer.sql('TABLE frescor_cache.outbox')).rejects.toThrow('permission denied');
});

test("a token of the API does not outlive its database, or work in a copy's original", async () => {
  const sizes = ['--users', '2', '--events', '0', '--posts', '0'];
  const [production, staging] = [await postgres.createDatabase(), await postgres.createDatabase()];
  await seed(production, sizes);
  const restore = await dump(production);
  await restore(staging);
  const [live, trial] = await Promise.all(
    [production, staging].map((DATABASE_URL) =>
      startReplica({ DATABASE_URL, REDIS_URL: redis.url }),
    ),
  );
  const { token } = (await trial.client.data('SignIn', DEMO_ACCOUNT)).signIn;
  const me = ({ client }: typeof live) => client.as(token).request('{ me { id } }');
  await eventually(async () =>
    expect(await me(trial)).toMatchObject({ cache: 'HIT', data: { me: { id: '1' } } }),
  );
  expect((await me(live)).data?.me).toBeFalsy();

  await query(postgres.url, `DROP DATABASE ${nameOf(staging)} WITH (FORCE)`);
  await restore(await postgres.createDatabase({ name: nameOf(staging) }));
  await eventually(async () => expect((await me(trial)).data).toEqual({ me: null }));
});

test('changes that logical replication applies are seen', async () => {
  const publisher = at(await postgres.createDatabase());
  await publisher.sql(
    `${TABLE}; INSERT INTO items VALUES (1, 'copied'); CREATE PUBLICATION everything FOR ALL TABLES`,
  );
  const subscriber = await freshDatabase();
  await subscriber.sql(`${TABLE}; ${outboxSql} ${items.sql}`);
  const cached = await startWarm(subscriber);
  await subscriber.sql(
    `CREATE SUBSCRIPTION copy CONNECTION '${publisher.url}' PUBLICATION everything`,
  );
  defer(() => query(subscriber.url, 'DROP SUBSCRIPTION copy'));
  await eventually(async () => expect(await cached.read(1)).toContain('copied'));

  for (const change of [
    `UPDATE items SET name = 'updated'`,
    'TRUNCATE items',
    'INSERT INTO items VALUES (1)',
    'DELETE FROM items',
  ]) {
    await cached.untilCaching();
    await publisher.sql(change);
    const row = await readItem(publisher, 1);
    await eventually(async () => expect(await cached.read(1)).toBe(row));
  }
  // This leaves the triggers on for ordinary writers alone.
  await subscriber.sql('ALTER TABLE items ENABLE TRIGGER USER');
  await eventually(() => expect(cached.cache.status().suspended).toHaveProperty('items'));
});

test('sslmode means what it does to psql, and a refused certificate comes with advice', async () => {
  const { certificate, key } = await createCertificate('IP:127.0.0.1');
  // The server runs as a user who can read only its own folder.
  const [{ data_directory: folder }] = await query<any>(postgres.url, 'SHOW data_directory');
  await run('install', ['-m', '600', '-o', String(statSync(folder).uid), certificate, key, folder]);
  const db = await createOriginal();
  for (const setting of [`ssl_cert_file = 'cert.pem'`, `ssl_key_file = 'key.pem'`, 'ssl = on']) {
    await db.sql(`ALTER SYSTEM SET ${setting}`);
  }
  await postgres.restart();
  const follow = (search: string) =>
    runCli(['follow'], { env: { DATABASE_URL: `${db.url}?${search}` } });
  expect((await follow(`sslmode=verify-full&sslrootcert=${certificate}`)).code).toBe(0);
  for (const search of ['sslmode=verify-full', 'sslmode=require&sslaccept=strict']) {
    expect(await follow(search)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('sslrootcert=<file>'),
    });
  }
  await startReplica({ DATABASE_URL: `${db.url}?sslmode=require&schema=public` });
  expect(
    await db.sql(`SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
    WHERE application_name = 'frescor' AND datname = current_database()`),
  ).toEqual([{ ssl: true }]);
});
