// Reads that every cache can answer from what it holds.
import assert from 'node:assert/strict';
import { tokenOf, type Dataset } from '../dataset.js';
import { drive } from '../driver.js';
import { ask, example, type Request } from '../requests.js';
import type { DemoSubject, Row, Stage } from '../stage.js';
import type { SubjectName } from '../subjects.js';
import {
  counting,
  createRandom,
  readEvent,
  readEvents,
  rotating,
  sampleReads,
  WARM,
} from '../traffic.js';
import { CONNECTIONS, expectHits, measure, takeTurns, type Player } from '../turns.js';

const TAIL_EVENTS = 500;
/** These servers differ by less than one turn does from the next, so their medians need more turns. */
const ROUND_FACTOR = 3;

export const CACHING_PEERS: SubjectName[] = [
  'apollo-redis',
  'yoga-memory',
  'mercurius-memory',
  'mercurius-redis',
];
const CACHES: SubjectName[] = ['frescor', 'baseline', ...CACHING_PEERS];

const checked = new WeakSet<DemoSubject>();

/** Starts a server, and requires the answers of uncached Apollo from it, on a miss and on a hit. */
export async function startChecked(stage: Stage, name: SubjectName) {
  const subject = await stage.demo(name);
  // The baseline seeded its own data, at another moment, so its dates differ.
  if (name === 'baseline' || checked.has(subject)) return subject;
  const reference = await stage.demo('apollo');
  const samples = sampleReads(subject.data);
  // A feed leaves out its recommendations if they come late, as they may in a new process.
  for (const request of samples.filter(({ query }) => query === example('Feed'))) {
    await ask(subject.port, request);
  }
  for (const request of samples) {
    const right = await ask(reference.port, request);
    assert.deepEqual(await ask(subject.port, request), right);
    assert.deepEqual(await ask(subject.port, request), right);
  }
  checked.add(subject);
  return subject;
}

/** Sends the requests round and round, once each has been answered. */
export function warmPlayer(subject: DemoSubject, requests: Request[], connections = CONNECTIONS) {
  const next = rotating(requests);
  async function play(seconds: number) {
    // Entries may have expired during the others' turns.
    await drive(subject.port, { next, connections: 4, requests: requests.length });
    return measure(subject, { next, connections, seconds });
  }
  return {
    subject,
    roundFactor: ROUND_FACTOR,
    async play(seconds: number) {
      const turn = await play(seconds);
      // In so short a turn, one expiry would weigh far more than it does over an entry's life.
      const missed = turn.hitRatio === undefined ? turn.sqlPerRequest !== 0 : turn.hitRatio < 1;
      return missed && subject.name !== 'apollo' ? play(seconds) : turn;
    },
    check: (samples) => expectHits(samples, 'all'),
  } satisfies Player;
}

const warm = (
  title: string,
  subjects: SubjectName[],
  requests: (data: Dataset) => Request[],
): Row => ({
  title,
  subjects,
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const subject = await startChecked(stage, name);
      return warmPlayer(subject, requests(subject.data));
    }),
});

const longTail: Row = {
  title: 'Long tail',
  subjects: ['frescor', 'baseline', 'apollo-redis', 'mercurius-memory', 'mercurius-redis'],
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const subject = await startChecked(stage, name);
      const random = createRandom();
      const next = counting((count) => {
        // The first requests walk through the events, so that the warm-up caches every row.
        const others = [random.upTo(TAIL_EVENTS), random.upTo(TAIL_EVENTS)];
        return readEvents([1 + (count % TAIL_EVENTS), ...others], tokenOf(count));
      });
      return {
        subject,
        // No earlier row has run these servers' code for a request that is new.
        warmUpSeconds: 2,
        roundFactor: ROUND_FACTOR,
        play: (seconds) => measure(subject, { next, connections: CONNECTIONS, seconds }),
        check: (samples) => expectHits(samples, 'all'),
      };
    }),
};

export const WARM_ROWS = {
  event: warm('Warm event', [...CACHES, 'apollo', 'ceiling'], WARM.event),
  listing: warm('Warm listing', [...CACHES, 'ceiling'], WARM.listing),
  feed: warm('Warm feed', [...CACHES, 'ceiling'], WARM.feed),
  repeated: warm(
    'One request, repeated',
    ['frescor', 'baseline', 'apollo-redis', 'mercurius-memory', 'mercurius-redis', 'ceiling'],
    () => [readEvent(1)],
  ),
  'long-tail': longTail,
};
