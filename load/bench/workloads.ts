import { setTimeout as sleep } from 'node:timers/promises';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import type { Replica } from '../../tools/frescor.js';
import { COLD_EVENTS, tokenOf, type Dataset } from './dataset.js';
import { drive } from './driver.js';
import { example, toCall, type Request } from './requests.js';
import { PEERS, startFrescor, SUBJECT_NAMES, type Subject, type SubjectName } from './subjects.js';

export interface Workload {
  title: string;
  subjects: SubjectName[];
  /** Makes an endless sequence of requests, the same one every time. */
  requests: (data: Dataset) => () => Request;
  connections?: number;
  /** One request, repeated. */
  isRepeated?: boolean;
  /** A mix runs on a new server, in one stretch: its entries would expire between turns. */
  isMix?: boolean;
  /** Each turn sends the first this-many requests of the sequence, instead of running for a time. */
  requestsPerTurn?: number;
  beforeTurn?: (subject: Subject) => Promise<void>;
  finish?: () => Promise<unknown>;
  /** The X-Cache hit ratio that shows that Frescor was in the state the workload is about. */
  hitRatio?: { least: number; most: number };
}

const TAIL_EVENTS = 500;
const MIX_CALLERS = 1000;
const ALL_HITS = { least: 0.98, most: 1 };
const NO_HITS = { least: 0, most: 0 };

function createRandom() {
  const generator = xoroshiro128plus(2024);
  const fraction = () => uniformFloat64(generator);
  return {
    fraction,
    /** From 1 to `count`, evenly. */
    upTo: (count: number) => 1 + Math.floor(fraction() * count),
    /** From 1 to `count`, each about as often as its inverse: Zipf's law. */
    skewed: (count: number) => Math.floor((count + 1) ** fraction()),
  };
}

export const readEvent = (id: number, token?: string): Request => ({
  query: example('Event'),
  variables: { id: String(id) },
  token,
  expected: `{"event":{"id":"${id}"`,
});

const readListing = (city: string | undefined, page: number, token?: string): Request => ({
  query: example('Events'),
  variables: { city, page },
  token,
  expected: '"items":[{"id"',
});

const readFeed = (userId: number): Request => ({
  query: example('Feed'),
  variables: { first: 20 },
  token: tokenOf(userId),
  expected: '"edges":[{"source"',
});

const changePrice = (data: Dataset, id: number, priceCents: number): Request => ({
  query: example('UpdateEvent'),
  variables: { id: String(id), input: { priceCents } },
  token: tokenOf(data.organizerOf(id)),
  expected: `{"id":"${id}","priceCents":${priceCents}`,
});

/** Several events side by side, as on a page of favourites. */
function readEvents(ids: number[], token?: string): Request {
  const parameters = ids.map((_, i) => `$id${i}:ID!`).join(' ');
  const fields = ids.map(
    (_, i) => `e${i}:event(id:$id${i}){id title priceCents organizer{id displayName}}`,
  );
  return {
    query: `query Favourites(${parameters}){${fields.join(' ')}}`,
    variables: Object.fromEntries(ids.map((id, i) => [`id${i}`, String(id)])),
    token,
    expected: `"e0":{"id":"${ids[0]}"`,
  };
}

function counting(request: (count: number) => Request) {
  let count = 0;
  return () => request(++count);
}

// No price is written twice, so no write is one that a trigger may ignore.
let lastPrice = 1_000_000;

const repeated = (title: string, request: (data: Dataset) => Request): Workload => ({
  title,
  subjects: SUBJECT_NAMES,
  isRepeated: true,
  requests: (data) => () => request(data),
  hitRatio: ALL_HITS,
});

