import { LRUCache } from 'lru-cache';
import type { Clock } from '../common/clock.js';
import type { EngineEvents, RedisState } from '../common/events.js';
import { nonce } from '../common/nonce.js';
import type { Cursor, Follower, Outbox } from '../postgres/outbox.js';
import { RedisBudget, sharedRedisRun } from '../redis/budget.js';
import type { RedisLink } from '../redis/link.js';
import { InvalidationLog, type LogRecord } from '../redis/log.js';
import { askServer, checkServer, checkSpeed, type ServerReport } from '../redis/server.js';
import type { RedisStore } from '../redis/store.js';
import { Epoch } from './epoch.js';
import type { Invalidations } from './invalidations.js';
import { Leases } from './leases.js';

const CATCH_UP_ROUNDS = 20;
const LOG_LOST = 'the log in Redis was flushed or trimmed';

/** Tags, by the transaction that wrote them. */
export type Changes = ReadonlyMap<string, readonly string[]>;

/**
 * Carries invalidations between this replica and Redis, and is the circuit breaker: Redis is
 * trusted only while it is known to have received every one of them.
 *
 *     open ──a probe answers──▶ recovering ──the backlog is relayed──▶ trusted
 *       ▲                           │                                    │
 *       └───────────────────────────┴── any error, timeout or reconnection
 */
export class Relay {
  state: Exclude<RedisState, 'none'> = 'open';
  /** Counts breaks in the log. A poll begun afterwards finds what was lost. */
  gaps = 0;
  readonly leases: Leases;
  /** Changes that are committed, but whose tokens are not known to have left Redis. */
  private readonly pending = new Map<string, readonly string[]>();
  /** Transactions that the log has shown, so that a poll does not relay them again. */
  private readonly logged = new LRUCache<string, true>({ max: 50_000 });
  private readonly log: InvalidationLog;
  private readonly epochs: Epoch;
  /** Counts batches of changes: those accepted, those a writer waits for, and those announced. */
  private readonly batches = { accepted: 0, awaited: 0, announced: 0 };
  private server: ServerReport | undefined;
  /** The log has been lost, and it is not yet known whether by a flush. */
  private lossUnexplained = false;

  constructor(
    readonly link: RedisLink,
    private readonly store: RedisStore,
    private readonly prefix: string,
    private readonly outbox: Outbox | undefined,
    private readonly invalidations: Invalidations,
    private readonly events: EngineEvents,
    clock: Clock,
  ) {
    link.namespace = prefix;
    link.onFault = (cause) => this.distrust(cause);
    this.log = new InvalidationLog(link);
    this.epochs = new Epoch(link, outbox);
    this.leases = new Leases(link, this.log, this, clock, events);
  }

  get trusted(): boolean {
    return this.state === 'trusted';
  }

  /** Entries and log records of any other epoch are disowned. */
  get epoch(): string {
    return this.epochs.id;
  }

  get backlog(): number {
    return this.pending.size;
  }

  /** Takes changes that have been committed. */
  accept(changes: Changes): void {
    if (changes.size === 0) return;
    this.batches.accepted++;
    // With a trusted Redis, memory is dropped after the tokens: any sooner and it would refill.
    if (!this.trusted) this.invalidations.drop(tagsOf(changes));
    // Recovery replays the outbox, so nothing needs to be held until then.
    if (this.state !== 'open' || !this.outbox) this.queue(changes);
  }

  /** Takes tags that the outbox does not report. */
  acceptTags(tags: readonly string[]): void {
    if (tags.length === 0) return;
    // However long Redis is away, the backlog holds each tag once.
    if (this.trusted || this.outbox) this.accept(new Map([[nonce(), tags]]));
    else this.accept(new Map(tags.map((tag) => [tag, [tag]])));
  }

  /** Applies the log, renews the lease if one is wanted, and says whether it could. */
  readonly readLog = sharedRedisRun(async (budget): Promise<boolean> => {
    if (!this.trusted) return false;
    try {
      await this.leases.renewWith(async (renewal) => {
        await this.log.read(renewal, budget, (records) => {
          this.leases.doubtPushes();
          if (records === 'gap') this.noteGap();
          else this.take(records);
        });
        if (this.lossUnexplained) await this.explainLoss(budget);
      });
      return true;
    } catch {
      return false;
    }
  });

  /** Resolves once all that is pending has left Redis, or Redis is no longer trusted. */
  readonly publish = sharedRedisRun(async (budget): Promise<void> => {
    const { awaited, announced } = this.batches;
    if (!this.trusted || (this.pending.size === 0 && announced >= awaited)) return;
    await this.publishPending(budget).catch(() => {});
  });

  /**
   * Resolves once no replica can answer without the changes accepted so far. Another replica may
   * have relayed them, and still be waiting for the leases, so this one appends a record of its own.
   */
  async reachEveryReplica(budget: RedisBudget): Promise<void> {
    const { batches } = this;
    batches.awaited = batches.accepted;
    if (batches.announced < batches.awaited) await this.publish(budget);
    if (this.trusted) await this.leases.waitForHolders(budget);
  }

