import { sharedRun } from '../common/shared-run.js';

// Waiting is counted in ticks of a timer, not by the clock: a stalled event loop is one tick
// however long it lasts, so this process's own pauses are never blamed on Redis.
export const TICK_MS = 5;
const REQUEST_TICKS = 150 / TICK_MS;
/** For Redis and for other replicas' leases together. */
const WRITER_MS = 185;

/** How long one request has waited for Redis, over its own commands and those it shares. */
export class RedisBudget {
  /** Time spent waiting for leases, which is not Redis's fault. */
  leaseMs = 0;
  private lastCharged = -Infinity;
  private sharers: Set<RedisBudget> | undefined;

  constructor(public ticks = 0) {}

  /** For work that no request waits for. */
  static patient(): RedisBudget {
    return new RedisBudget(-10 * REQUEST_TICKS);
  }

  /** How much of a writer's time Redis has left for leases. */
  get msForLeases(): number {
    return WRITER_MS - this.ticks * TICK_MS;
  }

  /** From now on, `waiter` pays for whatever this budget does. */
  shareWith(waiter: RedisBudget): this {
    (this.sharers ??= new Set()).add(waiter);
    return this;
  }

  /** Charges a command that has waited for two ticks or more, and says whether time is up. */
  charge(tick: number): boolean {
    if (this.lastCharged === tick) return false;
    // A command that is still waiting at its second tick owes the first as well.
    this.ticks += Math.min(2, tick - this.lastCharged);
    this.lastCharged = tick;
    for (const sharer of this.sharers ?? []) if (sharer.charge(tick)) return true;
    return this.ticks >= REQUEST_TICKS || this.msForLeases <= this.leaseMs;
  }
}

/** A `sharedRun` whose callers pay for their run, and for the one that they wait behind. */
export function sharedRedisRun<T>(task: (budget: RedisBudget) => Promise<T>) {
  let current: RedisBudget | undefined;
  let next: RedisBudget | undefined;
  const run = sharedRun(() => {
    current = next ?? new RedisBudget();
    next = undefined;
    return task(current);
  });
  return (caller?: RedisBudget): Promise<T> => {
    if (!next) {
      next = new RedisBudget();
      current?.shareWith(next);
    }
    if (caller) next.shareWith(caller);
    return run();
  };
}
