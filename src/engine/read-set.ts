import type { Admission } from '../freshness/admission.js';
import type { Entry, Policy } from './entry.js';
import { RedisBudget } from '../redis/budget.js';

/** `flight` is another request's query, in this process or under the lock. */
export type Tier = 'memory' | 'redis' | 'flight' | 'source';
export type MissCause = 'cold' | 'expired' | 'invalidated';
export type Outcome = 'HIT' | 'STALE' | 'MISS' | 'BYPASS';

export interface Read {
  readonly entry: Entry;
  readonly policy: Policy;
  readonly tier: Tier;
  /** Why memory could not answer, or Redis if it could not either. */
  readonly cause?: MissCause;
}

/** What one request has read, and so how long, and for whom, its result holds. */
export class ReadSet {
  readonly reads: Read[] = [];
  /** Tags that the result depends on beside those of its entries. */
  private readonly extraTags = new Set<string>();
  budget: RedisBudget;
  unsynced: boolean;
  /** The earliest time at which a part expires. */
  expiresAt = Infinity;
  /** The earliest time at which a part is due for a refresh. */
  refreshAt = Infinity;
  staleWhileRevalidateUntil = Infinity;
  staleIfErrorUntil = Infinity;
  queried = false;
  bypassed = false;
  stale = false;
  /** Reads that are waiting for Redis, a flight or a source. */
  waiting = 0;
  /** Called when the last of them ends. */
  onIdle: (() => void) | undefined;

  constructor(
    /** The point in the sequence of invalidations at which the request began to read. */
    readonly sequence: number,
    readonly startedAt: number,
    admission: Admission,
  ) {
    this.unsynced = admission.unsynced;
    this.budget = new RedisBudget(admission.redisTicks);
  }

  /** Notes a part of the result that holds until `expiresAt`. */
  limit(expiresAt: number, policy?: Policy, cap = Infinity, refreshAt = expiresAt): void {
    this.expiresAt = Math.min(this.expiresAt, expiresAt);
    this.refreshAt = Math.min(this.refreshAt, refreshAt);
    this.staleWhileRevalidateUntil = Math.min(
      this.staleWhileRevalidateUntil,
      expiresAt + (policy?.staleWhileRevalidate ?? 0),
      cap,
    );
    this.staleIfErrorUntil = Math.min(
      this.staleIfErrorUntil,
      expiresAt + (policy?.staleIfError ?? 0),
      cap,
    );
  }

  addTags(tags: readonly string[]): void {
    for (const tag of tags) this.extraTags.add(tag);
  }

  /** A wait that is the cache's own, and so must not pass for a resolver's use of another source. */
  async waitFor<T>(wait: PromiseLike<T>): Promise<T> {
    this.waiting++;
    try {
      return await wait;
    } finally {
      this.stopWaiting();
    }
  }

  stopWaiting(): void {
    if (--this.waiting === 0) this.onIdle?.();
  }

  /** The result may be sent, but not kept. */
  forbidKeeping(): void {
    this.limit(0);
  }

  tags(): string[] {
    const tags = new Set(this.extraTags);
    for (const { entry } of this.reads) for (const tag of entry.tags) tags.add(tag);
    return [...tags];
  }

  /** A hit reached no source. A bypass got nothing from the cache. A miss is all that lies between. */
  get outcome(): Outcome {
    if (this.reads.length === 0) return 'BYPASS';
    if (this.queried || this.bypassed) return 'MISS';
    return this.stale ? 'STALE' : 'HIT';
  }
}
