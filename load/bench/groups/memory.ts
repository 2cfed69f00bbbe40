// The pauses and the memory of a replica whose cache is full, in a process with no V8 flags.
import assert from 'node:assert/strict';
import { countInRedis, peakResidentMb } from '../counters.js';
import { drive } from '../driver.js';
import { profiled } from '../profile.js';
import type { Request } from '../requests.js';
import type { DemoSubject, Row } from '../stage.js';
import { changePrice, counting, range, rotating, WARM } from '../traffic.js';
import { samplesOf } from '../turns.js';

const IDS_A_REQUEST = 10;
const SECONDS = 10;

/** Reads as many posts as events. The other order is another request, for the same entries. */
function readBatch(batch: number, order: 'up' | 'down' = 'up'): Request {
  const ids = range(IDS_A_REQUEST, 1 + batch * IDS_A_REQUEST);
  if (order === 'down') ids.reverse();
  const parameters = ids.map((_, i) => `$id${i}:ID!`).join(' ');
  const fields = ids.map(
    (_, i) => `e${i}:event(id:$id${i}){id title} p${i}:post(id:$id${i}){id body}`,
  );
  return {
    query: `query Batch(${parameters}){${fields.join(' ')}}`,
    variables: Object.fromEntries(ids.map((id, i) => [`id${i}`, String(id)])),
    expected: `"e0":{"id":"${ids[0]}"`,
  };
}

/** Reads every event and post twice, since most of the cache is for entries that are read again. */
async function fill({ port, redis }: DemoSubject, batches: number) {
  const lag = 16;
  const next = counting((count) => {
    const batch = Math.floor(count / 2);
    return count % 2 ? readBatch(batch) : readBatch(Math.max(0, batch - lag), 'down');
  });
  await drive(port, { next, connections: 8, requests: 2 * batches });

  const again = { next: counting((batch) => readBatch(batch)), connections: 1, requests: 50 };
  const { keysFound } = await countInRedis(redis.url, () => drive(port, again));
  assert(keysFound >= 50 * IDS_A_REQUEST, 'The first entries are still in memory: it is not full.');
}

const fullCache: Row = {
  title: 'A full cache under writes',
  subjects: ['library'],
  run: (stage, names, row) =>
    stage.inIsolation(row, names, async (name) => {
      const subject = await stage.demo(name);
      const { port, data } = subject;
      const batches = data.size.events / IDS_A_REQUEST;
      await fill(subject, batches);

      const hot = { next: rotating(WARM.event()), connections: 4, perSecond: 1000 };
      const writes = counting((count) => changePrice(data, 1 + ((count * 997) % data.size.events)));
      const churn = counting((count) => readBatch(count % batches));
      const play = (seconds: number) =>
        Promise.all([
          drive(port, { ...hot, seconds }),
          drive(port, { next: writes, connections: 4, perSecond: 100, seconds }),
          // Entries keep replacing one another, so the garbage collector has old objects to free.
          drive(port, { next: churn, connections: 1, seconds }),
        ]);
      await play(1);
      let turn = {};
      async function timed() {
        const [{ p99Ms, slowestHitMs }] = await play(SECONDS);
        turn = { p99Ms, slowestHitMs, residentMb: peakResidentMb(subject.pid) };
      }
      await (stage.plan.profile ? profiled(subject, row, timed) : timed());
      return samplesOf(turn);
    }),
};

export const MEMORY_ROWS = { 'full-cache': fullCache };
