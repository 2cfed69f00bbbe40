import { once } from 'node:events';
import { createServer } from 'node:tls';
import { expect, test } from 'vitest';
import {
  defer,
  eventually,
  freePort,
  freshDatabase,
  startRedis,
  startReplica,
} from '../support/index.js';
import { createCertificate, PASSWORD, startTopology, untilInUse, whyRefused } from './world.js';

test('a replica serves with a wrong password, says why, and uses Redis over TLS once it fits', async () => {
  const tls = await createCertificate();
  const [db, redis] = await Promise.all([
    freshDatabase(),
    startTopology('standalone', { tls, password: PASSWORD }),
  ]);
  const replica = await startReplica({
    DATABASE_URL: db.url,
    REDIS_URL: redis.url.replace('hunter2', 'hunter3'),
    NODE_EXTRA_CA_CERTS: tls.certificate,
    LOG_LEVEL: 'trace',
  });
  expect(await replica.client.data('{ event(id: 1) { id } }')).toEqual({ event: null });
  await eventually(() => expect(replica.logs()).toMatch(/Redis is not in use.*WRONGPASS/));

  await redis.nodes[0].command('ACL', 'SETUSER', 'default', `>${PASSWORD.replace('2', '3')}`);
  await untilInUse(replica, redis.nodes);
  expect(replica.logs()).not.toContain('hunter');
});

test('a replica starts with Redis down, and uses it when it comes up', async () => {
  const [db, port] = await Promise.all([freshDatabase(), freePort()]);
  const env = { DATABASE_URL: db.url, REDIS_URL: `redis://127.0.0.1:${port}` };
  const replica = await startReplica(env);
  const read = () => replica.client.request('{ cities { name } }');
  expect(await read()).toMatchObject({ data: { cities: [] }, errors: undefined });
  await eventually(async () => expect((await read()).cache).toMatch(/HIT/));
  expect(replica.logs()).toMatch(/Redis is not in use.*ECONNREFUSED/);

  await untilInUse(replica, [await startRedis({ port })]);
  expect(replica.logs()).toContain('Redis is in use again');
});

test('a certificate that nobody vouches for is refused', async () => {
  const { url } = await startTopology('standalone', { tls: await createCertificate() });
  expect(await whyRefused(url)).toMatch(/self.signed certificate/);
});

test('the host name is sent with the TLS greeting, as hosted services require', async () => {
  const names: string[] = [];
  const server = createServer({
    SNICallback(name, done) {
      names.push(name);
      done(new Error('No certificate'));
    },
  });
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  defer(() => void server.close());
  await whyRefused(`rediss://localhost:${port}`);
  await eventually(() => expect(names).toContain('localhost'));
});

test('a missing password, a missing database and a read-only server are each named', async () => {
  const [locked, open, standby] = await Promise.all([
    startRedis({ password: PASSWORD }),
    startRedis(),
    startRedis(),
  ]);
  await standby.command('REPLICAOF', '127.0.0.1', open.port);
  expect(await whyRefused(locked.url)).toContain('NOAUTH');
  expect(await whyRefused(`${open.url}/99`)).toContain('DB index is out of range');
  expect(await whyRefused(standby.url)).toContain('read-only replica');
});
