import { inspect } from 'node:util';
import { within } from '../common/clock.js';
import type { EngineEvents } from '../common/events.js';
import { sharedRun } from '../common/shared-run.js';
import type { Cursor, Outbox, OutboxPage } from '../postgres/outbox.js';
import type { MutationOutcome } from './admission.js';

const DEADLINE_MS = 5000;
const REFUSED = /ECONNREFUSED|P1001|the database system is starting up/;
/** The classes of error that come from a server that is up and running statements. */
const ANSWERED = /\b(?:22|25|3F|42|P0)[\dA-Z]{3}'/;

/** Follows the outbox, and holds the tags that it has not yet been able to write there. */
export class Poller {
  failing = false;
  /** Numbers the outage, for as long as every poll finds Postgres refusing connections. */
  outage: number | undefined;
  /** The identity of the database, as of the last poll. */
  database = '';
  /** Why the last write failed. */
  writeError: unknown;
  /** Tags to write again, each with the number of the write that last failed to. */
  private readonly unwritten = new Map<string, number>();
  private failedWrites = 0;
  private cursor: Cursor | undefined;
  private outages = 0;
  private serverAnswered = true;

  constructor(
    readonly outbox: Outbox,
    /** Called as a poll begins. What it returns takes the page. */
    private readonly prepare: () => (page: OutboxPage) => void,
    private readonly events: EngineEvents,
  ) {}

  /** Hands over every change committed before the call, and gives the position reached. */
  readonly poll = sharedRun(async (): Promise<Cursor> => {
    const take = this.prepare();
    try {
      const page = await withDeadline(this.outbox.read(this.cursor));
      this.cursor = page.cursor;
      this.database = page.database;
      this.outage = undefined;
      this.setFailing(false);
      if (page.changes.size > 0) this.events.emit('polled', page.changes.size, page.lagMs);
      take(page);
      return page.cursor;
    } catch (cause) {
      // Drivers and ORMs wrap the error each in their own way, and all keep its code.
      const text = inspect(cause, { depth: 5 });
      this.outage = REFUSED.test(text) ? (this.outage ?? ++this.outages) : undefined;
      this.serverAnswered = ANSWERED.test(text);
      this.setFailing(true, cause);
      throw cause;
    }
  });

  /** Says whether the tags are in the outbox. If not, they are kept for `rewrite`. */
  async write(tags: readonly string[]): Promise<boolean> {
    try {
      await withDeadline(this.outbox.write(tags).then(() => true));
      return true;
    } catch (cause) {
      this.writeError = cause;
      this.failedWrites++;
      for (const tag of tags) this.unwritten.set(tag, this.failedWrites);
      return false;
    }
  }

  async rewrite(): Promise<void> {
    const { unwritten, failedWrites } = this;
    if (unwritten.size === 0 || !(await this.write(this.unwrittenTags))) return;
    // A tag that failed again meanwhile needs a later row than this one.
    for (const [tag, failedAt] of unwritten) if (failedAt <= failedWrites) unwritten.delete(tag);
  }

  get unwrittenTags(): string[] {
    return [...this.unwritten.keys()];
  }

  /**
   * Whether a mutation that no poll could follow may have left a change that its caller expects to
   * see. It has not if it failed with Postgres away, or if Postgres was down from start to finish.
   */
  mayHaveCommitted({ admission, failed }: MutationOutcome): boolean {
    if (this.outage !== undefined && admission.outage === this.outage) return false;
    return !failed || this.serverAnswered;
  }

  setFailing(failing: boolean, cause?: unknown): void {
    if (this.failing === failing) return;
    this.failing = failing;
    this.events.emit('outbox', failing ? 'failing' : 'current', cause);
  }
}

async function withDeadline<T>(query: Promise<T>): Promise<T> {
  const result = await within(DEADLINE_MS, query);
  if (result === undefined) throw new Error(`No answer in ${DEADLINE_MS} ms`);
  return result;
}
