import { expect, test } from 'vitest';
import { startRedis } from '../support/index.js';
import { compareSeed, type Tally } from './compare.js';

// `npm run test:differential` runs many more seeds.

async function compareSeeds(first: number, last: number, redisUrl?: string) {
  const tally: Tally = {};
  for (let seed = first; seed <= last; seed++) await compareSeed(seed, tally, redisUrl);
  return Object.keys(tally);
}

const OUTCOMES = ['the plugin', 'the handler'].flatMap((server) =>
  ['HIT', 'MISS', 'BYPASS'].map((outcome) => `${server}: ${outcome}`),
);

test("generated apps get plain Apollo's answers", async () => {
  expect(await compareSeeds(1, 11)).toEqual(
    expect.arrayContaining([...OUTCOMES, 'refused', 'with errors', 'without errors']),
  );
}, 180_000);

test('and so they do from values that another replica has put in Redis', async () => {
  const redis = await startRedis();
  expect(await compareSeeds(17, 20, redis.url)).toEqual(expect.arrayContaining(OUTCOMES));
  expect(await redis.command('DBSIZE')).toBeGreaterThan(20);
}, 180_000);
