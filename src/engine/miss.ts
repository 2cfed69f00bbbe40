import type { AsyncResource } from 'node:async_hooks';
import type { RedisBudget } from '../redis/budget.js';
import type { Stamped } from '../redis/store.js';
import type { Entry } from './entry.js';
import type { MissCause, Tier } from './read-set.js';
import type { Lookup, Source } from './source.js';

/** A lookup that memory could not answer, on its way through Redis, the lock and the source. */
export interface Miss<Key = unknown> extends Lookup<Key> {
  /** The source and the async context of the request that asked. */
  readonly source: Source<Key>;
  readonly asyncContext: AsyncResource;
  readonly tags: readonly string[];
  readonly currentAt: number;
  /** No reader is waiting, so an expired value is of no use. */
  readonly background: boolean;
  finish: (result: Result) => void;
  stamped?: Stamped;
}

/** Misses that leave together. Whoever waits for one of them shares the budget. */
export interface Batch<Key = unknown> {
  readonly misses: Miss<Key>[];
  readonly budget: RedisBudget;
}

export type Result = Found | Failed | { readonly unshareable: unknown };

export interface Found {
  readonly entry: Entry;
  readonly tier: Tier;
  readonly cause?: MissCause;
  /** The entry is older than its flight, or has more tags. */
  readonly amended: boolean;
}

export interface Failed {
  readonly error: Error;
  /** An expired entry, not invalidated, that Redis still held. */
  readonly expired?: Entry;
}
