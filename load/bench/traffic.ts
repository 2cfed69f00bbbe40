// The requests that the workloads on the demo API are made of.
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { tokenOf, type Dataset } from './dataset.js';
import type { Call } from './driver.js';
import { example, toCall, type Request } from './requests.js';

export function createRandom() {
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

export const readListing = (city: string | undefined, page: number, token?: string): Request => ({
  query: example('Events'),
  variables: { city, page },
  token,
  expected: '"items":[{"id"',
});

export const readFeed = (userId: number): Request => ({
  query: example('Feed'),
  variables: { first: 20 },
  token: tokenOf(userId),
  expected: '"edges":[{"source"',
});

// No price is written twice, so no write is one that a trigger may ignore.
let lastPrice = 1_000_000;

export function changePrice(data: Dataset, id: number): Request {
  const priceCents = ++lastPrice;
  return {
    query: example('UpdateEvent'),
    variables: { id: String(id), input: { priceCents } },
    token: tokenOf(data.organizerOf(id)),
    expected: `{"id":"${id}","priceCents":${priceCents}`,
  };
}

/** Several events side by side, as on a page of favourites. */
export function readEvents(ids: number[], token?: string): Request {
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

/** An endless sequence of calls. The count starts at 1. */
export function counting(request: (count: number) => Request): () => Call {
  let count = 0;
  return () => toCall(request(++count));
}

/** The same requests, round and round. Each is put into bytes once. */
export function rotating(requests: Request[]): () => Call {
  const calls = requests.map((request) => toCall(request));
  let count = 0;
  return () => calls[count++ % calls.length] as Call;
}

export const range = (length: number, first = 1) => Array.from({ length }, (_, i) => first + i);

/** What the warm workloads rotate over. */
export const WARM = {
  event: () => range(100).map((id) => readEvent(id)),
  listing: (data: Dataset) => range(5).map((page) => readListing(data.cities[0], page)),
  feed: (data: Dataset) => data.feedReaders.map(readFeed),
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
