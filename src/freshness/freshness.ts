import { within, type Clock } from '../common/clock.js';
import type { EngineEvents } from '../common/events.js';
import type { Follower, Outbox, OutboxPage } from '../postgres/outbox.js';
import { RedisBudget, sharedRedisRun } from '../redis/budget.js';
import type { Admission, MutationOutcome } from './admission.js';
import type { Invalidations } from './invalidations.js';
import { Poller } from './poller.js';
import { tagsOf, type Relay } from './relay.js';

/**
 * What stands between a request and this replica's memory.
 *
 * | State      | Because                                           | A request           | Ended by          |
 * | ---------- | ------------------------------------------------- | ------------------- | ----------------- |
 * | `blind`    | Writes may be unseen, and cannot be looked for    | reads the source    | a poll, or Redis  |
 * | `poll due` | The last poll is old, or the log had a gap        | waits for a poll    | that poll         |
 * | `log due`  | Redis is trusted, and no lease is held            | waits for the log   | a lease           |
 * | `current`  | A lease is held, or polls alone keep memory fresh | is answered at once | any of the above  |
 */
export type FreshnessState = 'blind' | 'poll due' | 'log due' | 'current';

/** Background work is counted in turns. A replica that is serving polls at each. */
const TURN_MS = 50;
const turns = (ms: number) => ms / TURN_MS;
/** With no request for this long, a replica gives up its lease and slows down. */
const IDLE_TURNS = turns(2000);
const IDLE_POLL_TURNS = turns(3000);
const HOUSEKEEPING_MS = 2000;
const IDLE_HOUSEKEEPING_ROUNDS = 10;
const PROBE_MS = 500;

/** Time for a writer to relay its own change, so that it is not invalidated twice. */
const WRITER_GRACE_MS = 15;
/** A request waits for a poll if the last one began longer ago than this. */
const POLL_DUE_MS = 200;
/** Without the log, memory answers only if a completed poll began this recently. */
const POLL_TRUST_MS = 500;
const POLL_WAIT_MS = 1000;
const CATCH_UP_PACE_MS = 10;
const START_WAIT_MS = 2000;
const OTHER_EPOCH =
  'Another replica began a new epoch. If this recurs, it uses another Redis, and needs another prefix';

/** Decides when this replica has seen every write that a request could know of. */
export class Freshness {
  private readonly poller: Poller | undefined;
  /** When the latest poll whose changes are all applied began. */
  private syncedAt = -Infinity;
  /** Polls are numbered as they begin. `applied` is the latest whose changes are all applied. */
  readonly polls = { begun: 0, applied: 0 };
  /** Mutations here that no poll could follow, and gaps in the log, as far as a poll has since. */
  private readonly repaired = { mutations: 0, gaps: 0 };
  private unfollowedMutations = 0;
  private relayedThrough: { follower: Follower; faults: number } | undefined;
  private admitted: Admission = { unsynced: false, redisTicks: 0, outage: undefined };
  private quietTurns = 0;
  private quietRounds = 0;
  private nextCatchUp: Promise<boolean> | undefined;
  private listening: Promise<void> | undefined;
  private catchUpAt = -Infinity;
  private readonly stopping = new AbortController();
  private loops: Promise<void>[] = [];

  constructor(
    private readonly relay: Relay | undefined,
    outbox: Outbox | undefined,
    private readonly invalidations: Invalidations,
    private readonly clock: Clock,
    events: EngineEvents,
  ) {
    this.poller = outbox && new Poller(outbox, () => this.preparePoll(), events);
  }

  /** Rejects if the outbox cannot be read. Redis being away is no reason not to start. */
  async start(): Promise<void> {
    const { relay, poller } = this;
    await poller?.poll();
    if (relay) await within(START_WAIT_MS, relay.link.connect());
    const firstProbe = this.probe();
    await within(
      START_WAIT_MS,
      firstProbe.then(() => this.listening),
    );
    await this.sync();
    if (!relay && !poller) return;
    this.loops = [
      this.every(() => TURN_MS, this.takeTurn),
      this.every(() => HOUSEKEEPING_MS, this.keepHouse),
    ];
    if (!relay) return;
    const probe = () => firstProbe.then(() => this.probe());
    this.loops.push(
      this.every(() => PROBE_MS, probe),
      this.every(() => relay.leases.renewalMs, this.renewLease),
    );
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    const { poller } = this;
    const rewritten = Promise.all(this.loops).then(() => poller?.rewrite());
    await within(START_WAIT_MS, rewritten);
    this.relay?.close();
  }

  get outboxFailing(): boolean {
    return this.poller?.failing ?? false;
  }

  /** Whether writes may have gone unseen, as of the last settling. */
  get unsynced(): boolean {
    if (this.poller) return this.unfollowedMutations > this.repaired.mutations;
    return this.relay !== undefined && !this.relay.trusted;
  }

