import type { EngineEvents } from '../common/events.js';

/** Anything derived from a read: an entry, a flight, a finished response. */
export interface Dependent {
  readonly tags: readonly string[];
  /** No tag was invalidated between the start of the read and this point in the sequence. */
  currentAt: number;
}

const TAGS_PER_GENERATION = 50_000;

/**
 * When each tag was last invalidated, in this process's own order. Dependents are checked as they
 * are used, so invalidating costs the same however much is cached.
 */
export class Invalidations {
  sequence = 0;
  /** What happened up to here is forgotten, so anything older counts as invalidated. */
  private floor = 0;
  private recent = new Map<string, number>();
  private older = new Map<string, number>();
  private olderEnd = 0;
  private readonly suspended = new Set<string>();

  constructor(private readonly events: EngineEvents) {}

  drop(tags: readonly string[]): void {
    if (tags.length === 0) return;
    this.sequence++;
    for (const tag of tags) this.recent.set(tag, this.sequence);
    if (this.recent.size >= TAGS_PER_GENERATION) {
      this.floor = Math.max(this.floor, this.olderEnd);
      this.older = this.recent;
      this.olderEnd = this.sequence;
      this.recent = new Map();
    }
    this.events.emit('invalidated', tags);
  }

  dropAll(reason: string): void {
    this.floor = ++this.sequence;
    this.events.emit('cleared', reason);
  }

  /** Writes may go unreported under this tag, so nothing that carries it counts until it resumes. */
  suspend(tag: string): void {
    this.suspended.add(tag);
  }

  /** The caller must first have invalidated the tag on every tier. */
  resume(tag: string): void {
    if (this.suspended.delete(tag)) this.drop([tag]);
  }

  isSuspended(tags: readonly string[]): boolean {
    return this.suspended.size > 0 && tags.some((tag) => this.suspended.has(tag));
  }

  isCurrent(dependent: Dependent): boolean {
    if (this.isSuspended(dependent.tags)) return false;
    const since = dependent.currentAt;
    if (since === this.sequence) return true;
    if (since < this.floor) return false;
    const older = since < this.olderEnd ? this.older : undefined;
    for (const tag of dependent.tags) {
      if ((this.recent.get(tag) ?? older?.get(tag) ?? 0) > since) return false;
    }
    dependent.currentAt = this.sequence;
    return true;
  }
}
