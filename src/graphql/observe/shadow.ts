import { expiryOf, refreshTimeOf, type Entry, type Policy } from '../../cache/entry.js';
import type { Engine } from '../../cache/engine.js';
import type { Dependent } from '../../cache/invalidations.js';
import type { MissCause, Read } from '../../cache/reading.js';

/** The lifetimes that are tried, in seconds. The last shows the best that any could do. */
export const LIFETIMES = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 1e9] as const;
/** One more trial runs with the reader's own policy, to calibrate the others against the truth. */
export const AS_DECLARED = LIFETIMES.length;

export type Cause = MissCause | 'evicted';

/** What the trials of one field's sampled keys came to, scaled up to all its keys. */
export class Trials {
  readonly misses = new Float64Array(AS_DECLARED + 1);
  readonly refreshes = new Float64Array(AS_DECLARED + 1);
  /** The engine calls a miss cold when no tier has a trace of the key. A shadow remembers why. */
  readonly coldBecause: Record<Cause, number> = { cold: 0, expired: 0, invalidated: 0, evicted: 0 };
}

export interface Reader {
  readonly policy: Policy;
  readonly trials: Trials;
}

/** Follows one key through the life that it would have had under each lifetime. */
export class Shadow implements Dependent {
  readonly key: string;
  readonly tags: readonly string[];
  currentAt: number;
  /** Until then, a read is a plain hit in every trial. */
  quietUntil = 0;
  /** How many keys this one stands for; 0 once it has left the sample. */
  weight = 1;
  /** For each trial, when a read refreshes the entry, and when it misses. */
  private readonly deadlines: number[] = [];
  private readonly timing: { -readonly [Name in keyof Entry]: Entry[Name] };
  private reallyUsableUntil = 0;

  constructor(
    private readonly engine: Engine,
    { entry, tier }: Read,
    reader: Reader,
    weight: number,
  ) {
    this.key = entry.key;
    this.tags = entry.tags;
    this.currentAt = entry.currentAt;
    this.weight = weight;
    const { key, tags, loadedAt, loadMs, chance, cap } = entry;
    this.timing = { key, tags, loadedAt, loadMs, chance, cap, currentAt: 0, value: 0, bytes: 0 };
    for (let trial = 0; trial <= AS_DECLARED; trial++) {
      this.load(trial, reader.policy, loadedAt);
      if (tier === 'source') add(reader.trials.misses, trial, weight);
    }
    if (tier === 'source') reader.trials.coldBecause.cold += weight;
    this.remember(entry, reader.policy);
  }

  /** A read that the engine answered. */
  read({ entry, tier, cause }: Read, reader: Reader, now: number): void {
    const invalidated = !this.engine.invalidations.isCurrent(this);
    if (tier === 'source' && cause === 'cold') {
      const lapsed = now >= this.reallyUsableUntil ? 'expired' : 'evicted';
      reader.trials.coldBecause[invalidated ? 'invalidated' : lapsed] += this.weight;
    }
    if (invalidated) {
      this.currentAt = this.engine.invalidations.sequence;
      this.deadlines.fill(0);
    } else if (tier === 'memory' && now < this.quietUntil) return;
    this.remember(entry, reader.policy);
    this.advance(reader, now);
  }

  /** A read at `now`, with no invalidation since the last. */
  advance({ policy, trials }: Reader, now: number): void {
    const { deadlines } = this;
    let quietUntil = Infinity;
    for (let trial = 0; trial <= AS_DECLARED; trial++) {
      if (now >= (deadlines[2 * trial] ?? 0)) {
        const missed = now >= (deadlines[2 * trial + 1] ?? 0);
        add(missed ? trials.misses : trials.refreshes, trial, this.weight);
        this.load(trial, policy, now);
      }
      quietUntil = Math.min(quietUntil, deadlines[2 * trial] ?? 0);
    }
    this.quietUntil = quietUntil;
  }

  private remember(entry: Entry, policy: Policy): void {
    this.timing.loadMs = entry.loadMs;
    this.timing.cap = entry.cap;
    this.reallyUsableUntil = expiryOf(entry, policy);
  }

  private load(trial: number, declared: Policy, now: number): void {
    const { timing, deadlines } = this;
    const seconds = LIFETIMES[trial];
    const policy = seconds === undefined ? declared : { ...declared, maxAge: seconds * 1000 };
    timing.loadedAt = now;
    timing.chance = Math.random();
    const expiry = expiryOf(timing, policy);
    const protect = this.engine.stampedeProtection;
    deadlines[2 * trial] = protect ? refreshTimeOf(timing, policy) : expiry;
    deadlines[2 * trial + 1] = protect
      ? Math.min(expiry + policy.staleWhileRevalidate, timing.cap)
      : expiry;
  }
}

function add(counts: Float64Array, index: number, amount: number): void {
  counts[index] = (counts[index] ?? 0) + amount;
}
