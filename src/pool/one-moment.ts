import type { Entry } from '../engine/entry.js';
import type { Freshness } from '../freshness/freshness.js';
import type { Invalidations } from '../freshness/invalidations.js';

/**
 * A statement shows the database as it was at one moment, but the parts of a list are loaded at
 * different ones:
 *
 *  1. the rows for one value are kept;
 *  2. a write moves one of them to another value, and this replica has not yet heard of it;
 *  3. the rows for that other value are loaded, and the list would show the row twice.
 *
 * A poll that began after step 3 reveals step 2. So parts go together only if they are all still
 * current after a poll that began once the last of them was here.
 */
export class OneMoment {
  /** How many polls had begun when each entry was first seen. */
  private readonly arrivals = new WeakMap<Entry, number>();

  constructor(
    private readonly freshness: Pick<Freshness, 'polls' | 'catchUp'>,
    private readonly invalidations: Pick<Invalidations, 'isCurrent'>,
  ) {}

  /** Call it as an entry arrives, so that its first use in a list need not wait. */
  arrivalOf(entry: Entry): number {
    let arrival = this.arrivals.get(entry);
    if (arrival === undefined) this.arrivals.set(entry, (arrival = this.freshness.polls.begun));
    return arrival;
  }

  /** Whether the entries were all true at one moment. It waits only if one of them is new. */
  holdsFor(entries: readonly Entry[]): boolean | Promise<boolean> {
    const areCurrent = () => entries.every((entry) => this.invalidations.isCurrent(entry));
    const latest = Math.max(...entries.map((entry) => this.arrivalOf(entry)));
    if (latest < this.freshness.polls.applied) return areCurrent();
    return this.freshness.catchUp().then((done) => done && areCurrent());
  }
}
