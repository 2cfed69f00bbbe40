// Redis a network hop away, as it is in production, and what a replica asks of its stores.
import { setTimeout as sleep } from 'node:timers/promises';
import { countInRedis, countStatements } from '../counters.js';
import { drive } from '../driver.js';
import type { Row } from '../stage.js';
import { isFrescor, type SubjectName } from '../subjects.js';
import { changePrice, counting, rotating, WARM } from '../traffic.js';
import { expectHits, measure, samplesOf, takeTurns } from '../turns.js';
import { warmPlayer } from './warm.js';

const FAR = { redisDelayMs: 2 };
const STEADY = { perSecond: 1000, seconds: 3 };
/** Long enough to take in the housekeeping. */
const IDLE = { afterSeconds: 3, seconds: 20 };
const READS_A_REPLICA_A_SECOND = 50;

const farHit: Row = {
  title: 'A hit, one at a time',
  subjects: ['frescor', 'baseline', 'apollo-memory', 'mercurius-memory'],
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) =>
      warmPlayer(await stage.demo(name, isFrescor(name) ? FAR : {}), WARM.event(), 1),
    ),
};

const storeLoad: Row = {
  title: '1,000 hits a second, then none',
  subjects: ['frescor', 'baseline'],
  async run(stage, names, row) {
    // The two have a Redis and a Postgres each, and nothing here is timed, so they run together.
    async function count(name: SubjectName) {
      const subject = await stage.demo(name, FAR);
      const load = { next: rotating(WARM.event()), connections: 16 };
      await drive(subject.port, { ...load, ...STEADY, seconds: 1 });
      const steady = await countInRedis(subject.redis.url, () =>
        drive(subject.port, { ...load, ...STEADY }),
      );
      const { hits, requests } = steady.result;
      expectHits({ hitRatio: [hits / requests] }, 'all');

      await sleep(IDLE.afterSeconds * 1000);
      const statementsBefore = await countStatements(subject.databaseUrl);
      const idle = await countInRedis(subject.redis.url, () => sleep(IDLE.seconds * 1000));
      const statements = (await countStatements(subject.databaseUrl)) - statementsBefore;
      return samplesOf({
        commandsPerHit: steady.commands / hits,
        idleCommands: idle.commands / IDLE.seconds,
        idleStatements: statements / IDLE.seconds,
      });
    }
    const counts = names.map(async (name) => {
      return [name, (await stage.attempt(`${row}: ${name}`, () => count(name))) ?? {}] as const;
    });
    return Object.fromEntries(await Promise.all(counts));
  },
};

/** One replica takes mutations, one at a time, while each of the others serves reads. */
const farMutation = (replicas: number, subjects: SubjectName[]): Row => ({
  title: `A mutation, ${replicas} replicas`,
  subjects,
  async run(stage, names, row) {
    await stage.clear();
    return takeTurns(stage, row, names, async (name) => {
      const subject = await stage.demo(name, { ...FAR, replicas });
      const others = subject.ports.slice(1);
      // Not the events that are read: the replicas share a core, and their misses would set the pace.
      const writes = counting((count) => changePrice(subject.data, 1000 + (count % 1000)));
      const reads = {
        next: rotating(WARM.event()),
        connections: 2 * others.length,
        perSecond: READS_A_REPLICA_A_SECOND * others.length,
      };
      return {
        subject,
        // The replicas compile their code on one core, and each needs its share of it.
        warmUpSeconds: 2 * replicas,
        async play(seconds) {
          // The readers start first, so that every mutation finds them serving.
          const [{ p50Ms, p99Ms }] = await Promise.all([
            sleep(100).then(() =>
              measure(subject, { next: writes, connections: 1, seconds }, [subject.port]),
            ),
            drive(others, { ...reads, seconds: seconds + 0.15 }),
          ]);
          return { p50Ms, p99Ms };
        },
      };
    });
  },
});

export const DISTANCE_ROWS = {
  'far-hit': farHit,
  'store-load': storeLoad,
  'far-mutation-2': farMutation(2, ['frescor', 'baseline']),
  'far-mutation-8': farMutation(8, ['frescor']),
};