  /** The state for a request that arrives at `now`, and that may just have read the log. */
  state(now: number, hasReadLog = false): FreshnessState {
    const { relay, poller } = this;
    if (this.unsynced) return 'blind';
    const followsLog = hasReadLog || relay?.leases.holds(now);
    if (poller) {
      const gap = relay !== undefined && relay.gaps > this.repaired.gaps;
      const age = this.pollAgeAt(now);
      if (!poller.failing && (gap || age > POLL_DUE_MS)) return 'poll due';
      if (gap || (age > POLL_TRUST_MS && !relay?.trusted)) return 'blind';
    }
    return relay?.trusted && !followsLog ? 'log due' : 'current';
  }

  /** The admission of a request that needs no round trip, if this replica can give one now. */
  admitNow(): Admission | undefined {
    this.quietTurns = 0;
    if (this.state(this.clock.now()) !== 'current') return undefined;
    const outage = this.poller?.outage;
    if (outage !== this.admitted.outage) this.admitted = { ...this.admitted, outage };
    return this.admitted;
  }

  /** Reads the log, which takes a lease. All who are waiting share one admission. It never rejects. */
  readonly barrier = sharedRedisRun(async (budget): Promise<Admission> => {
    const { relay, poller, clock } = this;
    this.quietTurns = 0;
    const arrivedAt = clock.now();
    if (relay) relay.leases.wanted = true;
    const hasReadLog = (await relay?.readLog(budget)) ?? false;
    let state = this.state(arrivedAt, hasReadLog);
    if (state === 'poll due') {
      const synced = await within(POLL_WAIT_MS, this.sync(budget, { logIsRead: true }));
      // Later requests do not wait in turn for a database that is not answering.
      if (synced === undefined) poller?.setFailing(true);
      state = synced && !this.unsynced ? 'current' : this.state(arrivedAt, hasReadLog);
    }
    const unsynced = state === 'blind' || state === 'poll due';
    return { unsynced, redisTicks: budget.ticks, outage: poller?.outage };
  });

  /**
   * Resolves true once memory has seen every write whose tokens were deleted before the call. Calls
   * that come close together share one poll, and none waits for a lease.
   */
  catchUp(): Promise<boolean> {
    const { relay, poller, clock } = this;
    if (!relay && !poller) return Promise.resolve(true);
    const run = async () => {
      const early = this.catchUpAt + CATCH_UP_PACE_MS - clock.monotonic();
      await (early > 0 ? clock.sleep(early) : undefined);
      this.nextCatchUp = undefined;
      this.catchUpAt = clock.monotonic();
      const budget = RedisBudget.patient();
      if (!poller) return (await relay?.readLog(budget)) ?? true;
      return this.sync(budget, { grace: () => clock.sleep(WRITER_GRACE_MS) });
    };
    return (this.nextCatchUp ??= run());
  }

  /**
   * Makes every write committed so far visible on every replica. If it cannot, this replica is
   * blind until it can, unless `mutation` shows that there was nothing to see. It never rejects.
   */
  async settle(budget = new RedisBudget(), mutation?: MutationOutcome): Promise<void> {
    if (!(await this.spread(budget, mutation))) this.noteUnfollowed(mutation);
  }

  /** Settles, with further tags. They are never lost, and it never rejects. */
  async invalidate(
    tags: readonly string[],
    budget = new RedisBudget(),
    mutation?: MutationOutcome,
  ): Promise<void> {
    const { polled } = await this.spreadTags(tags, budget, mutation);
    if (!polled) this.noteUnfollowed(mutation);
  }

  /** Rejects if the tags are not in the outbox, so that whoever sent them sends them again. */
  async invalidateDurably(tags: readonly string[]): Promise<void> {
    const { written } = await this.spreadTags(tags, new RedisBudget());
    if (written) return;
    throw new Error(
      'The tags were invalidated, but are not yet in the outbox, so a crash could undo that.',
      { cause: this.poller?.writeError },
    );
  }

  private async spreadTags(
    tags: readonly string[],
    budget: RedisBudget,
    mutation?: MutationOutcome,
  ) {
    const { relay, poller } = this;
    const written = (await poller?.write(tags)) ?? true;
    if (!poller || !written) this.acceptTags(tags);
    const polled = await this.spread(budget, mutation);
    if (!polled) {
      if (written) this.acceptTags(tags);
      await relay?.reachEveryReplica(budget);
    }
    return { written, polled };
  }

  private acceptTags(tags: readonly string[]): void {
    if (this.relay) this.relay.acceptTags(tags);
    else this.invalidations.drop(tags);
  }

  /** Says whether the outbox could be read. */
  private async spread(budget: RedisBudget, mutation?: MutationOutcome): Promise<boolean> {
    this.quietTurns = 0;
    // One broken connection is no outage, so the first failure is tried again.
    const retry = !this.outboxFailing;
    if (!(await this.sync(budget)) && !(retry && (await this.sync(budget)))) return false;
    if (!mutation?.continues) await this.relay?.reachEveryReplica(budget);
    return true;
  }

  private noteUnfollowed(mutation: MutationOutcome | undefined): void {
    if (!mutation || this.poller?.mayHaveCommitted(mutation)) this.unfollowedMutations++;
  }

