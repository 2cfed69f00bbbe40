import { setImmediate, setTimeout } from 'node:timers/promises';

/** The source of time and of random numbers, which tests replace. */
export interface Clock {
  now(): number;
  /** Milliseconds that never go back. They may stand still while the machine is suspended. */
  monotonic(): number;
  /** Resolves after `ms`, or as soon as the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** Yields for a few turns of the event loop, so that requests now arriving can join a batch. */
  lull(): Promise<void>;
  random(): number;
}

const LULL_TURNS = 8;
const LULL_MS = 5;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }).catch(() => {}),
  async lull() {
    const until = performance.now() + LULL_MS;
    for (let turn = 0; turn < LULL_TURNS && performance.now() < until; turn++) await setImmediate();
  },
  random: () => Math.random(),
};

/** The promise's value, or undefined once `ms` have passed. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = globalThis.setTimeout(resolve, ms, undefined);
    void promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
