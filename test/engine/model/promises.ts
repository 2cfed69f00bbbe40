import { KEYS, type Key } from './histories.js';

export interface Write {
  row: number;
  version: number;
  committedAt: number;
  /** Set once a mutation has answered. It is `healthy` if its breaker stayed closed throughout. */
  answered?: { replica: number; healthy: boolean };
}

export interface Read {
  replica: number;
  key: Key;
  startedAt: number;
  /** The writes as they stood when the read began. */
  writes: Write[];
  /** The replica's breaker stayed closed throughout. */
  healthy: boolean;
  /** Some fault has happened in this history. */
  faulted: boolean;
  /** A wall clock has been set. Only the promises that name no length of time survive that. */
  clockWasSet: boolean;
  hasOutbox: boolean;
}

/** The promise, if any, by which this read must show this write. */
export function promiseFor(read: Read, write: Write) {
  const { rows, tags, policy } = KEYS[read.key];
  const age = read.clockWasSet ? 0 : read.startedAt - write.committedAt;
  if (!rows.includes(write.row)) return undefined;
  if (tags.length === 0) return age > policy.maxAge + policy.staleWhileRevalidate ? 7 : undefined;
  if (write.answered?.healthy && read.healthy) return 1;
  if (write.answered?.replica === read.replica) return 3;
  if (!read.hasOutbox) return undefined;
  if (read.faulted) return age > 1000 ? 3 : undefined;
  return age > 250 ? 2 : undefined;
}
