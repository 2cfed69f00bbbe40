import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { Engine } from '../../src/engine/engine.js';
import { TestClock } from '../engine/clock.js';
import { eventually, type RedisServer } from '../support/index.js';

/** Time that passes only when a test moves it, for leases and their writers too. */
export class StillClock extends TestClock {
  constructor() {
    super(true);
  }

  override monotonic = () => this.now();
}

/** Passes the barrier until the engine needs it no more. */
export function untilLeased({ freshness }: Engine) {
  return eventually(async () => {
    await freshness.barrier();
    expect(freshness.admitNow()).toMatchObject({ unsynced: false });
  });
}

/** Tells whether a promise has been settled. */
export function watch(promise: Promise<unknown>) {
  const state = { done: false, promise };
  void promise.then(() => (state.done = true));
  return state;
}

/** Lets `ms` pass in small steps, with time for the work of each to reach the servers. */
export async function pass(clock: TestClock, ms: number, eachStep = () => {}) {
  for (let passed = 0; passed < ms; passed += 50) {
    eachStep();
    clock.advance(50);
    await sleep(2);
  }
}

/** How many commands the server runs meanwhile, those within scripts too. */
export async function countCommands(redis: RedisServer, during: () => Promise<unknown>) {
  await redis.command('CONFIG', 'RESETSTAT');
  await during();
  const stats = String(await redis.command('INFO', 'commandstats'));
  const counts = stats.matchAll(/^cmdstat_(?!config|info|hello|client).*?:calls=(\d+)/gm);
  return [...counts].reduce((sum, [, calls]) => sum + Number(calls), 0);
}
