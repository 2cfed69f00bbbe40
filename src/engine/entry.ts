import type { Dependent } from '../freshness/invalidations.js';
import type { Timing } from '../redis/store.js';

/** How old a value its reader accepts, in milliseconds. */
export interface Policy {
  /** What declared the policy, for statistics and traces. */
  readonly label: string;
  readonly maxAge: number;
  readonly staleWhileRevalidate: number;
  readonly staleIfError: number;
}

export interface Entry extends Timing, Dependent {
  readonly key: string;
  /** What its source was asked for, if that is plain data, so that it can be asked again. */
  readonly argument?: unknown;
  /** Shared by every reader, so a request gets a copy. */
  readonly value: unknown;
  /** Kept for a value that can be copied only by decoding it again. */
  readonly encoded?: string;
  /** How often its value has been copied, until it is worth a function of its own. */
  copies?: number;
  copier?: (value: unknown) => unknown;
  /** Room for whoever counts the entry's reads. */
  attribution?: unknown;
  readonly bytes: number;
}

const JITTER = 0.1;
const REFRESH_SHARE = 0.05;
const LOCK_ROUND_TRIP_MS = 25;

/** Jitter is added where tags keep the entry fresh, and taken off where the TTL is the bound. */
export function expiryOf(entry: Entry, policy: Policy): number {
  const jitter = entry.chance * (entry.tags.length > 0 ? JITTER : -JITTER);
  return Math.min(entry.loadedAt + policy.maxAge * (1 + jitter), entry.cap);
}

/** A read from this time on refreshes the entry in the background; slow queries start earlier. */
export function refreshTimeOf(entry: Entry, policy: Policy): number {
  const expiry = expiryOf(entry, policy);
  if (expiry === entry.cap) return expiry;
  const queryLead = (entry.loadMs + LOCK_ROUND_TRIP_MS) * (2 - Math.log(1 - entry.chance));
  return expiry - Math.min(policy.maxAge / 2, policy.maxAge * REFRESH_SHARE + queryLead);
}

export function staleLimitOf(entry: Entry, policy: Policy, window: number): number {
  return Math.min(expiryOf(entry, policy) + window, entry.cap);
}

/** The longest that a reader with this policy can have a use for an entry. */
export function retentionOf(policy: Policy): number {
  const window = Math.max(policy.staleWhileRevalidate, policy.staleIfError);
  return Math.ceil(policy.maxAge * (1 + JITTER) + window);
}
