import { within, type Clock } from '../common/clock.js';
import type { EngineEvents } from '../common/events.js';
import type { Invalidations } from './invalidations.js';
import type { Cursor, Outbox } from '../postgres/outbox.js';
import type { Admission } from './admission.js';
import { RedisBudget, sharedRedisRun } from '../redis/budget.js';
import { asChange, type Relay } from './relay.js';
import { sharedRun } from '../common/shared-run.js';

const POLL_MS = 50;
/** Time for a writer to relay its own change, so that it is not invalidated twice. */
const WRITER_GRACE_MS = 15;
/** A request waits for a poll if the last one began longer ago than this. */
const POLL_OVERDUE_MS = 200;
/** Without a barrier, memory answers only if a completed poll began this recently. */
const POLL_TRUST_MS = 500;
const OVERDUE_WAIT_MS = 1000;
const POLL_DEADLINE_MS = 5000;
const PROBE_MS = 500;
const HOUSEKEEPING_MS = 2000;
const START_WAIT_MS = 2000;

/** Decides when this replica has seen every write that a request could know of. */
export class Freshness {
  outboxFailing = false;
  private cursor: Cursor | undefined;
  /** When the latest poll whose changes are all applied began. */
  private syncedAt = -Infinity;
  private relayedThrough: { epoch: string; cursor: Cursor } | undefined;
  /** Mutations here whose changes no poll could read, and how many of them a later one has. */
  private failedSettles = 0;
  private repairedSettles = 0;
  private repairedGaps = 0;
  private readonly stopping = new AbortController();
  private loops: Promise<void>[] = [];

  constructor(
    private readonly relay: Relay | undefined,
    private readonly outbox: Outbox | undefined,
    private readonly invalidations: Invalidations,
    private readonly clock: Clock,
    private readonly events: EngineEvents,
  ) {}

  /** Rejects if the outbox cannot be read. Redis being away is no reason not to start. */
  async start(): Promise<void> {
    const { relay, outbox } = this;
    await this.poll();
    if (relay) await within(START_WAIT_MS, relay.link.connect());
    const firstProbe = this.probe();
    await within(START_WAIT_MS, firstProbe);
    await this.sync();
    this.loops = [
      this.every(POLL_MS, () => this.syncAfterWriters()),
      this.every(PROBE_MS, () => firstProbe.then(() => this.probe())),
      this.every(HOUSEKEEPING_MS, () => outbox && this.keepHouse(outbox)),
    ];
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await within(START_WAIT_MS, Promise.all(this.loops));
    if (this.relay) this.relay.link.onFault = () => {};
    this.relay?.link.close();
  }

  /** All requests that are waiting share one admission. It never rejects. */
  readonly barrier = sharedRedisRun(async (budget): Promise<Admission> => {
    const arrivedAt = this.clock.now();
    const readLog = await this.relay?.readLog(budget);
    const overdue = this.outbox && arrivedAt - this.syncedAt > POLL_OVERDUE_MS;
    const gaps = this.relay?.gaps ?? 0;
    if ((overdue || gaps > this.repairedGaps) && !this.outboxFailing) {
      // Later requests do not wait in turn for a database that is not answering.
      if ((await within(OVERDUE_WAIT_MS, this.sync(budget))) === undefined) this.noteOutbox(false);
    }
    const informed = readLog || !this.outbox || arrivedAt - this.syncedAt <= POLL_TRUST_MS;
    const unsynced = this.unsynced || gaps > this.repairedGaps || !informed;
    return { unsynced, redisTicks: budget.ticks };
  });

  /** The admission of a request that needs no round trip, if this replica can give one now. */
  admitNow(): Admission | undefined {
    return this.relay || this.outbox ? undefined : { unsynced: false, redisTicks: 0 };
  }

  /** Resolves true once memory has seen every write whose tokens were deleted before the call. */
  catchUp(): Promise<boolean> {
    return this.sync(RedisBudget.patient());
  }

  /** Makes every write committed so far visible. If it cannot, this replica is blind until it can. */
  async settle(budget?: RedisBudget): Promise<void> {
    if (!(await this.sync(budget))) this.failedSettles++;
  }

