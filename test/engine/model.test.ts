// Random histories of reads, writes, expiry, eviction and faults, checked against the promises.
// For a longer search: MODEL_RUNS=2000 MODEL_SEED=7 npx vitest run test/engine/model
import fc from 'fast-check';
import { Redis } from 'ioredis';
import { expect, test, vi } from 'vitest';
import { outboxSql } from '../../src/index.js';
import { defer, freshDatabase, startRedis } from '../support/index.js';
import { histories } from './model/histories.js';
import { cells, Simulation, type Checks } from './model/simulation.js';

const numRuns = Number(process.env['MODEL_RUNS'] ?? 50);
const seed = Number(process.env['MODEL_SEED'] ?? 1);

test('promises 1 to 4 and 7 hold in every history', { timeout: numRuns * 5000 }, async () => {
  const [db, { url }] = await Promise.all([
    freshDatabase(),
    startRedis({ args: ['--enable-debug-command', 'local'] }),
  ]);
  await db.sql(`${outboxSql} CREATE TABLE cells (id int PRIMARY KEY, version int);
    INSERT INTO cells VALUES (1, 0), (2, 0); ${cells.sql}`);
  const admin = new Redis(url);
  defer(() => admin.disconnect());
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
  defer(() => vi.useRealTimers());

  const checks: Checks = { 1: 0, 2: 0, 3: 0, 4: 0, 7: 0 };
  const keepsPromises = fc.asyncProperty(histories, async (history) => {
    expect(await new Simulation(history, db, { url, admin }, checks).play()).toEqual([]);
  });
  // Shrinking a failure takes hundreds of runs, so it is done on request.
  const endOnFailure = process.env['MODEL_SHRINK'] === undefined;
  await fc.assert(keepsPromises, { numRuns, seed, endOnFailure, unbiased: true });
  if (process.env['MODEL_RUNS']) console.log('Checks of each promise:', checks);
  for (const count of Object.values(checks)) expect(count).toBeGreaterThan(0);
});
