import { setTimeout } from 'node:timers/promises';
import type { Clock } from '../../src/common/clock.js';

/** Time that stands still, so that polls, probes and expiry happen only when a test says so. */
export class TestClock implements Clock {
  /** What `random` gives. At 0 there is no jitter. */
  chance = 0;
  private readonly startedAt = Date.now();
  private time = this.startedAt;
  private readonly sleepers = new Set<{ until: number; wake: () => void }>();

  /** The wait for a lock has no signal. It passes by itself, unless `holdsLockWaits`. */
  constructor(private readonly holdsLockWaits = false) {}

  now = () => this.time;
  /** Real time passes here too, as it does in a writer's wait for a lease to lapse. */
  monotonic = () => this.time - this.startedAt + performance.now();
  lull = async () => {};
  random = () => this.chance;

  sleep = (ms: number, signal?: AbortSignal): Promise<void> => {
    if (!signal && !this.holdsLockWaits) return setTimeout(ms);
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        this.sleepers.delete(sleeper);
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const sleeper = { until: this.time + ms, wake };
      this.sleepers.add(sleeper);
      signal?.addEventListener('abort', wake);
    });
  };

  /** Moves time and runs no background work, as in a process that was paused. */
  skip(ms: number) {
    this.time += ms;
  }

  advance(ms: number) {
    this.skip(ms);
    for (const { until, wake } of this.sleepers) if (until <= this.time) wake();
  }
}
