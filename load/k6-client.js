// What the k6 scripts share: a GraphQL call that checks its answer, and the cache's metrics.
import { check } from 'k6';
import http from 'k6/http';
import { Rate, Trend } from 'k6/metrics';

const URL = __ENV.GRAPHQL_URL || 'http://127.0.0.1:4000/graphql';

const cacheHit = new Rate('cache_hit');
const latencyHit = new Trend('latency_hit', true);
const latencyMiss = new Trend('latency_miss', true);

export const DURATION_SECONDS = Number(__ENV.SECONDS || 30);

export const LISTING = `query Events($city: String, $page: Int) {
  events(city: $city, page: $page) {
    totalCount
    items { id title city startsAt priceCents organizer { id displayName } }
  }
}`;

export const SOME_EVENTS = '"items":[{"id"';

/** One error or one empty answer fails the run. */
export const strict = {
  thresholds: { checks: ['rate==1'], http_req_failed: ['rate==0'] },
  summaryTrendStats: ['med', 'p(95)', 'p(99)', 'max'],
};

/** RATE requests a second, whatever the server's latency. */
export const steadyRate = {
  executor: 'constant-arrival-rate',
  rate: Number(__ENV.RATE || 300),
  duration: `${DURATION_SECONDS}s`,
  preAllocatedVUs: 50,
  maxVUs: 500,
};

/** An index below `count`, drawn about as often as 1 / (index + 1). */
export const skewed = (count) => Math.floor((count + 1) ** Math.random()) - 1;

function post({ query, variables, token }) {
  const headers = { 'Content-Type': 'application/json' };
  if (token) headers.Authorization = `Bearer ${token}`;
  return http.post(URL, JSON.stringify({ query, variables }), { headers });
}

// Answers are searched, not parsed: parsing would make k6, and not the server, set the pace.
const succeeded = ({ status, body }) => status === 200 && !body.includes('"errors":[');

/** Sends a request that the script cannot go on without, and returns its data. */
export function demand(request) {
  const response = post(request);
  if (!check(response, { 'has no errors': succeeded })) {
    throw new Error(`${URL} answered: ${response.error || response.body}`);
  }
  return response.json('data');
}

/** Sends a query whose answer must contain `expected`, and returns its X-Cache verdict. */
export function read(request, expected) {
  const response = post(request);
  const isRight = check(response, {
    'has no errors': succeeded,
    'has data': ({ body }) => Boolean(body?.includes(expected)),
  });
  if (!isRight) return 'failed';
  const isHit = ['HIT', 'STALE'].includes(response.headers['X-Cache']);
  cacheHit.add(isHit);
  (isHit ? latencyHit : latencyMiss).add(response.timings.duration);
  return isHit ? 'hit' : 'miss';
}
