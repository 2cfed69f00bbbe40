import { within, type Clock } from '../../common/clock.js';
import { Outbox, type Cursor, type Sql } from '../../postgres/outbox.js';
import { asError } from '../../engine/source.js';
import type { Logger } from '../../common/logger.js';
import { KEYS_PER_CALL, pauseMs, ROUND_MS, STEP_MS, type CdnKind } from '../timing.js';
import { Backlog } from './backlog.js';
import { Lease, LEASE_MS } from './lease.js';
import type { PurgeKeys } from './purge-keys.js';
import { PurgeRefused, type Target } from './targets.js';

const CLAIM_EVERY_MS = 1000;
const CALL_TIMEOUT_MS = 5000;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 5000;
const LONGEST_RETRY_AFTER_MS = 10 * 60_000;
const FAILURES_BEFORE_HANDOVER = 2;
const STOP_WAIT_MS = 1000;

export interface PurgerParts {
  readonly target: Target;
  readonly cdn: CdnKind;
  readonly keys: PurgeKeys;
  readonly sql: Sql;
  readonly prefix: string;
  /** True while the outbox is not installed, and nothing is cached that would need it. */
  readonly isDormant: () => boolean;
  /** How long the replicas need, just now, before all of them answer fresh. */
  readonly settleMs: () => number;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** One replica's time as the holder of the lease. */
interface Term {
  readonly epoch: string;
  readonly backlog: Backlog;
  /** The keys that are left of the round being sent, and the position that it completes. */
  round: { keys: string[]; through?: Cursor };
  delivered?: Cursor;
}

/**
 * Carries the outbox to one CDN. Its checkpoint passes a change only once that has been purged
 * twice, so whoever holds the lease next sends all that is still owed.
 */
export class Purger {
  /** Calls that have failed since the last one succeeded. */
  failures = 0;
  private readonly outbox: Outbox;
  private readonly lease: Lease;
  private readonly stopping = new AbortController();
  private loop: Promise<void> | undefined;
  private term: Term | undefined;
  private claimedAt = -Infinity;
  private nextClaimAt = -Infinity;
  private nextCallAt = 0;
  /** The epoch of the checkpoint, as this replica last saw it. */
  private epoch: string | undefined;
  private refused = false;
  private stalled = false;

  constructor(private readonly parts: PurgerParts) {
    const name = `${parts.prefix}:${parts.target.name}`;
    this.outbox = new Outbox(parts.sql, `cdn:${name}`);
    this.lease = new Lease(parts.sql, `cdn-lease:${name}`);
  }

  get name(): string {
    return this.parts.target.name;
  }

  /** The CDN refused the latest purge from any replica, or this one cannot learn what to purge. */
  get failing(): boolean {
    return this.refused || this.stalled;
  }

  /** The checkpoint exists before this replica gives the CDN anything to keep. */
  async start(): Promise<void> {
    if (this.parts.isDormant()) this.epoch = 'none';
    else this.epoch = (await this.follow()).epoch;
    this.loop = this.run();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    if (!this.loop && !this.term) return;
    const released = Promise.resolve(this.loop).then(() => this.lease.release());
    await within(STOP_WAIT_MS, released).catch(() => {});
  }

  /** Reads the outbox and makes one call at most, if this replica holds the lease. */
  async step(): Promise<void> {
    const { clock, settleMs, isDormant } = this.parts;
    if (isDormant()) return;
    if (clock.now() >= this.nextClaimAt) await this.claim();
    const { term } = this;
    if (!term) return;
    const page = await this.outbox.read(term.backlog.cursor);
    if (page.epoch !== term.epoch) return void (this.term = undefined);
    const now = clock.now();
    term.backlog.add(page, now, settleMs());
    term.backlog.advance(now);
    const leaseOutlastsCall = now + CALL_TIMEOUT_MS < this.claimedAt + LEASE_MS;
    if (now >= this.nextCallAt && leaseOutlastsCall) await this.send(term);
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      try {
        await this.step();
        this.stalled = false;
      } catch (error) {
        // Nothing is lost by a step that fails: the next one reads the same changes.
        if (!this.stalled && !signal.aborted) {
          this.parts.logger.warn(
            `Purges of ${this.name} wait for Postgres: ${asError(error).message}`,
          );
        }
        this.stalled = true;
      }
      await this.parts.clock.sleep(STEP_MS, signal);
    }
  }