  /** The half-open probe. `poll` must read the outbox from now on, and pass it to `accept`. */
  async recover(
    source: { readonly database: string } | undefined,
    poll: () => Promise<Cursor | undefined>,
  ): Promise<void> {
    const { link, epochs } = this;
    try {
      const server = await checkServer(link);
      const { faults } = link;
      const assertUnbroken = () => {
        if (link.faults !== faults) throw new Error('Redis failed while it was being checked');
      };
      this.setState('recovering');
      await checkSpeed(link);
      this.leases.beginAgain();
      // Two databases never share a key, however one was copied from the other.
      if (source) link.namespace = `${this.prefix}:${source.database}`;
      this.logged.clear();
      const checkpoint = await epochs.join(server.identity);
      // The log is skipped before the poll, so what it held is covered by the poll.
      await this.skipLog(server);
      const cursor = await poll();
      if (checkpoint) this.queue(await epochs.changesSince(checkpoint));
      else this.invalidations.dropAll('Redis was away, and there is no outbox');

      // Even with nothing pending, an append shows this replica the list of leases.
      for (let round = 0; round === 0 || this.pending.size > 0; round++) {
        if (round === CATCH_UP_ROUNDS) throw new Error('Redis cannot keep up with the writes');
        assertUnbroken();
        await this.publishPending(RedisBudget.patient());
      }
      assertUnbroken();
      epochs.confirm();
      if (cursor) epochs.leaveWithServer({ epoch: this.epoch, checkpoint: cursor });
      this.setState('trusted');
    } catch (cause) {
      this.distrust(cause);
      this.events.emit('redis', 'open', cause);
    }
  }

  /** Records that the outbox was relayed up to a position, while the link had so many faults. */
  checkpoint(through: Follower, faults: number): Promise<void> {
    if (this.link.faults === faults) this.epochs.leaveWithServer(through);
    return this.epochs.record(through);
  }

  /** Applies other replicas' records. */
  take(records: readonly LogRecord[]): void {
    for (const record of records) {
      this.invalidations.drop(record.tags);
      this.note(record);
    }
  }

  close(): void {
    this.leases.close();
    this.link.onFault = () => {};
    this.link.close();
  }

  private distrust(cause: unknown): void {
    if (this.state === 'open') return;
    this.leases.end();
    // These may have been read back from Redis, whose tokens for them were never deleted.
    this.invalidations.drop(tagsOf(this.pending));
    if (this.outbox) this.pending.clear();
    this.setState('open', cause);
  }

  private noteGap(): void {
    if (this.outbox) {
      this.gaps++;
      this.lossUnexplained = true;
    } else this.invalidations.dropAll(LOG_LOST);
    // The list of leases may have gone too. An append now tells the other replicas, and starts the
    // wait for lost leases before a mutation needs it.
    this.batches.awaited = ++this.batches.accepted;
    void this.publish();
  }

  /** A flush is an order to empty memory too. An eviction is not, and may come many times a second. */
  private async explainLoss(budget: RedisBudget): Promise<void> {
    const server = await askServer(this.link, budget);
    if (!server.mayBeEvicting || this.mayHaveFlushed(server)) this.invalidations.dropAll(LOG_LOST);
    this.server = server;
    this.lossUnexplained = false;
  }

  /** A large flush blocks Redis for long enough to open the breaker, so recovery looks for one. */
  private async skipLog(found: ServerReport): Promise<void> {
    const { records, placeKept } = await this.log.skipToEnd(RedisBudget.patient());
    for (const record of records) this.note(record);
    this.lossUnexplained ||= !placeKept && this.server !== undefined;
    const server = this.lossUnexplained ? await askServer(this.link, RedisBudget.patient()) : found;
    // A restart loses the log too, and memory must stay warm through that.
    const sameServer = server.identity === this.server?.identity;
    if (this.lossUnexplained && sameServer && this.mayHaveFlushed(server)) {
      this.invalidations.dropAll(LOG_LOST);
    }
    this.server = server;
    this.lossUnexplained = false;
  }

  private mayHaveFlushed({ flushes, flushing }: ServerReport): boolean {
    return flushing || flushes === undefined || flushes !== this.server?.flushes;
  }

  private queue(changes: Changes): void {
    for (const [xid, tags] of changes) if (!this.logged.has(xid)) this.pending.set(xid, tags);
  }

  private async publishPending(budget: RedisBudget): Promise<void> {
    const { accepted } = this.batches;
    const { epoch } = this;
    const changes = new Map(this.pending);
    const tags = [...new Set(tagsOf(changes))];
    // A load may take its tokens after it has read, and then look for writes that it missed:
    // 1. It reads the old value, and the write commits.
    // 2. The writer deletes the token, and the load takes the next one.
    // 3. The load must find the write now. With no outbox, only the log can show it.
    if (!this.outbox && tags.length > 0) {
      this.invalidations.drop(tags);
      await this.leases.append({ epoch, xids: [], tags }, budget);
    }
    await this.store.deleteTokens(tags, budget);
    this.invalidations.drop(tags);
    const xids = this.outbox ? [...changes.keys()] : [];
    await this.leases.append({ epoch, xids, tags }, budget);
    this.batches.announced = accepted;
    for (const [xid, own] of changes) if (this.pending.get(xid) === own) this.pending.delete(xid);
  }

  private note({ epoch, xids }: LogRecord): void {
    if (epoch !== this.epoch) return;
    for (const xid of xids) {
      this.logged.set(xid, true);
      this.pending.delete(xid);
    }
  }

  private setState(state: Relay['state'], cause?: unknown): void {
    this.state = state;
    this.events.emit('redis', state, cause);
  }
}

export const tagsOf = (changes: Changes): string[] => [...changes.values()].flat();
