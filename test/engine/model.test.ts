// Random histories of reads, writes, expiry, eviction and faults, checked against the promises.
// For a longer search: MODEL_RUNS=2000 MODEL_SEED=7 npx vitest run test/engine/model
import fc from 'fast-check';
import { Redis } from 'ioredis';
import { expect, test, vi } from 'vitest';
import { outboxSql } from '../../src/index.js';
import { defer, freshDatabase, startRedis } from '../support/index.js';
import { histories, leaseHistories } from './model/histories.js';
import { cells, Simulation, type Checks } from './model/simulation.js';

const numRuns = Number(process.env['MODEL_RUNS'] ?? 50);
const seed = Number(process.env['MODEL_SEED'] ?? 1);

test.for([
  ['promises 1 to 4 and 7 hold in every history', histories, [1, 2, 3, 4, 7]],
  ['no lease hides a write, though clocks drift, jump and stop', leaseHistories, ['under a lease']],
] as const)('%s', { timeout: numRuns * 10_000 }, async ([, family, mustCheck]) => {
  const [db, { url }] = await Promise.all([
    freshDatabase(),
    startRedis({ args: ['--enable-debug-command', 'local'] }),
  ]);
  await db.sql(`${outboxSql} CREATE TABLE cells (id int PRIMARY KEY, version int);
    INSERT INTO cells VALUES (1, 0), (2, 0); ${cells.sql}`);
  const [admin, subscriber] = [new Redis(url), new Redis(url)];
  defer(() => [admin, subscriber].forEach((client) => client.disconnect()));
  await subscriber.psubscribe('*');
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
  defer(() => vi.useRealTimers());

  const checks: Checks = { 1: 0, 2: 0, 3: 0, 4: 0, 7: 0, 'under a lease': 0 };
  const keepsPromises = fc.asyncProperty(family, async (history) => {
    const simulation = new Simulation(history, db, { url, admin, subscriber }, checks);
    expect(await simulation.play()).toEqual([]);
  });
  // Shrinking a failure takes hundreds of runs, so it is done on request.
  const endOnFailure = process.env['MODEL_SHRINK'] === undefined;
  await fc.assert(keepsPromises, { numRuns, seed, endOnFailure, unbiased: true });
  if (process.env['MODEL_RUNS']) console.log('Checks of each promise:', checks);
  for (const name of mustCheck) expect(checks[name]).toBeGreaterThan(0);
});
