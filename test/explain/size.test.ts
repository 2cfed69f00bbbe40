import { expect, it } from 'vitest';
import { estimateRedis } from '../../src/index.js';
import { runCli, startRedis } from '../support/index.js';
import { fill } from './fill.js';

it.each([
  [10_000, 100, 0],
  [6000, 300, 2],
  [4000, 2048, 1],
  [2000, 5120, 1],
  [300, 51_200, 1],
])(
  'is within 15 percent of a real fill: %i entries of %i bytes, with %i tags',
  async (count, valueBytes, tags) => {
    const real = await fill(await startRedis(), count, valueBytes, tags);
    const { keys, totalBytes } = estimateRedis([{ count, valueBytes, tags }], real.version);
    expect(keys).toBe(real.keys);
    expect(Math.abs(totalBytes / real.bytes - 1)).toBeLessThan(0.15);
  },
);

it('reads counts and sizes as people type them, and counts shards', async () => {
  const spellings = ['sessions=10Mx2KB', '10,000,000 x 2 kb', ' a = 10m*2KiB ', '10000000×2048B'];
  const { stdout } = await runCli(['size', ...spellings, '--shard=13GB', '--replicas=2', '--json']);
  const { kinds, totalBytes, ...plan } = JSON.parse(stdout);
  const kind = { count: 10_000_000, valueBytes: 2048, tags: 1 };
  expect(kinds).toMatchObject([kind, kind, kind, kind]);
  expect(totalBytes).toBe(estimateRedis([kind, kind, kind, kind]).totalBytes);
  expect(plan).toMatchObject({ keys: 80_000_000, shards: 11, nodes: 33 });
});

it.each([
  ['10.000x2KB', 'Expected a count'],
  ['10Mx2', 'Expected a size'],
  ['10Mx20GB', 'Expected the size of one entry'],
  ['sessions', 'Expected a count and a size'],
])('refuses %s', async (entries, message) => {
  const { code, stderr } = await runCli(['size', entries]);
  expect(stderr).toContain(message);
  expect(code).toBe(1);
});
