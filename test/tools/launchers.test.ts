import { existsSync } from 'node:fs';
import { Redis } from 'ioredis';
import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { query } from '../../tools/postgres.js';
import {
  defer,
  eventually,
  freshDatabase,
  launch,
  projectRoot,
  startProxy,
  startRedis,
  startSqlProxy,
} from '../support/index.js';

describe('the SQL proxy', () => {
  test('tells data queries from housekeeping, with their values', async () => {
    const proxy = await startSqlProxy((await freshDatabase()).url);
    await query(proxy.url, 'CREATE TABLE frescor_example (id int)');
    await query(proxy.url, 'SELECT 1');
    await query(proxy.url, 'SELECT $1::text, $2::int', ['São Paulo', null]);

    expect(proxy.statements()).toHaveLength(3);
    expect(proxy.dataQueries()).toEqual([
      { text: 'SELECT $1::text, $2::int', values: ['São Paulo', null] },
    ]);
  });

  test('holds one reply, read before a later write, while others pass', async () => {
    const db = await freshDatabase();
    await db.sql('CREATE TABLE prices AS SELECT 1 AS cents');
    const proxy = await startSqlProxy(db.url);
    const pool = new pg.Pool({ connectionString: proxy.url });
    defer(() => pool.end());
    const seen: number[] = [];
    const read = async () => seen.push((await pool.query('TABLE prices')).rows[0].cents);

    const hold = proxy.holdReply(/prices/);
    const slowRead = read();
    await hold.reached;
    await db.sql('UPDATE prices SET cents = 2');
    await read();
    hold.release();
    await slowRead;

    expect(seen).toEqual([2, 1]);
  });
});

test('a held command reaches Redis after its client has gone', async () => {
  const redis = await startRedis();
  const proxy = await startProxy(redis.url);
  const client = new Redis(proxy.url, { retryStrategy: null });
  await client.ping();

  proxy.holdRequests();
  const lost = client.set('late', 'yes');
  client.disconnect();
  await expect(lost).rejects.toThrow('Connection is closed');
  expect(await redis.command('GET', 'late')).toBeNull();

  proxy.release();
  await eventually(async () => expect(await redis.command('GET', 'late')).toBe('yes'));
});

test('Redis restarts with what it last saved', async () => {
  const redis = await startRedis();
  await redis.command('SET', 'price', 'old');
  await redis.command('SAVE');
  await redis.command('SET', 'price', 'new');
  await redis.restart();
  expect(await redis.command('GET', 'price')).toBe('old');
});

test('servers end with the process that started them, even when frozen', async () => {
  const script = `
    import { startPostgres } from './tools/postgres.ts';
    import { startRedis } from './tools/redis.ts';
    const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
    redis.freeze();
    console.log(JSON.stringify({ postgres: postgres.url, redis: redis.url, dir: redis.dir }));`;
  const args = ['--import=tsx', '--input-type=module', '--eval', script];
  const parent = launch(process.execPath, args, { cwd: projectRoot });
  await parent.until(() => parent.logs().includes('}'));
  const started = JSON.parse((await parent.stop()).stdout);

  expect(existsSync(started.dir)).toBe(false);
  // A Postgres client does for both: only the connection matters.
  for (const url of [started.postgres, started.redis.replace('redis:', 'postgres:')]) {
    await eventually(() => expect(query(url, 'SELECT 1')).rejects.toThrow('ECONNREFUSED'));
  }
});