const mix = (requestsPerWrite: number): Workload => ({
  title: `Skewed mix, 1 write in ${requestsPerWrite.toLocaleString('en')}`,
  subjects: ['frescor', ...PEERS.filter((name) => name !== 'apollo')],
  isMix: true,
  requests(data) {
    const random = createRandom();
    return counting((count) => {
      const eventId = random.skewed(data.size.events);
      if (count % requestsPerWrite === 0) return changePrice(data, eventId, ++lastPrice);
      const userId = random.skewed(MIX_CALLERS);
      const token = random.fraction() < 0.5 ? tokenOf(userId) : undefined;
      const kind = random.fraction();
      if (kind < 0.75) return readEvent(eventId, token);
      if (kind < 0.95) {
        const city = data.cities[random.skewed(data.cities.length) - 1];
        return readListing(city, random.skewed(5), token);
      }
      return { query: example('Me'), token: tokenOf(userId), expected: `{"me":{"id":"${userId}"` };
    });
  },
});

async function emptyCache({ name, redis }: Subject) {
  if (name !== 'frescor') return;
  await redis.command('FLUSHALL');
  // Long enough for the replica to notice, and for the warming that follows to end.
  await sleep(500);
}

let filler: Replica | undefined;

/** Has another replica read the events, which leaves them in Redis and not in this one's memory. */
async function fillRedisOnly(subject: Subject) {
  if (subject.name !== 'frescor') return;
  filler ??= await startFrescor(subject.env);
  await emptyCache(subject);
  let id = 0;
  const next = () => toCall(readEvents(Array.from({ length: 10 }, () => ++id)));
  await drive(filler.port, { next, connections: 8, requests: COLD_EVENTS / 10 });
}

export const WORKLOADS: Record<string, Workload> = {
  event: repeated('Warm event', () => readEvent(1)),
  listing: repeated('Warm listing', (data) => readListing(data.cities[0], 1)),
  feed: repeated('Warm feed', (data) => readFeed(data.feedReader)),
  latency: {
    ...repeated('Warm event, one connection', () => readEvent(1)),
    subjects: ['frescor', 'apollo-redis', 'yoga-redis', 'mercurius-redis', 'ceiling'],
    connections: 1,
  },
  'long-tail': {
    title: 'Long tail',
    subjects: ['frescor', ...PEERS],
    hitRatio: ALL_HITS,
    requests() {
      const random = createRandom();
      return counting((count) => {
        // The first requests walk through the events, so that the warm-up caches every row.
        const others = [random.upTo(TAIL_EVENTS), random.upTo(TAIL_EVENTS)];
        return readEvents([1 + (count % TAIL_EVENTS), ...others], tokenOf(count));
      });
    },
  },
  'redis-warm': {
    title: 'Memory cold, Redis warm',
    subjects: ['frescor', 'apollo'],
    requests: () => counting((id) => readEvent(id)),
    requestsPerTurn: COLD_EVENTS,
    beforeTurn: fillRedisOnly,
    finish: async () => filler?.kill(),
    hitRatio: ALL_HITS,
  },
  misses: {
    title: 'Everything misses',
    subjects: ['frescor', 'apollo'],
    requests: () => counting((id) => readEvent(id)),
    requestsPerTurn: COLD_EVENTS,
    beforeTurn: emptyCache,
    hitRatio: NO_HITS,
  },
  mutations: {
    title: 'Mutations',
    subjects: ['frescor', 'apollo'],
    requests: (data) =>
      counting((count) => changePrice(data, 1 + (count % data.size.events), ++lastPrice)),
  },
  'mix-1000': mix(1000),
  'mix-100': mix(100),
};

/** A little of every kind of read, for checking that all subjects answer alike. */
export const sampleReads = (data: Dataset): Request[] => [
  ...[1, 2, data.size.events].map((id) => readEvent(id)),
  ...[undefined, ...data.cities.slice(0, 2)].map((city, index) => readListing(city, index + 1)),
  ...[data.feedReader, 1, 2].map(readFeed),
  ...[1, 2].map((id) => ({ query: example('Me'), token: tokenOf(id), expected: '' })),
  { query: example('Me'), expected: '' },
  readEvents([3, 4, 5]),
];
