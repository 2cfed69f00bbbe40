import { expect, test } from 'vitest';
import { freshDatabase, startReplica } from '../support/index.js';
import { createCertificate, PASSWORD, startTopology, untilInUse } from '../topologies/world.js';

const BY_NAME = 'DNS:localhost';
const BY_ADDRESS = 'DNS:localhost,IP:127.0.0.1';

test.each([
  ['a cluster of three hosts', 'cluster', BY_ADDRESS, (url: string) => url],
  ['a cluster behind one name', 'cluster', BY_NAME, (url: string) => url.replace(/,.*/, '')],
  ['Sentinel', 'sentinel', BY_ADDRESS, (url: string) => url],
] as const)('%s works with TLS and a password', async (_, name, subjects, shorten) => {
  const tls = await createCertificate(subjects);
  const [db, redis] = await Promise.all([
    freshDatabase(),
    startTopology(name, { tls, password: PASSWORD }),
  ]);
  const replica = await startReplica({
    DATABASE_URL: db.url,
    REDIS_URL: shorten(redis.url),
    NODE_EXTRA_CA_CERTS: tls.certificate,
  });
  await untilInUse(replica, redis.nodes);
  expect(replica.logs()).not.toContain('hunter');
});
