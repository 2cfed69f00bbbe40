import { setTimeout } from 'node:timers/promises';

/** Time and chance, which tests replace. */
export interface Clock {
  now(): number;
  /** Resolves after `ms`, or as soon as the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  random(): number;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }).catch(() => {}),
  random: () => Math.random(),
};

/** The promise's value, or undefined once `ms` have passed. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = globalThis.setTimeout(resolve, ms, undefined);
    void promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
