import { expiryOf, refreshTimeOf, type Entry, type Policy } from '../../engine/entry.js';
import type { Clock } from '../../common/clock.js';
import type { Dependent } from '../../freshness/invalidations.js';
import type { Read } from '../../engine/read-set.js';
import { AS_DECLARED, type Simulations } from './simulations.js';

export interface SimulationParts {
  readonly invalidations: { readonly sequence: number; isCurrent(dependent: Dependent): boolean };
  readonly clock: Pick<Clock, 'random'>;
  readonly stampedeProtection: boolean;
}

/** The field that reads a key. */
export interface Reader {
  readonly policy: Policy;
  /** Its policy with each of `LIFETIMES` in place of its own. */
  readonly tried: readonly Policy[];
  readonly simulations: Simulations;
}

/** Follows one key through the life that it would have had under each lifetime. */
export class SimulatedEntry implements Dependent {
  readonly key: string;
  readonly tags: readonly string[];
  currentAt: number;
  /** Until then, a read is a plain hit under every lifetime. */
  quietUntil = 0;
  /** How many keys this one stands for; 0 once it has left the sample. */
  weight = 1;
  /** By the index of a lifetime: when the entry was loaded, when a read refreshes that, and when one misses. */
  private readonly loadedAt: number[] = [];
  private readonly refreshAt: number[] = [];
  private readonly missAt: number[] = [];
  private seenAt = 0;
  private readonly timing: { -readonly [Name in keyof Entry]: Entry[Name] };
  private reallyUsableUntil = 0;

  constructor(
    private readonly parts: SimulationParts,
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
    for (let lifetime = 0; lifetime <= AS_DECLARED; lifetime++) {
      if (tier === 'source') reader.simulations.miss(lifetime, weight);
      this.load(lifetime, reader, tier === 'source' ? now : loadedAt);
    }
    reader.simulations.meet(weight, tier === 'source');
    this.remember(entry, reader.policy);
    this.advance(reader, now);
  }

  /** A read that the engine answered. */
  read({ entry, tier, cause }: Read, reader: Reader, now: number): void {
    const invalidated = !this.parts.invalidations.isCurrent(this);
    if (tier === 'source') reader.simulations.realMisses += this.weight;
    if (tier === 'source' && cause === 'cold') {
      const lapsed = now >= this.reallyUsableUntil ? 'expired' : 'evicted';
      reader.simulations.coldBecause[invalidated ? 'invalidated' : lapsed] += this.weight;
    }
    if (invalidated) {
      this.currentAt = this.parts.invalidations.sequence;
      // The write came at some time since the key was last seen.
      const writtenAt = Math.min(now, (this.seenAt + now) / 2);
      for (const times of [this.refreshAt, this.missAt]) {
        times.forEach((at, lifetime) => (times[lifetime] = Math.min(at, writtenAt)));
      }
    } else if (tier === 'memory' && now < this.quietUntil) return;
    this.remember(entry, reader.policy);
    this.advance(reader, now);
  }

  /** A read at `now`, with no invalidation since the last. */
  advance(reader: Reader, now: number): void {
    const { simulations } = reader;
    let quietUntil = Infinity;
    for (let lifetime = 0; lifetime <= AS_DECLARED; lifetime++) {
      const refreshAt = this.refreshAt[lifetime] ?? 0;
      if (now >= refreshAt) {
        const missAt = this.missAt[lifetime] ?? 0;
        const heldMs = refreshAt - (this.loadedAt[lifetime] ?? 0);
        if (now < missAt) simulations.refresh(lifetime, this.weight);
        else simulations.miss(lifetime, this.weight, now - missAt, heldMs, missAt - refreshAt);
        this.load(lifetime, reader, now);
      }
      quietUntil = Math.min(quietUntil, this.refreshAt[lifetime] ?? 0);
    }
    this.quietUntil = quietUntil;
    this.seenAt = now;
  }

  private remember(entry: Entry, policy: Policy): void {
    this.timing.loadMs = entry.loadMs;
    this.timing.cap = entry.cap;
    this.reallyUsableUntil = expiryOf(entry, policy);
  }

  private load(lifetime: number, reader: Reader, now: number): void {
    const { timing } = this;
    const policy = reader.tried[lifetime] ?? reader.policy;
    timing.loadedAt = this.loadedAt[lifetime] = now;
    timing.chance = this.parts.clock.random();
    const expiry = expiryOf(timing, policy);
    const protect = this.parts.stampedeProtection;
    this.refreshAt[lifetime] = protect ? refreshTimeOf(timing, policy) : expiry;
    this.missAt[lifetime] = protect
      ? Math.min(expiry + policy.staleWhileRevalidate, timing.cap)
      : expiry;
  }
}
