import type { Clock } from '../common/clock.js';
import type { EngineEvents } from '../common/events.js';
import { nonce } from '../common/nonce.js';
import type { RedisBudget } from '../redis/budget.js';
import type { RedisLink } from '../redis/link.js';
import type { InvalidationLog, Listing, LogRecord, Push } from '../redis/log.js';
import { Pushes } from '../redis/pushes.js';
import { Acknowledgements } from './acknowledgements.js';
import { Lease, LEASE_MS } from './lease.js';

/** The time from one renewal to the next, less two round trips. */
const RENEWAL_MS = 90;
const MIN_RENEWAL_MS = 10;

/** What applies the log to memory. */
export interface LogReader {
  readonly trusted: boolean;
  take(records: readonly LogRecord[]): void;
  readLog(): Promise<boolean>;
}

/**
 * Reads far outnumber writes, so the writer waits for the readers. A replica that is serving holds
 * a short lease, is pushed each record, applies it and acknowledges it. A writer answers once every
 * lease that was listed at its append has acknowledged the record or lapsed.
 */
export class Leases {
  /** Whether reading the log should also take a lease. */
  wanted = false;
  /** How long after one renewal has come back the next is due. */
  renewalMs = RENEWAL_MS;
  private readonly own: Lease;
  private readonly pushes: Pushes;
  private readonly acknowledgements: Acknowledgements;
  /** Resolves once no lease can hide this replica's latest record. */
  private latest: Promise<unknown> = Promise.resolve();
  /** A name of this replica's that may still be listed, since Redis was away when it was ended. */
  private abandoned: string | undefined;
  private closed = false;

  constructor(
    private readonly link: RedisLink,
    private readonly log: InvalidationLog,
    private readonly reader: LogReader,
    private readonly clock: Clock,
    events: EngineEvents,
  ) {
    const acknowledgements = (this.acknowledgements = new Acknowledgements(clock));
    const handlers = {
      onPush: (push: Push) => void this.receive(push),
      onAcknowledgement: acknowledgements.receive.bind(acknowledgements),
    };
    this.pushes = new Pushes(link, handlers, clock, events);
    this.own = new Lease(this.pushes.replica, clock);
  }

  holds(now: number): boolean {
    return this.own.holds(now);
  }

  /** A replica that hears no pushes takes no lease, as every writer would have to wait it out. */
  get possible(): boolean {
    return this.pushes.working;
  }

  /** Runs a read of the log, which lists the renewal that it is given. */
  async renewWith(read: (renewal: Listing | undefined) => Promise<void>): Promise<void> {
    const renewal = this.wanted && this.possible ? this.own.request() : undefined;
    const sentAt = this.clock.monotonic();
    await read(renewal);
    if (renewal) this.own.grant(renewal);
    const tripMs = this.clock.monotonic() - sentAt;
    this.renewalMs = Math.max(MIN_RENEWAL_MS, Math.floor(RENEWAL_MS - 3 * tripMs));
  }

  /** Resolves once the record is in the log. `waitForHolders` says when it has reached them. */
  async append(record: LogRecord, budget: RedisBudget): Promise<void> {
    const { acknowledgements } = this;
    const from = { nonce: nonce(), writer: this.pushes.replica };
    acknowledgements.expect(from.nonce);
    const { generation, listings } = await this.log.append(record, from, budget).catch((error) => {
      acknowledgements.forget(from.nonce);
      throw error;
    });
    const others = listings.filter(({ holder }) => !this.own.isOwn(holder));
    this.latest = acknowledgements
      .wait(from.nonce, { generation, listings: others })
      .then((lapsed) => {
        if (lapsed.length === 0 || this.closed) return;
        this.log.strike(lapsed);
        this.doubtPushes();
      });
  }

  /** The wait is no fault of Redis's, unless Redis has been too slow to leave time for it. */
  async waitForHolders(budget: RedisBudget): Promise<void> {
    const { clock } = this;
    const beganAt = clock.monotonic();
    const waits = [this.latest.then(() => true)];
    const { msForLeases } = budget;
    if (msForLeases < LEASE_MS) waits.push(clock.sleep(msForLeases).then(() => false));
    if (!(await Promise.race(waits)))
      this.link.fail(new Error('Timed out, with a lease still to wait for'));
    budget.leaseMs = Math.min(LEASE_MS, budget.leaseMs + clock.monotonic() - beganAt);
  }

  /** Gives up the lease, so that no writer waits for it. */
  end(): void {
    const holder = this.own.end();
    if (!holder) return;
    this.abandoned = holder;
    this.log.release(holder);
  }

  /** Call it when Redis has been away: the list may be an older one, and the subscription dead. */
  beginAgain(): void {
    if (this.abandoned) this.log.release(this.abandoned);
    this.acknowledgements.doubtList();
    this.pushes.close();
  }

  /** Subscribes to the log, unless pushes are getting through. It never rejects. */
  async listen(): Promise<void> {
    if (!this.possible && !this.closed) await this.pushes.open(this.log.channel);
  }

  doubtPushes(): void {
    this.pushes.doubt();
  }

  close(): void {
    this.closed = true;
    this.end();
    this.pushes.close();
  }

  /** A replica acknowledges only an unbroken run of records, or that it holds no lease at all. */
  private async receive(push: Push): Promise<void> {
    const { reader } = this;
    if (reader.trusted) {
      const records = this.log.follow(push);
      if (records) reader.take(records);
      // A read that fails opens the breaker, which ends the lease.
      else await reader.readLog();
    }
    const holders = push.holders.filter(this.own.isOwn);
    if (holders.length > 0 && push.writer !== this.pushes.replica) {
      this.pushes.acknowledge(push, holders);
    }
  }
}
