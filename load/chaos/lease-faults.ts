import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_MS } from '../../src/freshness/lease.js';
import { until } from '../../tools/topologies.js';
import { percentile } from '../statistics.js';
import { kill } from './other-faults.js';
import type { Scenario, Stage } from './scenario.js';

const FAULT_MS = 1500;
/** Too little to count against Redis, and enough for a read to overtake a push. */
const PUSH_DELAY_MS = 4;
/** Time for a command that has been sent to reach Redis. */
const COMMAND_MS = 3;
const EVERYWHERE = ['standalone', 'cluster', 'sentinel'] as const;

async function findList({ redis }: Stage) {
  for (const node of redis.nodes) {
    const [key] = (await node.command('KEYS', '*:{log}:leases')) as string[];
    if (key) return { node, key };
  }
  throw new Error('Redis has no list of leases.');
}

/**
 * Pauses the first replica at a moment when no key is locked. The readers of a key that it had
 * locked would wait for the lock, which has a scenario and a bound of its own.
 */
function pauseBetweenLoads({ members: [{ process }], redis }: Stage) {
  return until('a moment with no lock', async () => {
    process.pause();
    await sleep(COMMAND_MS);
    const locks = await Promise.all(redis.nodes.map((node) => node.command('KEYS', '*:lock:*')));
    if (locks.flat().length === 0) return true;
    process.resume();
    return false;
  });
}

/**
 * Silences the first replica while it holds a lease. `begin` finds it paused. The others' mutations
 * may wait for it once.
 */
async function silence(stage: Stage, begin: () => unknown, end: () => unknown) {
  const { node, key } = await findList(stage);
  // The list has a line for each holder, and one that names it.
  const lines = stage.members.length + 1;
  await until(
    'every replica to hold a lease',
    async () => (await node.command('HLEN', key)) === lines,
  );
  await pauseBetweenLoads(stage);
  const from = performance.now();
  await begin();
  await sleep(FAULT_MS);
  const to = performance.now();
  await end();
  stage.finally((requests) => {
    const later = requests.filter(
      ({ via, sentAt, mutation }) =>
        mutation && via !== 0 && sentAt > from + 2 * LEASE_MS && sentAt < to,
    );
    const times = later.map(({ ms }) => ms);
    return percentile(times, 0.9) < LEASE_MS
      ? undefined
      : 'mutations went on waiting for the lease';
  });
  stage.exempt(
    ({ via, sentAt, ms }) => via === 0 && sentAt + ms >= from && sentAt <= to + FAULT_MS,
  );
}

/** Loses the list again and again, while one holder hears of each write a little late. */
async function loseList(stage: Stage, times: number, lose: () => Promise<unknown>) {
  const proxy = stage.members[0].redisProxy;
  proxy?.delay(PUSH_DELAY_MS);
  for (let time = 0; time < times; time++) {
    await lose();
    await sleep((2 * FAULT_MS) / times);
  }
  proxy?.restore();
}

/** No read may be stale after a mutation in any of these, but for a replica that has lost Redis. */
export const LEASE_FAULTS: Record<string, Scenario> = {
  'holder-paused': {
    title: 'Lease holder paused',
    fault: 'lease',
    topologies: EVERYWHERE,
    run: (stage) => silence(stage, () => {}, stage.members[0].process.resume),
  },

  'holder-killed': {
    title: 'Lease holder killed',
    fault: 'lease',
    topologies: EVERYWHERE,
    async run(stage) {
      const [holder] = stage.members;
      await silence(
        stage,
        () => kill(stage, holder),
        () => {},
      );
      // Its successor's first requests pay for a cold start, which is no part of the fault.
      const restartedAt = performance.now();
      stage.exempt(({ via, sentAt }) => via === holder.index && sentAt >= restartedAt);
      await holder.restart();
    },
  },

  'holder-cut-off': {
    title: 'Lease holder cut off in silence',
    fault: 'lease',
    async run(stage) {
      const { redisProxy: proxy, process } = stage.members[0];
      const from = performance.now();
      const cutOff = () => [proxy?.hold(), proxy?.holdRequests(), process.resume()];
      await silence(stage, cutOff, () => proxy?.release());
      await stage.untilHealthy();
      stage.traffic.history.addFault(from, performance.now(), { replica: 0 });
    },
  },

  'leases-flushed': {
    title: 'List of leases flushed',
    fault: 'lease',
    run: (stage) => loseList(stage, 2, () => stage.redis.nodes[0].command('FLUSHALL')),
  },

  'leases-evicted': {
    title: 'List of leases evicted',
    fault: 'lease',
    topologies: EVERYWHERE,
    async run(stage) {
      const { node, key } = await findList(stage);
      await loseList(stage, 15, () => node.command('DEL', key));
    },
  },
};
