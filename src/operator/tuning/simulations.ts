import type { MissCause } from '../../engine/read-set.js';

/** The lifetimes that are tried, in seconds. The last shows the best that any could do. */
export const LIFETIMES = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 1e9] as const;
/** The index of one more simulation, of the field's own policy, which calibrates the others. */
export const AS_DECLARED = LIFETIMES.length;

export type Cause = MissCause | 'evicted';

export interface TrafficShare {
  /** The reads of all the replicas that share Redis, as a multiple of this one's. */
  readonly multiple: number;
}

/** One field's simulated misses and refreshes under each lifetime, scaled up to all its keys. */
export class Simulations {
  readonly misses = new Float64Array(AS_DECLARED + 1);
  readonly refreshes = new Float64Array(AS_DECLARED + 1);
  /** The engine calls a miss cold when no tier has a trace of the key. The sample knows why. */
  readonly coldBecause: Record<Cause, number> = { cold: 0, expired: 0, invalidated: 0, evicted: 0 };

  /** What the engine did with the same reads. */
  realMisses = 0;
  private keysMet = 0;

  constructor(readonly replicas: TrafficShare) {}

  /** This replica's first read of a key. */
  meet(keys: number, missed: boolean): void {
    this.keysMet += keys;
    if (!missed) return;
    this.realMisses += keys;
    this.coldBecause.cold += keys;
  }

  /**
   * A replica's first read of a key hits only if another replica has stored it in Redis. This
   * estimates how many more would have hit, had lifetimes been `times` as long: the odds of a hit
   * grow by that factor, but one replica of all must still miss each key.
   */
  firstMissesSpared(times: number): number {
    const unavoidable = this.keysMet / this.replicas.multiple;
    const missed = this.coldBecause.cold - unavoidable;
    const found = this.keysMet - this.coldBecause.cold;
    if (times <= 1 || missed <= 0) return 0;
    return missed - (missed * (missed + found)) / (missed + found * times);
  }

  /**
   * A simulation sees one replica's reads, but all n replicas fill the same Redis, so only a part
   * of a simulated miss is real.
   *
   * If the entry was gone for less than n - 1 refresh windows, another replica is taken to have
   * refreshed it. Otherwise the part grows with the time that it was gone. For random reads, x in
   * each lifetime, its mean is (1 + x) / (1 + nx): the misses with one shared store, over those
   * with n stores. `heldMs` is how long the entry lasted before its refresh window.
   */
  miss(lifetime: number, keys: number, goneMs = Infinity, heldMs = 1, windowMs = 0): void {
    const n = this.replicas.multiple;
    const beyondMs = goneMs - (n - 1) * windowMs;
    if (beyondMs < 0) return this.refresh(lifetime, keys);
    const real = 1 - (1 - 1 / n) * Math.exp(-beyondMs / (n * Math.max(1, heldMs)));
    this.misses[lifetime] = (this.misses[lifetime] ?? 0) + keys * real;
  }

  refresh(lifetime: number, keys: number): void {
    this.refreshes[lifetime] = (this.refreshes[lifetime] ?? 0) + keys / this.replicas.multiple;
  }
}
