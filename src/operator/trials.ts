import type { MissCause } from '../engine/read-set.js';

/** The lifetimes that are tried, in seconds. The last shows the best that any could do. */
export const LIFETIMES = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 1e9] as const;
/** One more trial runs with the reader's own policy, to calibrate the others against the truth. */
export const AS_DECLARED = LIFETIMES.length;

export type Cause = MissCause | 'evicted';

export interface Sharing {
  /** The reads of all the replicas that share Redis, as a multiple of this one's. */
  readonly multiple: number;
}

/** What the trials of one field's sampled keys came to, scaled up to all its keys. */
export class Trials {
  readonly misses = new Float64Array(AS_DECLARED + 1);
  readonly refreshes = new Float64Array(AS_DECLARED + 1);
  /** The engine calls a miss cold when no tier has a trace of the key. A shadow remembers why. */
  readonly coldBecause: Record<Cause, number> = { cold: 0, expired: 0, invalidated: 0, evicted: 0 };

  /** What the engine did with the same reads. */
  realMisses = 0;
  private keysMet = 0;

  constructor(readonly fleet: Sharing) {}

  /** This replica's first read of a key. */
  meet(keys: number, missed: boolean): void {
    this.keysMet += keys;
    if (!missed) return;
    this.realMisses += keys;
    this.coldBecause.cold += keys;
  }

  /**
   * How many of the first reads that missed would have found another replica's entry, had lifetimes
   * been `times` as long. It extends the curve through the share that did, which ends where only
   * one replica of all misses each key.
   */
  firstMissesSpared(times: number): number {
    const unavoidable = this.keysMet / this.fleet.multiple;
    const missed = this.coldBecause.cold - unavoidable;
    const found = this.keysMet - this.coldBecause.cold;
    if (times <= 1 || missed <= 0) return 0;
    return missed - (missed * (missed + found)) / (missed + found * times);
  }

  /**
   * A trial sees one replica's reads, yet all n replicas fill the same Redis, so only some of its
   * misses are real. For reads that come at random, x to a lifetime here, that is (1 + x) / (1 + nx)
   * of those that no other replica averted by reading in the refresh window. This weight has that
   * mean, given how long the entry was gone, how long it held before its window, and the window.
   */
  miss(trial: number, keys: number, goneMs = Infinity, heldMs = 1, windowMs = 0): void {
    const n = this.fleet.multiple;
    const beyondMs = goneMs - (n - 1) * windowMs;
    if (beyondMs < 0) return this.refresh(trial, keys);
    const real = 1 - (1 - 1 / n) * Math.exp(-beyondMs / (n * Math.max(1, heldMs)));
    this.misses[trial] = (this.misses[trial] ?? 0) + keys * real;
  }

  refresh(trial: number, keys: number): void {
    this.refreshes[trial] = (this.refreshes[trial] ?? 0) + keys / this.fleet.multiple;
  }
}
