import { expect, test } from 'vitest';
import { cutReplication, until, untilFailedOver } from '../../tools/topologies.js';
import { untilRedisIs, useNotes } from '../engine/world.js';
import { startProxy, startRedis } from '../support/index.js';
import { PASSWORD, startTopology } from './world.js';

const { startEngine } = useNotes();

test('Sentinel promotes a replica that missed a write, and the old value never shows', async () => {
  const sentinel = await startTopology('sentinel', { password: PASSWORD });
  const [master, standby = master] = sentinel.nodes;
  const writer = await startEngine({ redis: sentinel.url });
  await writer.read(1);
  const holdsEntry = () => standby.says(':v1:note:1', 'KEYS', '*:v1:note:1');
  await until('the entry to be replicated', holdsEntry);
  await cutReplication(master, standby);
  await writer.write(1, 'new');

  await master.kill();
  await untilRedisIs('open', writer.engine);
  await writer.write(2, 'during');
  expect(await writer.read(2)).toBe('during');

  await untilFailedOver(sentinel);
  await untilRedisIs('trusted', writer.engine);
  expect(await holdsEntry()).toBe(true);
  expect(await writer.request(1)).toMatchObject({ value: 'new', tier: 'source' });
  const reader = await startEngine({ redis: sentinel.url });
  expect(await reader.request(1)).toMatchObject({ value: 'new', tier: 'redis' });
});

test('a master demoted behind one address is left for the new one', async () => {
  const [demoted, promoted] = await Promise.all([startRedis(), startRedis()]);
  const address = await startProxy(demoted.url);
  const { engine, read, write } = await startEngine({ redis: address.url });
  await read(1);

  // The connection stays open, as it does when a hosted service moves its DNS name.
  address.retarget(promoted.url);
  await demoted.command('REPLICAOF', '127.0.0.1', promoted.port);
  await write(1, 'new');
  await untilRedisIs('open', engine);

  await untilRedisIs('trusted', engine);
  expect(await read(1)).toBe('new');
  expect(await promoted.command('KEYS', '*:v1:note:1')).toHaveLength(1);
});
