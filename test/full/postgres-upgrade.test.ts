// Version 0.1 is built from the history, and makes the data that today's code then opens.
import { setTimeout } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { DEMO_ACCOUNT } from '../../src/app/seed/defaults.js';
import { buildRelease } from '../../tools/released.js';
import { NEW_EVENT } from '../app/world.js';
import {
  defer,
  eventually,
  freshDatabase,
  seed,
  startRedis,
  startReplica,
  temporaryFolder,
  type Client,
  type Database,
  type Replica,
} from '../support/index.js';

let checkout: string;
beforeAll(async () => {
  const folder = temporaryFolder('release');
  defer(() => folder.remove());
  checkout = folder.path;
  await buildRelease(checkout);
});

async function signIn({ client }: Replica) {
  const { token } = (await client.data('SignIn', DEMO_ACCOUNT)).signIn;
  return token as string;
}

const priceOf = async (client: Client, id: string) =>
  (await client.data(`{ event(id: ${id}) { priceCents } }`)).event.priceCents;

async function contentsOf(db: Database) {
  const tables = await db.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'public'
    AND tablename !~ '^(frescor_|_prisma)' ORDER BY 1`);
  return Promise.all(
    tables.map(({ tablename }) => db.sql(`SELECT t::text FROM ${tablename} t ORDER BY 1`)),
  );
}

test("an old replica works on through the upgrade, and each version sees the other's writes", async () => {
  const [db, redis] = await Promise.all([freshDatabase(), startRedis()]);
  const env = { DATABASE_URL: db.url, REDIS_URL: redis.url, RATE_LIMIT_ENABLED: 'false' };
  await seed(db.url, ['--users', '20', '--events', '20', '--posts', '50'], { checkout });
  const old = await startReplica(env, { checkout });
  const token = await signIn(old);
  const { id } = (await old.client.as(token).data('CreateEvent', { input: NEW_EVENT })).createEvent;
  const before = await contentsOf(db);

  // These writes change no value, and take the locks that any write does.
  const upgraded = new AbortController();
  const writing = (async () => {
    while (!upgraded.signal.aborted) {
      await db.sql(`UPDATE users SET display_name = display_name WHERE id = 1; SELECT pg_sleep(0.005);
        UPDATE events SET title = title || '.' WHERE id = 1; UPDATE events SET title = left(title, -1) WHERE id = 1`);
    }
  })();
  const [current] = await Promise.all([startReplica(env).finally(() => upgraded.abort()), writing]);
  expect(await contentsOf(db)).toEqual(before);

  // One that starts after the upgrade, as in a rollback.
  const restarted = await startReplica(env, { checkout });
  const replicas = [old, current, restarted];
  let price = 0;
  for (const writer of replicas) {
    for (const { client } of replicas) {
      await eventually(async () =>
        expect((await client.request(`{ event(id: ${id}) { priceCents } }`)).cache).toBe('HIT'),
      );
    }
    await writer.client.as(token).data('UpdateEvent', { id, input: { priceCents: ++price } });
    await setTimeout(1000);
    for (const { client } of replicas) expect(await priceOf(client, id)).toBe(price);
  }
  expect(current.logs()).not.toContain('not being cached');
});

test("the demo's folder opens whole, and its writes invalidate", async () => {
  const folder = temporaryFolder('demo');
  defer(() => folder.remove());
  const env = { DEMO_DIR: folder.path };
  const ALL =
    '{ me { handle } events { totalCount items { id title priceCents organizer { handle } } } }';
  const old = await startReplica(env, { checkout });
  const token = await signIn(old);
  const { id } = (await old.client.as(token).data('CreateEvent', { input: NEW_EVENT })).createEvent;
  const before = await old.client.as(token).data(ALL);
  await old.stop('SIGINT');

  const client = (await startReplica(env)).client.as(token);
  expect(await client.data(ALL)).toEqual(before);
  expect(await priceOf(client, id)).toBe(NEW_EVENT.priceCents);
  await client.data('UpdateEvent', { id, input: { priceCents: 5 } });
  expect(await priceOf(client, id)).toBe(5);
});
