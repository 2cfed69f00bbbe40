import { expect, test } from 'vitest';
import { outboxSql } from '../../src/index.js';
import type { Sql } from '../../src/postgres/outbox.js';
import { notes, untilRedisIs, useNotes } from '../engine/world.js';
import { freshDatabase, startRedis, type Database } from '../support/index.js';

const { servers, startEngine } = useNotes();

/** A database with other notes, and the first one's own records of its followers, as a dump has. */
async function copyDatabase() {
  const copy = await freshDatabase();
  await copy.sql(`${outboxSql} CREATE TABLE notes (id int PRIMARY KEY, text text); ${notes.sql};
    INSERT INTO notes VALUES (1, 'copied')`);
  const followers = await servers.db.sql('TABLE frescor_cache.followers');
  await copy.sql(
    `INSERT INTO frescor_cache.followers
     SELECT * FROM json_populate_recordset(NULL::frescor_cache.followers, $1)`,
    [JSON.stringify(followers)],
  );
  return copy;
}

function startOn(redis: string, database: () => Database) {
  const sql: Sql = (text, values) => database().sql(text, values);
  const load = async () => [(await sql('SELECT text FROM notes WHERE id = 1', []))[0]?.text];
  return startEngine({ redis, sql, prefix: undefined }, { load });
}

test('a database and its copy share no key of one Redis, with no prefix set', async () => {
  const redis = await startRedis();
  const keys = async () => (await redis.command('KEYS', '*')) as string[];
  const production = await startOn(redis.url, () => servers.db);
  await production.read(1);
  const before = await keys();
  const copy = await copyDatabase();
  const staging = await startOn(redis.url, () => copy);
  expect(await staging.read(1)).toBe('copied');
  expect(await keys()).toHaveLength(2 * before.length);

  const second = await startOn(redis.url, () => servers.db);
  expect(await second.request(1)).toMatchObject({ value: 'old', tier: 'redis' });
});

test('a database that is replaced under a running replica empties every tier', async () => {
  let database = servers.db;
  const replica = await startOn(servers.redis.url, () => database);
  expect(await replica.serve(1)).toBe('old');
  database = await copyDatabase();
  servers.clock.skip(250);
  expect(await replica.serve(1)).toBe('copied');

  await untilRedisIs('trusted', replica.engine);
  replica.engine.memory.clear();
  expect(await replica.request(1)).toMatchObject({ value: 'copied', tier: 'source' });
});
