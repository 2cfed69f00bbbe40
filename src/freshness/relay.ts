import { LRUCache } from 'lru-cache';
import type { EngineEvents, RedisState } from '../common/events.js';
import type { Invalidations } from './invalidations.js';
import { digest } from '../common/keys.js';
import { nonce } from '../common/nonce.js';
import type { Cursor, Outbox } from '../postgres/outbox.js';
import { RedisBudget, sharedRedisRun } from '../redis/budget.js';
import type { RedisLink } from '../redis/link.js';
import { InvalidationLog, type LogRecord } from '../redis/log.js';
import type { RedisStore } from '../redis/store.js';

const MAX_PENDING = 100_000;
const CATCH_UP_ROUNDS = 20;
const UNKNOWN_IDENTITY = 'unknown';

/**
 * Carries invalidations between this replica and Redis, and is the circuit breaker: Redis is
 * trusted only while it is known to have received every one of them.
 */
export class Relay {
  state: Exclude<RedisState, 'none'> = 'open';
  /** Entries and log records of any other epoch are disowned. */
  epoch = '';
  /** Counts evictions from the log. A poll begun afterwards finds what was lost. */
  gaps = 0;
  /** Tags, by transaction, that are committed but not known to have left Redis. */
  private readonly pending = new Map<string, readonly string[]>();
  /** Transactions that the log has shown, so that a poll does not relay them again. */
  private readonly logged = new LRUCache<string, true>({ max: 50_000 });
  private readonly log: InvalidationLog;
  private verifiedConnections = 0;

  constructor(
    readonly link: RedisLink,
    private readonly store: RedisStore,
    prefix: string,
    private readonly outbox: Outbox | undefined,
    private readonly invalidations: Invalidations,
    private readonly events: EngineEvents,
  ) {
    this.log = new InvalidationLog(link, prefix);
    link.onFault = (cause) => this.distrust(cause);
  }

  get trusted(): boolean {
    return this.state === 'trusted';
  }

  get backlog(): number {
    return this.pending.size;
  }

  /** Takes the changes that a poll found. */
  accept(changes: Map<string, readonly string[]>): void {
    // With a trusted Redis, memory is dropped after the tokens: any sooner and it would refill.
    if (!this.trusted) this.invalidations.drop([...changes.values()].flat());
    if (this.state === 'open' && this.outbox) return;
    for (const [xid, tags] of changes) if (!this.logged.has(xid)) this.pending.set(xid, tags);
    // With no outbox to replay from, the backlog is bounded by giving up its oldest part.
    for (const xid of this.outbox ? [] : this.pending.keys()) {
      if (this.pending.size <= MAX_PENDING) break;
      this.pending.delete(xid);
    }
  }

  /** Applies the log, and says whether it could. */
  readonly readLog = sharedRedisRun(async (budget): Promise<boolean> => {
    if (!this.trusted) return false;
    try {
      const records = await this.log.read(budget);
      if (records !== 'gap') for (const record of records) this.apply(record);
      // A flush is an order to empty memory too. An eviction is not, and may come many times a second.
      else if (this.outbox && (await this.link.mayBeEvicting(budget))) this.gaps++;
      else this.invalidations.dropAll('the log in Redis was flushed or trimmed');
      return true;
    } catch {
      return false;
    }
  });

  /** Resolves once all that is pending has left Redis, or Redis is no longer trusted. */
  readonly publish = sharedRedisRun(async (budget): Promise<void> => {
    if (!this.trusted) return;
    await this.publishPending(budget).catch(() => {});
  });

  /** The half-open probe. `poll` must read the outbox from now on, and pass it to `accept`. */
  async recover(poll: () => Promise<Cursor | undefined>): Promise<void> {
    try {
      const identity = await this.link.identity();
      const { faults, connections } = this.link;
      const assertUnbroken = () => {
        if (this.link.faults !== faults) throw new Error('Redis failed while it was being checked');
      };
      this.setState('recovering');
      await this.probe();
      const checkpoint = await this.chooseEpoch(identity);
      // The log is skipped before the poll, so what it held is covered by the poll.
      for (const record of await this.log.skipToEnd(RedisBudget.patient())) this.note(record);
      await poll();
      if (checkpoint) await this.queueBacklog(identity, checkpoint);
      else this.invalidations.dropAll('Redis was away, and there is no outbox');

      for (let round = 0; this.pending.size > 0; round++) {
        if (round === CATCH_UP_ROUNDS) throw new Error('Redis cannot keep up with the writes');
        assertUnbroken();
        await this.publishPending(RedisBudget.patient());
      }
      assertUnbroken();
      this.verifiedConnections = connections;
      this.setState('trusted');
    } catch (cause) {
      this.distrust(cause);
      this.events.emit('redis', 'open', cause);
    }
  }

  private distrust(cause: unknown): void {
    if (this.state === 'open') return;
    // These may have been read back from Redis, whose tokens for them were never deleted.
    this.invalidations.drop([...this.pending.values()].flat());
    if (this.outbox) this.pending.clear();
    this.setState('open', cause);
  }

  /** A server too slow for a request's few round trips would only trip the breaker again. */
  private async probe(): Promise<void> {
    const budget = new RedisBudget();
    for (let trip = 0; trip < 4; trip++) await this.link.wait(budget, this.link.client.ping());
  }

  private async chooseEpoch(identity: string | undefined): Promise<Cursor | undefined> {
    this.logged.clear();
    if (!this.outbox) {
      this.epoch = digest(identity ?? UNKNOWN_IDENTITY).slice(0, 8);
      return undefined;
    }
    let follower = await this.outbox.follow(identity ?? UNKNOWN_IDENTITY);
    if (!identity && this.link.connections !== this.verifiedConnections) {
      follower = await this.outbox.follow(UNKNOWN_IDENTITY, follower.epoch);
    }
    this.epoch = follower.epoch;
    return follower.checkpoint;
  }

  private async queueBacklog(identity: string | undefined, checkpoint: Cursor): Promise<void> {
    if (!this.outbox) return;
    let backlog = await this.outbox.read(checkpoint);
    if (backlog.behind) {
      const follower = await this.outbox.follow(identity ?? UNKNOWN_IDENTITY, this.epoch);
      this.epoch = follower.epoch;
      backlog = await this.outbox.read(follower.checkpoint);
      if (backlog.behind) throw new Error('The outbox is moving too fast to follow');
    }
    for (const [xid, tags] of backlog.changes) {
      if (!this.logged.has(xid)) this.pending.set(xid, tags);
    }
  }

  private async publishPending(budget: RedisBudget): Promise<void> {
    if (this.pending.size === 0) return;
    const xids = [...this.pending.keys()];
    const tags = [...new Set([...this.pending.values()].flat())];
    await this.store.deleteTokens(tags, budget);
    this.invalidations.drop(tags);
    await this.log.append({ epoch: this.epoch, xids, tags }, budget);
    for (const xid of xids) this.pending.delete(xid);
  }

  private apply(record: LogRecord): void {
    this.invalidations.drop(record.tags);
    this.note(record);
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

/** Tags from outside Postgres have no transaction, so they get a name of their own. */
export const asChange = (tags: readonly string[]) => new Map([[nonce(), tags]]);
