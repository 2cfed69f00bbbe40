import { writeFileSync } from 'node:fs';
import { buildSchema } from 'graphql';
import { describe, expect, test } from 'vitest';
import {
  defer,
  eventually,
  freePort,
  freshDatabase,
  runCli,
  seed,
  startPostgres,
  startReplica,
  startSqlProxy,
  temporaryFolder,
} from '../support/index.js';
import { EVENT_ROWS, expectRefusal, NEW_EVENT } from '../app/world.js';

const DEMO = { handle: 'demo', password: 'frescor-demo' };
const SMALL = ['--users', '20', '--events', '30', '--posts', '100'];
const COUNTS = `SELECT (SELECT count(*)::int FROM users) AS users, (SELECT count(*)::int FROM events) AS events,
  (SELECT count(*)::int FROM posts WHERE NOT sponsored) AS posts`;

const getFrom = (origin: string, url: string) =>
  fetch(`${url}?query={cities{name}}`, { headers: { origin, 'apollo-require-preflight': '1' } });

describe('frescor serve', () => {
  test('replicas that start together migrate once and seed nothing, even with Redis down', async () => {
    const db = await freshDatabase();
    const REDIS_URL = `redis://127.0.0.1:${await freePort()}`;
    const env = { DATABASE_URL: db.url, REDIS_URL, NODE_ENV: 'production' };
    const [closed, open] = await Promise.all([
      startReplica(env),
      startReplica({ ...env, CORS_ORIGINS: 'https://App.example.com/' }),
    ]);
    expect(await db.sql(COUNTS)).toEqual([{ users: 0, events: 0, posts: 0 }]);
    expect(
      await db.sql('SELECT FROM _prisma_migrations GROUP BY migration_name HAVING count(*) > 1'),
    ).toEqual([]);
    expect(await closed.client.data('Cities')).toEqual({ cities: [] });
    expect((await fetch(`${closed.origin}/healthz`)).status).toBe(200);
    expect((await fetch(`${closed.origin}/elsewhere`)).status).toBe(404);

    const allowed = async (origin: string, url: string) =>
      (await getFrom(origin, url)).headers.get('access-control-allow-origin');
    expect(await allowed('http://localhost:5173', closed.url)).toBeNull();
    expect(await allowed('https://app.example.com', open.url)).toBe('https://app.example.com');
    expect(await allowed('https://other.example.com', open.url)).toBeNull();
    const { headers } = await getFrom('https://app.example.com', open.url);
    expect(headers.get('access-control-expose-headers')).toContain('X-Cache');
    expect(headers.get('vary')).toMatch(/origin/i);
  });

  test('answers the requests in flight before it exits on SIGTERM', async () => {
    const proxy = await startSqlProxy((await freshDatabase()).url);
    const replica = await startReplica({ DATABASE_URL: proxy.url });
    const hold = proxy.holdReply(EVENT_ROWS);
    const inFlight = replica.client.data('Event', { id: '1' });
    await hold.reached;
    const stopped = replica.stop();
    await eventually(() =>
      expect(fetch(`${replica.origin}/healthz`)).rejects.toThrow('fetch failed'),
    );
    hold.release();
    expect(await inFlight).toEqual({ event: null });
    expect((await stopped).code).toBe(0);
  });

  test('outlives a restart of Postgres, and keeps times right in any time zone', async () => {
    const postgres = await startPostgres({ settings: { timezone: 'Asia/Kathmandu' } });
    const db = await freshDatabase(postgres.url);
    const replica = await startReplica({ DATABASE_URL: db.url, TZ: 'America/Manaus' });
    const { signUp } = await replica.client.data('SignUp', {
      input: { ...DEMO, displayName: 'Demo' },
    });
    const client = replica.client.as(signUp.token);
    const { id } = (await client.data('CreateEvent', { input: NEW_EVENT })).createEvent;
    expect(await db.sql('SELECT starts_at FROM events')).toEqual([
      { starts_at: new Date(NEW_EVENT.startsAt) },
    ]);
    expect((await client.data('Event', { id })).event.startsAt).toBe('2090-05-01T23:00:00.000Z');

    await postgres.kill();
    expect((await fetch(`${replica.origin}/readyz`)).status).toBe(503);
    expectRefusal(await client.request('DeleteEvent', { id }), 'INTERNAL_SERVER_ERROR');
    await postgres.restart();
    await eventually(() => client.data('UpdateEvent', { id, input: { priceCents: 9 } }));
    expect((await client.data('Event', { id })).event.priceCents).toBe(9);
  });

  test('reads .env, even with a byte order mark, and stops at a bad setting', async () => {
    const folder = temporaryFolder('env');
    defer(() => folder.remove());
    writeFileSync(`${folder.path}/.env`, '\ufeffPORT=eighty\r\nCACHE_ENABLED=maybe\r\n');
    const { code, stderr } = await runCli(['serve'], {
      cwd: folder.path,
      env: { CACHE_ENABLED: 'true' },
    });
    expect([code, stderr]).toEqual([
      1,
      'PORT is "eighty"; expected a whole number from 0 to 65535.\n',
    ]);
  });

  test.each([
    [{ ADMIN_TOKEN: 'secret' }, /^ADMIN_TOKEN is set \(value hidden\); expected 16 or more.*\n$/],
    [{ CDN: 'akamai' }, /^CDN is "akamai"; expected one of.*\n$/],
  ])('refuses %j before it starts anything', async (env, message) => {
    const { code, stdout, stderr } = await runCli(['serve'], { env });
    expect([code, stdout, stderr]).toEqual([1, '', expect.stringMatching(message)]);
  });

  test('names an unreachable database without its password', async () => {
    const DATABASE_URL = `postgres://me:hunter2@127.0.0.1:${await freePort()}/db`;
    const { code, stderr } = await runCli(['serve'], { env: { DATABASE_URL } });
    expect(code).toBe(1);
    expect(stderr).toMatch(/DATABASE_URL: connect ECONNREFUSED/);
    expect(stderr).not.toContain('hunter2');
  });
});

test('frescor seed grows the data to the size asked, even when run twice at once', async () => {
  const db = await freshDatabase();
  await Promise.all([seed(db.url, SMALL), seed(db.url, SMALL)]);
  expect(await db.sql(COUNTS)).toEqual([{ users: 20, events: 30, posts: 100 }]);
  await seed(db.url, [...SMALL, '--events', '45']);
  expect(await db.sql(COUNTS)).toEqual([{ users: 20, events: 45, posts: 100 }]);
});

test('frescor schema prints SDL that stands alone', async () => {
  const { stdout } = await runCli(['schema']);
  expect(buildSchema(stdout).getQueryType()?.getFields()).toHaveProperty('feed');
});
