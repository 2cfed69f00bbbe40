import { describe, expect, test } from 'vitest';
import { findPackaged, findProgram } from '../../tools/binaries.js';
import { systemClock } from '../../src/common/clock.js';
import { useNotes } from '../engine/world.js';
import { untilLeased } from '../freshness/world.js';
import { eventually, startRedis } from '../support/index.js';

const { startEngine } = useNotes();

describe.each([
  ["the system's Redis", () => findProgram('redis')],
  ['Redis 8', () => findPackaged('redis-server=8', 'redis-server')],
  ['Valkey', () => findPackaged('valkey-server', 'valkey-server')],
])('%s', (_name, find) => {
  /** A replica that is serving, with real timeouts, beside a million keys that fill Redis. */
  async function startOnFullRedis() {
    const args = ['--enable-debug-command', 'local', '--maxmemory-policy', 'volatile-lru'];
    const redis = await startRedis({ program: await find(), args });
    await redis.command('DEBUG', 'POPULATE', 1_000_000);
    const used = Number(/used_memory:(\d+)/.exec(String(await redis.command('INFO')))?.[1]);
    await redis.command('CONFIG', 'SET', 'maxmemory', used + 5_000_000);
    const source = { value: 'old' };
    const load = async () => [source.value];
    const replica = await startEngine({ redis: redis.url, clock: systemClock }, { load });
    Reflect.deleteProperty(replica.engine.redis!.relay.link, 'wait');
    await replica.serve(1);
    await untilLeased(replica.engine);
    // Nothing but a flush can show this change.
    source.value = 'new';
    return { redis, ...replica };
  }

  test.each(['FLUSHALL', 'FLUSHALL ASYNC', 'FLUSHDB SYNC'])('%s empties memory', async (text) => {
    const { redis, serve } = await startOnFullRedis();
    const [command, ...args] = text.split(' ');
    await redis.command(command, ...args);
    await eventually(async () => expect(await serve(1)).toBe('new'));
  });

  test('losing the log to eviction does not', async () => {
    const { redis, engine, read } = await startOnFullRedis();
    const log = await redis.command('KEYS', '*{log}*');
    await eventually(() => expect(engine.status().redis).toBe('trusted'));
    await redis.command('DEL', ...(log as string[]));
    expect(await read(1)).toBe('old');
  });
});
