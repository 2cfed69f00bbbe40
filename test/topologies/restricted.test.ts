import { once } from 'node:events';
import { expect, test } from 'vitest';
import { Engine } from '../../src/engine/engine.js';
import { useNotes } from '../engine/world.js';
import { untilLeased } from '../freshness/world.js';
import { defer, startRedis } from '../support/index.js';
import { startTopology, whyRefused } from './world.js';

const { startEngine } = useNotes();

/** A server, and the URL of a user who may do all but these things. */
async function startWithUser(rules: string) {
  const redis = await startRedis({ config: `user app on >secret ~* &* +@all ${rules}` });
  return { redis, url: redis.url.replace('//', '//app:secret@') };
}

test('a user who is denied INFO shares entries across starts, and none from a restored Redis', async () => {
  const { redis, url } = await startWithUser('-@dangerous');
  const first = await startEngine({ redis: url });
  await first.read(1);
  await untilLeased(first.engine);
  const second = await startEngine({ redis: url });
  expect(await second.request(1)).toMatchObject({ value: 'old', tier: 'redis' });

  await redis.command('SAVE');
  await first.write(1, 'new');
  // The checkpoint in Postgres passes the write, so only the one in Redis can show the loss.
  await first.engine.freshness['keepHouse']();
  await Promise.all([first.engine.stop(), second.engine.stop()]);
  await redis.restart();
  expect(await redis.command('KEYS', '*:v1:note:1')).toHaveLength(1);
  expect(await (await startEngine({ redis: url })).read(1)).toBe('new');
});

test('a user who is denied INFO can empty memory with a flush', async () => {
  const { redis, url } = await startWithUser('-@dangerous');
  const { request } = await startEngine({ redis: url });
  await request(1);
  await redis.command('FLUSHALL');
  expect((await request(1)).tier).toBe('source');
});

test('a user who is denied pub/sub is told so, takes no lease, and is never stale', async () => {
  const { url } = await startWithUser('resetchannels');
  const engine = new Engine({ redis: url });
  defer(() => engine.stop());
  const told = once(engine.events, 'pushes');
  await engine.start('v1');
  expect(String((await told)[1])).toContain('NOPERM');

  const [reader, writer] = [await startEngine({ redis: url }), await startEngine({ redis: url })];
  await reader.serve(1);
  expect(reader.engine.freshness.admitNow()).toBeUndefined();
  await writer.write(1, 'new');
  expect(await reader.serve(1)).toBe('new');
  expect(writer.engine.status().redis).toBe('trusted');
});

test('Sentinel and its master can each have a user of their own, and leases work', async () => {
  const { url, nodes, watcher } = await startTopology('sentinel');
  await nodes[0].command('ACL', 'SETUSER', 'app', 'on', '>one', '~*', '&*', '+@all');
  await watcher!.command('ACL', 'SETUSER', 'finder', 'on', '>two', '&*', '+@all');
  await watcher!.command('ACL', 'SETUSER', 'default', 'off');
  const login = url.replace('//', '//app:one@');
  const redis = `${login}?sentinelUsername=finder&sentinelPassword=two`;
  const [reader, writer] = [await startEngine({ redis }), await startEngine({ redis })];
  await reader.read(1);
  await untilLeased(reader.engine);
  await writer.write(1, 'new');
  expect(await reader.serve(1)).toBe('new');
  expect(await whyRefused(login)).toContain('NOAUTH');
});
