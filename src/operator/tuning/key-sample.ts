import type { SimulatedEntry } from './simulated-entry.js';

export const MAX_SAMPLED_KEYS = 1024;
const STEP = 0.8;
const IDLE_MS = 2 * 3600_000;

/**
 * A bounded share of one source's keys. They are chosen by hash, not by chance, so that every read
 * of a chosen key is seen.
 */
export class KeySample {
  readonly entries = new Map<string, SimulatedEntry>();
  private share = 1;

  get weight(): number {
    return 1 / this.share;
  }

  admits(key: string): boolean {
    return positionOf(key) < this.share;
  }

  add(simulated: SimulatedEntry): void {
    this.entries.set(simulated.key, simulated);
    while (this.entries.size > MAX_SAMPLED_KEYS) {
      this.share *= STEP;
      this.keepOnly(({ key }) => this.admits(key));
    }
  }

  /** Lets the sample widen again after a flood of keys has passed. */
  forgetIdle(now: number): void {
    if (this.entries.size < MAX_SAMPLED_KEYS / 4) this.share = Math.min(1, this.share / STEP);
    this.keepOnly(({ quietUntil }) => now - quietUntil < IDLE_MS);
  }

  private keepOnly(stays: (simulated: SimulatedEntry) => boolean): void {
    for (const simulated of this.entries.values()) {
      simulated.weight = stays(simulated) ? this.weight : 0;
      if (simulated.weight === 0) this.entries.delete(simulated.key);
    }
  }
}

/** From 0 to 1. It runs for every entry that is loaded, where a digest would cost too much. */
function positionOf(key: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) {
    hash = Math.imul(hash ^ key.charCodeAt(index), 0x5bd1e995);
    hash ^= hash >>> 15;
  }
  return (Math.imul(hash, 0x85ebca6b) >>> 0) / 2 ** 32;
}
