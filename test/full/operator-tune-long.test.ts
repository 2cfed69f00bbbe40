import { expect, test } from 'vitest';
import { worstError, type Replay } from '../operator/replay.js';

const usual = { lifetimes: [2, 10, 60], keys: 300, readsPerSecond: 30, seconds: 150 };

const CASES: Record<string, Partial<Replay>> = {
  'more keys than the sample holds': { keys: 3000, readsPerSecond: 100, seconds: 100 },
  'a write for every five reads': { writes: 0.2 },
  'a stale window and no tags': { untagged: true, staleWhileRevalidate: 5 },
  'two replicas on one Redis': { replicas: 2, writes: 0.05 },
  'two replicas and a stale window': { replicas: 2, staleWhileRevalidate: 5 },
  'four replicas on one Redis': { replicas: 4, seconds: 400 },
};

for (const [name, changes] of Object.entries(CASES)) {
  test.each(['skewed', 'uniform'])(`predictions hold on %s traffic with ${name}`, async (shape) => {
    const { error, ratios } = await worstError({
      ...usual,
      ...changes,
      skewed: shape === 'skewed',
    });
    console.log(`Largest error: ${error.toFixed(1)} points`);
    expect(Math.max(...ratios) - Math.min(...ratios)).toBeGreaterThan(15);
    expect(error).toBeLessThan(3);
  });
}
