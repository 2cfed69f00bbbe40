import { once } from 'node:events';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Engine } from '../../src/engine/engine.js';
import { TOPOLOGIES, type Security, type TopologyName } from '../../tools/topologies.js';
import {
  defer,
  eventually,
  run,
  temporaryFolder,
  type RedisServer,
  type Replica,
} from '../support/index.js';

/** It holds every character that means something in a URL. */
export const PASSWORD = 'hunter2/#?@:,+%';

export async function startTopology(name: TopologyName, security?: Security) {
  const topology = await TOPOLOGIES[name](security);
  defer(() => topology.stop());
  return topology;
}

/** The cause that an engine logs when it cannot use this Redis. */
export async function whyRefused(url: string) {
  const engine = new Engine({ redis: url });
  defer(() => engine.stop());
  const refused = once(engine.events, 'redis');
  await engine.start('v1');
  const [, cause] = await refused;
  return String(cause);
}

/** A certificate that signs itself, for these subject names. */
export async function createCertificate(names = 'DNS:localhost') {
  const folder = temporaryFolder('tls');
  defer(() => folder.remove());
  const [certificate, key] = [join(folder.path, 'cert.pem'), join(folder.path, 'key.pem')];
  const fixed = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis';
  const files = ['-out', certificate, '-keyout', key];
  await run('openssl', [...fixed.split(' '), '-addext', `subjectAltName=${names}`, ...files]);
  return { certificate, key };
}

/** Reads new keys through a replica until one of them reaches Redis. */
export function untilInUse(replica: Replica, redis: Pick<RedisServer, 'command'>[]) {
  let id = 0;
  return eventually(async () => {
    await replica.client.data(`{ event(id: ${++id}) { id } }`);
    const keys = await Promise.all(redis.map((node) => node.command('KEYS', '*catalog:event:*')));
    expect(keys.flat()).not.toEqual([]);
  }, 30_000);
}
