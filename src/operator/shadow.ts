import { expiryOf, refreshTimeOf, type Entry, type Policy } from '../engine/entry.js';
import type { Engine } from '../engine/engine.js';
import type { Dependent } from '../freshness/invalidations.js';
import type { Read } from '../engine/read-set.js';
import { AS_DECLARED, type Trials } from './trials.js';

export interface Reader {
  readonly policy: Policy;
  /** The policy of each trial but the last. */
  readonly tried: readonly Policy[];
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
  /** For each trial: when it loaded the entry, when a read refreshes that, and when one misses. */
  private readonly loadedAt: number[] = [];
  private readonly refreshAt: number[] = [];
  private readonly missAt: number[] = [];
  private seenAt = 0;
  private readonly timing: { -readonly [Name in keyof Entry]: Entry[Name] };
  private reallyUsableUntil = 0;

  constructor(
    private readonly engine: Engine,
    { entry, tier }: Read,
    reader: Reader,
    weight: number,
    now: number,
  ) {
    this.key = entry.key;
    this.tags = entry.tags;
    this.currentAt = entry.currentAt;
    this.weight = weight;
    const { key, tags, loadedAt, loadMs, chance, cap } = entry;
    this.timing = { key, tags, loadedAt, loadMs, chance, cap, currentAt: 0, value: 0, bytes: 0 };
    for (let trial = 0; trial <= AS_DECLARED; trial++) {
      if (tier === 'source') reader.trials.miss(trial, weight);
      this.load(trial, reader, tier === 'source' ? now : loadedAt);
    }
    reader.trials.meet(weight, tier === 'source');
    this.remember(entry, reader.policy);
    this.advance(reader, now);
  }

  /** A read that the engine answered. */
  read({ entry, tier, cause }: Read, reader: Reader, now: number): void {
    const invalidated = !this.engine.invalidations.isCurrent(this);
    if (tier === 'source') reader.trials.realMisses += this.weight;
    if (tier === 'source' && cause === 'cold') {
      const lapsed = now >= this.reallyUsableUntil ? 'expired' : 'evicted';
      reader.trials.coldBecause[invalidated ? 'invalidated' : lapsed] += this.weight;
    }
    if (invalidated) {
      this.currentAt = this.engine.invalidations.sequence;
      // The write came at some time since the key was last seen.
      const writtenAt = Math.min(now, (this.seenAt + now) / 2);
      for (const times of [this.refreshAt, this.missAt]) {
        times.forEach((at, trial) => (times[trial] = Math.min(at, writtenAt)));
      }
    } else if (tier === 'memory' && now < this.quietUntil) return;
    this.remember(entry, reader.policy);
    this.advance(reader, now);
  }

  /** A read at `now`, with no invalidation since the last. */
  advance(reader: Reader, now: number): void {
    const { trials } = reader;
    let quietUntil = Infinity;
    for (let trial = 0; trial <= AS_DECLARED; trial++) {
      const refreshAt = this.refreshAt[trial] ?? 0;
      if (now >= refreshAt) {
        const missAt = this.missAt[trial] ?? 0;
        const heldMs = refreshAt - (this.loadedAt[trial] ?? 0);
        if (now < missAt) trials.refresh(trial, this.weight);
        else trials.miss(trial, this.weight, now - missAt, heldMs, missAt - refreshAt);
        this.load(trial, reader, now);
      }
      quietUntil = Math.min(quietUntil, this.refreshAt[trial] ?? 0);
    }
    this.quietUntil = quietUntil;
    this.seenAt = now;
  }

  private remember(entry: Entry, policy: Policy): void {
    this.timing.loadMs = entry.loadMs;
    this.timing.cap = entry.cap;
    this.reallyUsableUntil = expiryOf(entry, policy);
  }

  private load(trial: number, reader: Reader, now: number): void {
    const { timing } = this;
    const policy = reader.tried[trial] ?? reader.policy;
    timing.loadedAt = this.loadedAt[trial] = now;
    timing.chance = this.engine.clock.random();
    const expiry = expiryOf(timing, policy);
    const protect = this.engine.stampedeProtection;
    this.refreshAt[trial] = protect ? refreshTimeOf(timing, policy) : expiry;
    this.missAt[trial] = protect
      ? Math.min(expiry + policy.staleWhileRevalidate, timing.cap)
      : expiry;
  }
}
