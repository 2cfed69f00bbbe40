import { chmodSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { query } from '../../tools/postgres.js';
import { isRoot } from '../../tools/processes.js';
import { NEW_EVENT } from '../app/world.js';
import {
  defer,
  eventually,
  freePort,
  freshDatabase,
  launch,
  seed,
  startRedis,
  startReplicas,
  temporaryFolder,
} from '../support/index.js';

async function startPgBouncer(databaseUrl: string) {
  const target = new URL(databaseUrl);
  const port = await freePort();
  const folder = temporaryFolder('pgbouncer', '/tmp');
  chmodSync(folder.path, 0o755);
  const config = `[databases]
app = host=${target.hostname} port=${target.port} dbname=${target.pathname.slice(1)} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`;
  writeFileSync(`${folder.path}/pgbouncer.ini`, config);
  const child = launch('pgbouncer', [`${folder.path}/pgbouncer.ini`], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
    ...(isRoot && { uid: 65_534, gid: 65_534 }),
  });
  defer(() => child.kill().then(() => folder.remove()));
  const url = `postgres://postgres@127.0.0.1:${port}/app`;
  await child.until(() => query(url, 'SELECT 1').then(() => true));
  return url;
}

test('migrating, seeding and serving work behind PgBouncer in transaction mode', async () => {
  const db = await freshDatabase();
  await db.sql(
    `ALTER DATABASE ${new URL(db.url).pathname.slice(1)} SET timezone = 'Asia/Kathmandu'`,
  );
  const DATABASE_URL = await startPgBouncer(db.url);
  const [a, b] = await startReplicas(2, { DATABASE_URL, REDIS_URL: (await startRedis()).url });
  await seed(DATABASE_URL);

  for (let attempt = 0; attempt < 4; attempt++) {
    const { errors } = await a!.client.request('SignIn', { handle: 'demo', password: 'wrong' });
    expect(errors?.[0].extensions.code).toBe('INVALID_CREDENTIALS');
  }
  const { token } = (await a!.client.data('SignIn', { handle: 'demo', password: 'frescor-demo' }))
    .signIn;
  const [writer, reader] = [a!.client.as(token), b!.client.as(token)];
  expect((await reader.data('Feed')).feed.edges).toHaveLength(20);

  const ids = await Promise.all(
    Array.from({ length: 20 }, async (_, priceCents) => {
      const { id } = (await writer.data('CreateEvent', { input: NEW_EVENT })).createEvent;
      await reader.data('Event', { id });
      await writer.data('UpdateEvent', { id, input: { priceCents } });
      const { event } = await reader.data('Event', { id });
      expect(event).toMatchObject({ priceCents, startsAt: '2090-05-01T23:00:00.000Z' });
      return id;
    }),
  );
  expect(
    await db.sql('SELECT FROM events WHERE starts_at = $1', [NEW_EVENT.startsAt]),
  ).toHaveLength(20);

  await db.sql('UPDATE events SET price_cents = 99');
  await eventually(async () =>
    expect((await reader.data('Event', { id: ids[0] })).event.priceCents).toBe(99),
  );
});