  /** Whether writes may have gone unseen, as of the last settling. */
  get unsynced(): boolean {
    return (
      this.failedSettles > this.repairedSettles ||
      (!this.outbox && !!this.relay && !this.relay.trusted)
    );
  }

  async invalidate(tags: readonly string[], budget?: RedisBudget): Promise<void> {
    if (this.outbox) await this.outbox.write(tags);
    else if (this.relay) this.relay.accept(asChange(tags));
    else this.invalidations.drop(tags);
    await this.settle(budget);
  }

  private sync(budget?: RedisBudget): Promise<boolean> {
    return this.pollAndRelay(budget, async () => {});
  }

  private syncAfterWriters(): Promise<boolean> {
    return this.pollAndRelay(undefined, async (relay) => {
      await this.clock.sleep(WRITER_GRACE_MS, this.stopping.signal);
      await relay.readLog();
    });
  }

  // Rows are never claimed: whoever has seen a row that the log does not show relays it.
  private async pollAndRelay(
    budget: RedisBudget | undefined,
    beforeRelaying: (relay: Relay) => Promise<void>,
  ): Promise<boolean> {
    const { relay, failedSettles } = this;
    const beganAt = this.clock.now();
    const epoch = relay?.trusted ? relay.epoch : undefined;
    const faults = relay?.link.faults;
    const gaps = relay?.gaps ?? 0;
    let cursor: Cursor | undefined;
    try {
      [cursor] = await Promise.all([this.poll(), relay?.readLog(budget)]);
    } catch {
      return false;
    }
    if (relay?.trusted && relay.backlog > 0) {
      await beforeRelaying(relay);
      await relay.publish(budget);
    }
    this.syncedAt = Math.max(this.syncedAt, beganAt);
    this.repairedSettles = Math.max(this.repairedSettles, failedSettles);
    this.repairedGaps = Math.max(this.repairedGaps, gaps);
    if (cursor && epoch && relay?.link.faults === faults) this.relayedThrough = { epoch, cursor };
    return true;
  }

  private readonly poll = sharedRun(async (): Promise<Cursor | undefined> => {
    const { outbox, relay } = this;
    if (!outbox) return undefined;
    const epoch = relay?.trusted ? relay.epoch : undefined;
    try {
      const page = await within(POLL_DEADLINE_MS, outbox.read(this.cursor));
      if (!page) throw new Error(`No answer in ${POLL_DEADLINE_MS} ms`);
      this.cursor = page.cursor;
      this.noteOutbox(true);
      if (page.changes.size > 0) this.events.emit('polled', page.changes.size, page.lagMs);

      if (page.behind) {
        relay?.link.fail(new Error('This replica fell behind the outbox'));
        this.invalidations.dropAll('the outbox could not list every change');
        return page.cursor;
      }
      if (epoch && epoch === relay?.epoch && epoch !== page.epoch) {
        relay.link.fail(new Error('Another replica began a new epoch'));
      }
      if (relay) relay.accept(page.changes);
      else this.invalidations.drop([...page.changes.values()].flat());
      return page.cursor;
    } catch (cause) {
      this.noteOutbox(false, cause);
      throw cause;
    }
  });

  private noteOutbox(working: boolean, cause?: unknown): void {
    if (this.outboxFailing === !working) return;
    this.outboxFailing = !working;
    this.events.emit('outbox', working ? 'current' : 'failing', cause);
  }

  private async probe(): Promise<void> {
    if (this.relay?.state === 'open') await this.relay.recover(this.poll);
  }

  private async keepHouse(outbox: Outbox): Promise<void> {
    const through = this.relayedThrough;
    this.relayedThrough = undefined;
    if (through) await outbox.checkpoint(through.epoch, through.cursor);
    await outbox.prune();
  }

  private async every(ms: number, task: () => Promise<unknown> | undefined): Promise<void> {
    const { signal } = this.stopping;
    await this.clock.sleep(ms, signal);
    while (!signal.aborted) {
      // The poll reports a database that is away, and each task is tried again in its next turn.
      await task()?.catch(() => {});
      await this.clock.sleep(ms, signal);
    }
  }
}