  /**
   * Polls the outbox, and relays what the log does not show. Rows are never claimed: whoever has
   * seen one that is not in the log relays it, after a `grace` for its writer if there is time.
   */
  private async sync(
    budget?: RedisBudget,
    { grace, logIsRead }: { grace?: () => Promise<void>; logIsRead?: boolean } = {},
  ): Promise<boolean> {
    const { relay, poller, repaired, unfollowedMutations } = this;
    const beganAt = this.clock.now();
    const number = ++this.polls.begun;
    const epoch = relay?.trusted ? relay.epoch : undefined;
    const faults = relay?.link.faults ?? 0;
    const gaps = relay?.gaps ?? 0;
    // Pushes keep a replica up to date with the log, so as not to relay a change a second time.
    const readsLog = poller && !grace && !logIsRead && !relay?.leases.possible;
    const [checkpoint] = await Promise.all([
      poller?.poll().catch(() => undefined),
      readsLog ? relay?.readLog(budget) : undefined,
    ]);
    if (poller && !checkpoint) return false;

    if (relay?.trusted && relay.backlog > 0) {
      await grace?.();
      if (grace && relay.backlog > 0) await relay.readLog(budget);
      await relay.publish(budget);
    }
    if (this.pollAgeAt(beganAt) > 0) this.syncedAt = beganAt;
    this.polls.applied = Math.max(this.polls.applied, number);
    repaired.mutations = Math.max(repaired.mutations, unfollowedMutations);
    repaired.gaps = Math.max(repaired.gaps, gaps);
    if (checkpoint && epoch && relay?.link.faults === faults) {
      this.relayedThrough = { follower: { epoch, checkpoint }, faults };
    }
    return true;
  }

  private pollAgeAt(time: number): number {
    const { syncedAt } = this;
    const clockWasSetBack = syncedAt > time && syncedAt > this.clock.now();
    return clockWasSetBack ? Infinity : time - syncedAt;
  }

  private preparePoll(): (page: OutboxPage) => void {
    const { relay, invalidations } = this;
    const epoch = relay?.trusted ? relay.epoch : undefined;
    const database = this.poller?.database;
    return (page) => {
      const replaced = !!database && page.database !== database;
      if (replaced || page.behind) {
        const reason = replaced
          ? 'the database was restarted or replaced'
          : 'the outbox could not list every change';
        relay?.link.fail(new Error(`Starting afresh, as ${reason}`));
        return invalidations.dropAll(reason);
      }
      if (epoch && epoch === relay?.epoch && epoch !== page.epoch) {
        relay.link.fail(new Error(OTHER_EPOCH));
      }
      if (relay) relay.accept(page.changes);
      else invalidations.drop(tagsOf(page.changes));
    };
  }

  private get idle(): boolean {
    return this.quietTurns > IDLE_TURNS;
  }

  /** An idle replica can poll rarely, because its next request waits for a poll. */
  private readonly takeTurn = async (): Promise<void> => {
    const { poller, clock } = this;
    this.quietTurns++;
    // No request waits for an outbox that is failing, so its return must be seen at once.
    if (this.idle && !this.outboxFailing && this.quietTurns % IDLE_POLL_TURNS !== 0) return;
    const grace = () => clock.sleep(WRITER_GRACE_MS, this.stopping.signal);
    if (await this.sync(undefined, { grace })) await poller?.rewrite();
  };

  private readonly renewLease = async (): Promise<void> => {
    const { relay } = this;
    if (!relay?.leases.wanted) return;
    if (this.idle) relay.leases.wanted = false;
    if (relay.leases.wanted && relay.leases.possible) await relay.readLog();
    else relay.leases.end();
  };

  private async probe(): Promise<void> {
    const { relay, poller } = this;
    if (!relay) return;
    const recovering = relay.state === 'open';
    if (recovering) {
      await relay.recover(poller, async () => {
        const cursor = await poller?.poll();
        relay.acceptTags(poller?.unwrittenTags ?? []);
        return cursor;
      });
    }
    if (relay.trusted && (recovering || !this.idle)) this.listening = relay.leases.listen();
  }

  private readonly keepHouse = async (): Promise<void> => {
    const { relay, poller, relayedThrough: through } = this;
    this.quietRounds = this.idle ? this.quietRounds + 1 : 0;
    if (this.quietRounds % IDLE_HOUSEKEEPING_ROUNDS !== 0) return;
    // It keeps the connection from being closed as idle, and notices a Redis that has frozen.
    if (this.idle) await relay?.readLog();
    this.relayedThrough = undefined;
    if (through) await relay?.checkpoint(through.follower, through.faults);
    await poller?.outbox.prune();
  };

  private async every(ms: () => number, task: () => Promise<void>): Promise<void> {
    const { signal } = this.stopping;
    await this.clock.sleep(ms(), signal);
    while (!signal.aborted) {
      // The poll reports a database that is away, and each task is tried again in its next turn.
      await task().catch(() => {});
      await this.clock.sleep(ms(), signal);
    }
  }
}
