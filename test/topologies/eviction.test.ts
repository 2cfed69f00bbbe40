import { expect, test } from 'vitest';
import type { Engine } from '../../src/engine/engine.js';
import { useNotes } from '../engine/world.js';
import { defer } from '../support/index.js';

const { servers, startEngine } = useNotes();

/** A replica with notes 1 and 2 in memory, which has not yet read of a write to note 1. */
async function missAWrite() {
  const [reader, writer] = [await startEngine(), await startEngine()];
  await Promise.all([reader.read(1), reader.read(2)]);
  reader.engine.redis!.relay.leases['pushes'].close();
  await writer.write(1, 'new');
  return reader;
}

/** Removes the log from a server that is near its memory limit. */
async function evictLog({ engine }: { engine: Engine }) {
  const { redis } = servers;
  const { namespace } = engine.redis!.relay.link;
  const used = Number(/used_memory:(\d+)/.exec(String(await redis.command('INFO')))?.[1]);
  await redis.command('CONFIG', 'SET', 'maxmemory', Math.floor(used * 1.5));
  defer(() => redis.command('CONFIG', 'SET', 'maxmemory', 0));
  await redis.command('DEL', `${namespace}:{log}`, `${namespace}:{log}:head`);
}

test('evicting the log hides no write, and keeps memory', async () => {
  const reader = await missAWrite();
  await evictLog(reader);
  expect(await reader.read(1)).toBe('new');
  expect(await reader.request(2)).toMatchObject({ value: 'old', tier: 'memory' });
});

test('with the log evicted and the outbox out of reach, memory is not believed', async () => {
  const reader = await missAWrite();
  await evictLog(reader);
  reader.polls.failing = true;
  expect([await reader.read(1), await reader.read(1)]).toEqual(['new', 'new']);
});
