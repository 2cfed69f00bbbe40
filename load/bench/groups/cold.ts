// Requests that memory cannot answer, beside a server with no cache.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Replica } from '../../../tools/frescor.js';
import { COLD_EVENTS } from '../dataset.js';
import { drive } from '../driver.js';
import type { Row } from '../stage.js';
import { startFrescor, type Subject } from '../subjects.js';
import { changePrice, counting, range, readEvent, readEvents } from '../traffic.js';
import { CONNECTIONS, expectHits, measure, takeTurns, type Player } from '../turns.js';

async function emptyCache({ redis }: Subject) {
  await redis.command('FLUSHALL');
  // Long enough for the replica to notice, and for the warming that follows to end.
  await sleep(500);
}

/** Each turn reads the same events once, after `prepare`. With no cache, any events will do. */
function coldPlayer(
  subject: Subject,
  hits: 'all' | 'none',
  prepare: () => Promise<unknown>,
): Player {
  const isCached = subject.name !== 'apollo';
  const endless = counting((count) => readEvent(1 + (count % COLD_EVENTS)));
  return {
    subject,
    async play(seconds) {
      if (!isCached) return measure(subject, { next: endless, connections: CONNECTIONS, seconds });
      await prepare();
      const next = counting((id) => readEvent(id));
      return measure(subject, { next, connections: CONNECTIONS, requests: COLD_EVENTS });
    },
    check: (samples) => expectHits(samples, hits),
  };
}

const mutations: Row = {
  title: 'Mutations',
  subjects: ['frescor', 'baseline', 'apollo'],
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const subject = await stage.demo(name);
      const { data } = subject;
      const next = counting((count) => changePrice(data, 1 + (count % data.size.events)));
      return {
        subject,
        play: (seconds) => measure(subject, { next, connections: CONNECTIONS, seconds }),
      };
    }),
};

const misses: Row = {
  title: 'Everything misses',
  subjects: ['frescor', 'baseline', 'apollo'],
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const subject = await stage.demo(name);
      return coldPlayer(subject, 'none', () => emptyCache(subject));
    }),
};

const redisWarm: Row = {
  title: 'Memory cold, Redis warm',
  subjects: ['frescor', 'baseline', 'apollo'],
  async run(stage, names, row) {
    const fillers: Replica[] = [];
    const result = await takeTurns(stage, row, names, async (name) => {
      const subject = await stage.demo(name);
      const checkout = name === 'baseline' ? stage.plan.baseline : undefined;
      let filler: Replica | undefined;
      // Another replica reads the events, which leaves them in Redis and not in this one's memory.
      return coldPlayer(subject, 'all', async () => {
        if (!filler) fillers.push((filler = await startFrescor(subject.env, { checkout })));
        await emptyCache(subject);
        const next = counting((count) => readEvents(range(10, 10 * count - 9)));
        await drive(filler.port, { next, connections: 8, requests: COLD_EVENTS / 10 });
      });
    });
    await Promise.all(fillers.map((filler) => filler.kill()));
    return result;
  },
};

export const COLD_ROWS = { mutations, misses, 'redis-warm': redisWarm };