  private follow() {
    return this.outbox.follow('cdn');
  }

  private async claim(): Promise<void> {
    const askedAt = this.parts.clock.now();
    const { held, failing } = await this.lease.claim();
    this.refused = failing;
    this.claimedAt = askedAt;
    this.nextClaimAt = askedAt + CLAIM_EVERY_MS;
    if (!held) {
      this.term = undefined;
    } else if (!this.term) {
      const { epoch, checkpoint } = await this.follow();
      const backlog = new Backlog(checkpoint);
      // The outbox was installed anew, so changes may have come before its checkpoint.
      if (epoch !== (this.epoch ?? epoch)) backlog.addEverything(askedAt);
      this.epoch = epoch;
      this.term = { epoch, backlog, round: { keys: [] } };
    } else if (this.term.delivered) {
      await this.outbox.checkpoint(this.term.epoch, this.term.delivered);
    }
  }

  /** The fault may be this replica's own network, so the others get a turn to claim first. */
  private async handOver(): Promise<void> {
    this.term = undefined;
    this.nextClaimAt = this.parts.clock.now() + 2 * CLAIM_EVERY_MS;
    await this.lease.release();
  }

  private async send(term: Term): Promise<void> {
    const { cdn, keys } = this.parts;
    const keysPerCall = KEYS_PER_CALL[cdn.provider];
    if (term.round.keys.length === 0) {
      const { tags, through } = term.backlog.take();
      const calls = Math.max(1, Math.floor(ROUND_MS / (pauseMs(cdn) + STEP_MS)));
      term.round = { keys: keys.within(calls * keysPerCall, tags), through };
    }
    const { round } = term;
    const batch = round.keys.slice(0, keysPerCall);
    if (batch.length > 0) {
      const outcome = await this.call(batch);
      if (this.stopping.signal.aborted) return;
      await this.shareFailing(outcome !== 'purged');
      if (outcome === 'purged') round.keys.splice(0, batch.length);
      if (outcome === 'unreachable' && this.failures >= FAILURES_BEFORE_HANDOVER)
        await this.handOver();
    }
    if (round.keys.length === 0) term.delivered = round.through;
  }

  private async shareFailing(failing: boolean): Promise<void> {
    if (failing !== this.refused) await this.lease.setFailing(failing);
    this.refused = failing;
  }

  private async call(keys: string[]): Promise<'purged' | 'refused' | 'unreachable'> {
    const { target, cdn, clock, logger } = this.parts;
    const pause = pauseMs(cdn, keys.length);
    const timeout = new AbortController();
    // Node 20 may collect an AbortSignal.timeout that only AbortSignal.any refers to.
    const timer = setTimeout(() => timeout.abort(new Error('No answer')), CALL_TIMEOUT_MS);
    try {
      await target.purge(keys, AbortSignal.any([this.stopping.signal, timeout.signal]));
      if (this.failures > 0) logger.info(`Purges reach ${target.name} again.`);
      this.failures = 0;
      this.nextCallAt = clock.now() + pause;
      return 'purged';
    } catch (error) {
      if (this.failures === 0 && !this.stopping.signal.aborted) {
        const { message } = asError(asError(error).cause ?? error);
        logger.warn(`Purges do not reach ${target.name}, and will be retried: ${message}`);
      }
      const backoff = Math.min(FIRST_RETRY_MS * 2 ** this.failures++, LONGEST_RETRY_MS);
      const answered = error instanceof PurgeRefused;
      const asked = answered ? error.retryAfterMs : 0;
      this.nextCallAt =
        clock.now() + Math.max(pause, backoff, Math.min(asked, LONGEST_RETRY_AFTER_MS));
      return answered ? 'refused' : 'unreachable';
    } finally {
      clearTimeout(timer);
    }
  }
}
