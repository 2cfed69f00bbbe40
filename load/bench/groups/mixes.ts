// Skewed reads of 100,000 events, with writes among them.
import assert from 'node:assert/strict';
import { query } from '../../../tools/postgres.js';
import { tokenOf, type Dataset } from '../dataset.js';
import { ask, example } from '../requests.js';
import type { Row } from '../stage.js';
import { isFrescor, type Subject, type SubjectName } from '../subjects.js';
import { changePrice, counting, createRandom, readEvent, readListing } from '../traffic.js';
import { CONNECTIONS, measure, takeTurns } from '../turns.js';

const CALLERS = 1000;
const OPENING_REQUESTS = 10_000;
const HOTTEST_EVENTS = 100;

function mixedCalls(data: Dataset, requestsPerWrite: number) {
  const random = createRandom();
  return counting((count) => {
    const eventId = random.skewed(data.size.events);
    if (count % requestsPerWrite === 0) return changePrice(data, eventId);
    const userId = random.skewed(CALLERS);
    const token = random.fraction() < 0.5 ? tokenOf(userId) : undefined;
    const kind = random.fraction();
    if (kind < 0.75) return readEvent(eventId, token);
    if (kind < 0.95) {
      const city = data.cities[random.skewed(data.cities.length) - 1];
      return readListing(city, random.skewed(5), token);
    }
    return { query: example('Me'), token: tokenOf(userId), expected: `{"me":{"id":"${userId}"` };
  });
}

/** Compares the prices that a subject shows with those in its database. */
async function countStale(subject: Subject) {
  const rows = await query<{ id: number; price: number }>(
    subject.databaseUrl,
    'SELECT id::int, price_cents AS price FROM events ORDER BY id LIMIT $1',
    [HOTTEST_EVENTS],
  );
  let stale = 0;
  for (const { id, price } of rows) {
    const { event } = await ask<{ event: { priceCents: number } }>(subject.port, readEvent(id));
    if (event.priceCents !== price) stale++;
  }
  assert(!isFrescor(subject.name) || stale === 0, `Frescor showed ${stale} stale prices.`);
  return stale;
}

/** Each server starts afresh and takes its turns in a row: its entries would expire between them. */
const mix = (requestsPerWrite: number, peers: SubjectName[]): Row => ({
  title: `Skewed mix, 1 write in ${requestsPerWrite.toLocaleString('en')}`,
  subjects: ['frescor', 'baseline', ...peers],
  async run(stage, names, row) {
    const result = {};
    for (const only of names) {
      await stage.clear();
      const own = await takeTurns(stage, row, [only], async (name) => {
        const subject = await stage.demo(name);
        const load = { next: mixedCalls(subject.data, requestsPerWrite), connections: CONNECTIONS };
        const opening = await measure(subject, { ...load, requests: OPENING_REQUESTS });
        return {
          subject,
          warmUpSeconds: stage.plan.settle,
          play: (seconds) => measure(subject, { ...load, seconds }),
          check: async () => ({
            openingSql: opening.sqlPerRequest,
            stale: await countStale(subject),
          }),
        };
      });
      Object.assign(result, own);
    }
    return result;
  },
});

// Mercurius is the fastest peer on these, and as fast in memory as on Redis.
export const MIX_ROWS = {
  'mix-1000': mix(1000, ['mercurius-memory']),
  'mix-100': mix(100, ['apollo-redis', 'mercurius-memory']),
};
