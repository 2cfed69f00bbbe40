import { bulkhead, type BulkheadPolicy } from 'cockatiel';
import { BriefMap } from '../common/brief-map.js';

export interface RebuildLimit {
  /** Loads of one source that may run at once. */
  concurrency: number;
  /** Loads of one source that may wait for their turn; more are refused. */
  queue: number;
}

/** Limits each source by itself, so that a slow one holds up no other. */
export class Slots {
  private readonly busy = new BriefMap<{ bulkhead: BulkheadPolicy; loads: number }>();

  constructor(private readonly limit: RebuildLimit) {}

  /** Loads that are running or waiting. */
  loadsOf(source: string): number {
    return this.busy.get(source)?.loads ?? 0;
  }

  /** Background work leaves half the slots to requests. */
  hasSpareCapacity(source: string): boolean {
    return this.loadsOf(source) < this.limit.concurrency / 2;
  }

  async run<T>(source: string, load: () => Promise<T>): Promise<T> {
    let slots = this.busy.get(source);
    if (!slots) {
      slots = { bulkhead: bulkhead(this.limit.concurrency, this.limit.queue), loads: 0 };
      this.busy.set(source, slots);
    }
    slots.loads++;
    try {
      return await slots.bulkhead.execute(load);
    } finally {
      if (--slots.loads === 0) this.busy.delete(source);
    }
  }
}
