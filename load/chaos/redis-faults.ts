import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import type { FaultProxy } from '../../tools/proxy.js';
import { cutReplication, untilFailedOver } from '../../tools/topologies.js';
import { loadsEvents, type Scenario, type Stage } from './scenario.js';

const FAULT_MS = 4000;
/** From too little to open the breaker, which costs requests most, to far more than enough. */
const DELAYS_MS = [10, 15, 20, 27, 35, 60, 500];
const FILLER = 'x'.repeat(20_000);

const redisFault = (title: string, run: Scenario['run'], more?: Partial<Scenario>): Scenario => ({
  title,
  fault: 'redis',
  run,
  ...more,
});

const proxiesOf = ({ members }: Stage) => members.flatMap(({ redisProxy }) => redisProxy ?? []);

async function refuse(proxies: FaultProxy[]) {
  for (const proxy of proxies) proxy.refuse();
  await sleep(FAULT_MS);
  for (const proxy of proxies) proxy.restore();
}

/** Another program fills the server, and keeps it full. */
async function fill(stage: Stage, policy: string, evidence: RegExp) {
  const neighbour = new Redis(stage.redis.url, { db: 1 });
  const used = Number(/used_memory:(\d+)/.exec(await neighbour.info('memory'))?.[1]);
  await neighbour.config('RESETSTAT');
  await neighbour.config('SET', 'maxmemory-policy', policy, 'maxmemory', used + 500_000);
  for (let key = 0, end = Date.now() + FAULT_MS; Date.now() < end; key++) {
    await neighbour.set(`filler:${key}`, FILLER).catch(() => {});
    await sleep(5);
  }
  const info = await neighbour.info('everything');
  await neighbour.config('SET', 'maxmemory', 0);
  await neighbour.flushdb();
  neighbour.disconnect();
  if (!evidence.test(info)) throw new Error('Redis never became full.');
}

/** The first flush lands among requests. The second lands between two, so its cost is exact. */
async function flush(stage: Stage) {
  const { traffic, redis } = stage;
  await redis.nodes[0].command('FLUSHALL');
  await sleep(FAULT_MS / 2);
  await traffic.stop();
  await redis.nodes[0].command('FLUSHALL');
  const earlier = new Set(stage.queries());
  const flushedAt = performance.now();
  traffic.start();

  stage.finally(() => {
    const loaded = stage
      .queries()
      .filter((query) => !earlier.has(query) && loadsEvents(query))
      // The last value is the statement's offset.
      .flatMap(({ values }) => values.slice(0, -1).map(Number))
      // A row that the traffic created is recorded under its list, and may be newer than the flush.
      .filter((id) => (traffic.writtenAt.get(id) ?? Infinity) < flushedAt - 1000);
    const repeats = loaded.length - new Set(loaded).size;
    if (loaded.length === 0) return 'the flush emptied nothing';
    return repeats > 0 ? `${repeats} unchanged rows were rebuilt twice` : undefined;
  });
}

export const REDIS_FAULTS: Record<string, Scenario> = {
  frozen: redisFault('Redis frozen', async ({ redis }) => {
    redis.nodes[0].freeze();
    await sleep(FAULT_MS);
    redis.nodes[0].resume();
  }),

  refused: redisFault('Redis refuses connections', (stage) => refuse(proxiesOf(stage))),

  slow: redisFault(`Redis slow (${DELAYS_MS.join(', ')} ms)`, async (stage) => {
    for (const delay of DELAYS_MS) {
      for (const proxy of proxiesOf(stage)) proxy.delay(delay);
      await sleep(1500);
    }
    for (const proxy of proxiesOf(stage)) proxy.restore();
  }),

  killed: redisFault('Redis killed, back empty', async ({ redis }) => {
    await redis.nodes[0].kill();
    await sleep(FAULT_MS);
    await redis.nodes[0].restart();
  }),

  flushed: redisFault('Redis flushed, twice', flush, { empties: true }),

  noeviction: redisFault('Redis full, noeviction', (stage) =>
    fill(stage, 'noeviction', /errorstat_OOM/),
  ),

  lru: redisFault('Redis full, allkeys-lru', (stage) =>
    fill(stage, 'allkeys-lru', /evicted_keys:[1-9]/),
  ),

  restored: redisFault('Redis restored from an old snapshot', async ({ redis }) => {
    await redis.nodes[0].command('SAVE');
    await sleep(FAULT_MS);
    await redis.nodes[0].restart();
    // A replica that has not yet noticed would pass for one that has recovered.
    await sleep(200);
  }),

  'cut-off': redisFault('One replica cut off from Redis', (stage) =>
    refuse(proxiesOf(stage).slice(0, 1)),
  ),

  failover: redisFault(
    'Sentinel failover that loses writes',
    async ({ redis }) => {
      const [master, standby] = redis.nodes;
      if (!standby) throw new Error('Expected a replica of Redis.');
      await cutReplication(master, standby);
      await sleep(1000);
      await master.kill();
      await untilFailedOver(redis);
    },
    { topologies: ['sentinel'] },
  ),

  shard: redisFault(
    'One cluster shard down',
    async ({ redis }) => {
      await redis.nodes[0].kill();
      await sleep(FAULT_MS);
      await redis.nodes[0].restart();
    },
    { topologies: ['cluster'] },
  ),
};
