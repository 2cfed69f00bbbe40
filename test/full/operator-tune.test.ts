import { expect, test } from 'vitest';
import { periodsOf } from '../../src/operator/history.js';
import { MAX_SAMPLED_KEYS } from '../../src/operator/tuning/key-sample.js';
import { replay, worstError, type Replay } from '../operator/replay.js';

const usual = { lifetimes: [5], skewed: false, keys: 20, readsPerSecond: 10, seconds: 60 };
const tuningOf = async (changes: Partial<Replay>) =>
  (await (await replay({ ...usual, ...changes })).report()).fields[0]!;

test.each(['skewed', 'uniform'])('predictions are within 3 points on %s traffic', async (shape) => {
  const plan = { ...usual, lifetimes: [2, 10, 60], keys: 100, seconds: 120, writes: 0.1 };
  const { error, ratios } = await worstError({ ...plan, skewed: shape === 'skewed' });
  expect(Math.max(...ratios) - Math.min(...ratios)).toBeGreaterThan(20);
  expect(error).toBeLessThan(3);
});

test('a longer life is advised with its SDL, and the staleness that it adds', async () => {
  const { advice, misses, tiers, best } = await tuningOf({
    untagged: true,
    staleWhileRevalidate: 1,
  });
  expect(misses).toEqual({ cold: 20, expired: tiers.source - 20, invalidated: 0, evicted: 0 });
  expect(best.hitRatio).toBeCloseTo(1 - 20 / 600);
  expect(advice).toMatchObject({
    action: 'lengthen',
    staleness: 'A change may take 31s to show, in place of 6s.',
    change: {
      location: 'host.graphql:2',
      from: 'Query.for5 @cacheControl(maxAge: 5, staleWhileRevalidate: 1)',
      to: 'Query.for5 @cacheControl(maxAge: 30, staleWhileRevalidate: 1)',
    },
  });
});

test('where writes outpace reads, the advice is to stop caching', async () => {
  const { advice, misses } = await tuningOf({ writes: 7, seconds: 24 });
  expect(misses.invalidated).toBeGreaterThan(150);
  expect(advice).toMatchObject({
    action: 'stop',
    change: { to: 'Query.for5 @cacheControl(maxAge: 0)' },
  });
});

test('where entries are evicted, the advice is more memory', async () => {
  const options = { memoryBytes: 10_000 };
  const { advice, misses } = await tuningOf({ lifetimes: [600], keys: 100, options });
  expect(misses.evicted).toBeGreaterThan(200);
  expect(misses.expired).toBe(0);
  expect(advice.action).toBe('add-memory');
});

test('a life that buys nothing is shortened only if it adds staleness', async () => {
  const plan = { lifetimes: [10], keys: 1e6 };
  expect((await tuningOf({ ...plan, untagged: true })).advice.action).toBe('shorten');
  expect((await tuningOf(plan)).advice.action).toBe('keep');
  expect((await tuningOf({ ...plan, seconds: 4 })).advice.action).toBe('wait');
});

test('advice waits for two lifetimes, unless a tagged field already has next to no loads', async () => {
  const plan = { lifetimes: [600], keys: 2 };
  expect((await tuningOf(plan)).advice.action).toBe('keep');
  expect((await tuningOf({ ...plan, untagged: true })).advice.action).toBe('wait');
});

test('a flood of keys leaves the sample bounded, and the counts exact', async () => {
  const { monitor, field } = await replay({
    ...usual,
    keys: 1e9,
    readsPerSecond: 1000,
    seconds: 2,
  });
  expect(monitor.traffic.samples.get('for5')?.entries.size).toBeLessThanOrEqual(MAX_SAMPLED_KEYS);
  expect(await field('Query.for5')).toMatchObject({ reads: 2000, misses: { cold: 2000 } });
});

test('a refresh in the background counts as a load, and not as a miss', async () => {
  const { report, metrics } = await replay({ ...usual, keys: 1, readsPerSecond: 50, seconds: 20 });
  const { misses, loads } = (await report()).window;
  expect(loads).toBeGreaterThan(misses);
  expect(loads).toBe((await metrics())['loaded_keys_total{source="for5"}']);
});

test('percentiles are read from the histogram', () => {
  const step = { 0.001: 0, 0.0025: 90, 0.005: 100, '+Inf': 100 };
  const { p50Ms, p95Ms, p99Ms } = periodsOf({ 2000: step }, 2000).window;
  expect([p50Ms, p95Ms, p99Ms].map((ms) => ms?.toFixed(2))).toEqual(['1.83', '3.75', '4.75']);
});

test('the window is the last five minutes that every replica has reported', () => {
  const steps = {
    2000: { reads: 1 },
    4000: { reads: 2 },
    302_000: { reads: 4 },
    304_000: { reads: 8 },
  };
  expect(periodsOf(steps, 302_000).window).toMatchObject({ seconds: 300, reads: 6, p50Ms: null });
});

test('advice rests on enough loads, and names the gain that it brings', async () => {
  const oneListing = { lifetimes: [10], keys: 1, readsPerSecond: 5, seconds: 46 };
  expect((await tuningOf(oneListing)).advice).toMatchObject({
    action: 'wait',
    reason: 'Too few loads to judge.',
  });
  expect((await tuningOf({})).advice.reason).toMatch(
    /^About \d+ loads in place of \d+, and 9\d\.\d% hits in place of 7\d\.\d%\.$/,
  );
});
