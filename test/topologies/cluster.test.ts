import { beforeAll, expect, test } from 'vitest';
import { LEASE_MS } from '../../src/freshness/lease.js';
import type { Topology } from '../../tools/topologies.js';
import { flushed, seconds, untilRedisIs, useNotes } from '../engine/world.js';
import { StillClock, untilLeased } from '../freshness/world.js';
import { PASSWORD, startTopology, whyRefused } from './world.js';

const IDS = Array.from({ length: 100 }, (_, index) => index + 101);

const { servers, update, startEngine } = useNotes();
let cluster: Topology;
beforeAll(async () => {
  cluster = await startTopology('cluster', { password: PASSWORD });
});

async function startBatchReader() {
  const { engine, queries } = await startEngine({ redis: cluster.url });
  const source = {
    name: 'note',
    retention: 0,
    tagsOf: (id: number) => [`note:${id}`],
    async load(ids: readonly number[]) {
      const rows = await queries.sql('SELECT * FROM notes WHERE id = ANY($1)', [ids]);
      return ids.map((id) => rows.find((row) => row.id === id).text);
    },
  };
  async function readAll() {
    const reading = engine.begin(await engine.freshness.barrier());
    const wants = IDS.map((id) => ({ key: `note:${id}`, argument: id, policy: seconds(3600) }));
    const values = await engine.reader.read(source, wants, reading);
    await flushed(engine);
    return { values, tiers: [...new Set(reading.reads.map(({ tier }) => tier))] };
  }
  return { engine, queries, readAll };
}

test('100 keys on three shards are read in a batch, shared and invalidated', async () => {
  await servers.db.sql(`INSERT INTO notes SELECT id, 'old ' || id FROM unnest($1::int[]) id`, [
    IDS,
  ]);
  const [first, second] = [await startBatchReader(), await startBatchReader()];
  const texts = (age: string) => IDS.map((id) => `${age} ${id}`);

  expect(await first.readAll()).toEqual({ values: texts('old'), tiers: ['source'] });
  // A batch that is still being stored counts as a flight.
  const shared = [expect.stringMatching(/redis|flight/)];
  expect(await second.readAll()).toEqual({
    values: texts('old'),
    tiers: expect.arrayContaining(shared),
  });
  expect([first.queries.count, second.queries.count]).toEqual([1, 0]);

  await servers.db.sql(`UPDATE notes SET text = 'new ' || id`);
  await first.engine.freshness.settle();
  expect(await second.readAll()).toEqual({ values: texts('new'), tiers: ['source'] });
  expect((await first.readAll()).values).toEqual(texts('new'));
  expect([first.queries.count, second.queries.count]).toEqual([1, 1]);

  for (const shard of cluster.nodes) {
    expect(await shard.command('KEYS', `${first.engine.namespace}:v1:*`)).not.toEqual([]);
    expect(await shard.command('INFO', 'errorstats')).not.toContain('CROSSSLOT');
  }
});

test('shards that come back with old data are disowned', async () => {
  const { engine, read } = await startEngine({ redis: cluster.url });
  const ids = [1, 2, 3, 4, 5];
  for (const id of ids) await read(id);
  for (const shard of cluster.nodes) await shard.command('SAVE');
  for (const id of ids) await update(id, 'new');
  await engine.freshness.settle();

  await Promise.all(cluster.nodes.map((shard) => shard.restart()));
  await untilRedisIs('open', engine);
  await untilRedisIs('trusted', engine);
  for (const id of ids) expect(await read(id)).toBe('new');
});

test('a wrong password is named as the cause', async () => {
  const url = cluster.url.replace('hunter2', 'wrong');
  expect(await whyRefused(url)).toContain('WRONGPASS');
});

test('a holder acknowledges a write, so no time has to pass', async () => {
  const options = { redis: cluster.url, clock: new StillClock() };
  const [reader, writer] = [await startEngine(options), await startEngine(options)];
  options.clock.skip(LEASE_MS);
  await reader.read(1);
  await untilLeased(reader.engine);
  await writer.write(1, 'new');
  expect(reader.engine.freshness.admitNow()).toBeDefined();
  expect(await reader.serve(1)).toBe('new');
});

test('a URL that takes one shard for a whole Redis is refused with the right one', async () => {
  for (const { port } of cluster.nodes) {
    const url = `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`;
    expect(await whyRefused(url)).toContain('must begin with redis+cluster://');
  }
});
