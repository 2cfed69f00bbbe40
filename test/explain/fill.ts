// Fills a real Redis through the engine, to compare with what `frescor size` says.
import { createHash } from 'node:crypto';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { createCache, directives } from '../../src/index.js';
import { TestClock } from '../engine/clock.js';
import { flushed, neverTimeOut, untilRedisIs } from '../engine/world.js';
import type { RedisServer } from '../support/index.js';

const textOf = (seed: string, length: number) =>
  createHash('shake128', { outputLength: length }).update(seed).digest('hex').slice(0, length);

/** A row of some columns, with text to make its JSON this long. */
function rowOf(id: number, bytes: number) {
  const row = { id, count: id % 977, at: new Date(id * 1e6), body: '' };
  return { ...row, body: textOf(String(id), bytes - JSON.stringify(row).length) };
}

/** How many keys and bytes the entries add, and to which version of Redis. */
export async function fill(redis: RedisServer, count: number, bytes: number, tags: number) {
  const clock = new TestClock();
  clock.chance = Math.SQRT1_2;
  const cache = createCache({ redis: redis.url, clock, logger: { info() {}, warn() {} } });
  const rows = cache.loader({
    name: 'catalog:event',
    serves: ['Row'],
    tags: ['event:{key}', 'owner:{key}'].slice(0, tags),
    load: async (ids: number[]) => ids.map((id) => rowOf(id, bytes)),
    keyOf: (row) => row.id,
  });
  const sdl = 'type Query { row: Row } type Row @cacheControl(maxAge: 3600) { id: ID }';
  const { engine } = cache;
  neverTimeOut(engine);
  await cache.start(makeExecutableSchema({ typeDefs: [directives, sdl] }));
  await untilRedisIs('trusted', engine);

  async function load(from: number, length: number) {
    const ids = Array.from({ length }, (_, index) => 1_000_000 + from + index);
    await cache.run({}, (context) => rows.loadMany(context, ids));
    await flushed(engine);
  }
  const used = async () => {
    const info = String(await redis.command('INFO', 'memory'));
    const read = (name: string) => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)![1]);
    return { bytes: read('used_memory'), keys: Number(await redis.command('DBSIZE')) };
  };
  // Redis allocates for each script and command at its first use, and keeps room for one batch.
  await load(-100, 100);
  const before = await used();
  for (let from = 0; from < count; from += 100) await load(from, Math.min(100, count - from));
  // A client's buffers count as used memory.
  await cache.stop();
  const after = await used();
  const server = String(await redis.command('INFO', 'server'));
  // Valkey gives its own version beside a fixed redis_version.
  const version = [...server.matchAll(/^(?:redis|valkey)_version:(\S+)/gm)].at(-1)![1];
  return { bytes: after.bytes - before.bytes, keys: after.keys - before.keys, version };
}
