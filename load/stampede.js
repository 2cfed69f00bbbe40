// 200 readers of one hot listing, with no pause between reads: k6 run load/stampede.js
import exec from 'k6/execution';
import { Counter } from 'k6/metrics';
import { DURATION_SECONDS, LISTING, read, SOME_EVENTS, strict } from './k6-client.js';

const cacheMisses = new Counter('cache_misses');
const missesBySecond = Array.from(
  { length: DURATION_SECONDS + 1 },
  (_, second) => `cache_misses{second:${second}}`,
);

export const options = {
  ...strict,
  vus: 200,
  duration: `${DURATION_SECONDS}s`,
  // k6 totals a tagged part of a metric only if a threshold names it.
  thresholds: {
    ...strict.thresholds,
    ...Object.fromEntries(missesBySecond.map((name) => [name, []])),
  },
};

export default function readHotListing() {
  const second = Math.floor((Date.now() - exec.scenario.startTime) / 1000);
  const verdict = read({ query: LISTING }, SOME_EVENTS);
  if (verdict === 'miss') cacheMisses.add(1, { second: String(second) });
}

/** Misses in neighbouring seconds belong to one expiry, so the script need not know the TTL. */
function missesByExpiry(metrics) {
  const counts = missesBySecond.map((name) => metrics[name].values.count);
  const expiries = [];
  counts.forEach((count, second) => {
    if (count > 0) expiries.push(count + (counts[second - 1] > 0 ? expiries.pop() : 0));
  });
  return expiries;
}

export function handleSummary({ metrics }) {
  const expiries = missesByExpiry(metrics);
  const mean = metrics.cache_misses.values.count / (expiries.length || 1);
  const latency = metrics.http_req_duration.values;
  const lines = {
    requests: metrics.http_reqs.values.count,
    failed_checks: metrics.checks.values.fails,
    latency: `median ${latency.med.toFixed(1)} ms, p99 ${latency['p(99)'].toFixed(1)} ms`,
    cache_misses: metrics.cache_misses.values.count,
    expirations: `${expiries.length} (times that readers found the listing cold or expired)`,
    misses_per_expiration: `${mean.toFixed(1)} (${expiries.join(' ')})`,
  };
  const rows = Object.entries(lines).map(([name, value]) => `  ${name.padEnd(24, '.')}: ${value}`);
  const note = '  A listing that is refreshed ahead of its expiry causes no miss.';
  return { stdout: `\n${rows.join('\n')}\n\n${note}\n\n` };
}
