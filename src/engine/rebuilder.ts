import { bulkhead, isBulkheadRejectedError, type BulkheadPolicy } from 'cockatiel';
import type { Clock } from '../common/clock.js';
import type { Codec } from './codec.js';
import { expiryOf, retentionOf, staleLimitOf, type Entry, type Timing } from './entry.js';
import type { EngineEvents } from '../common/events.js';
import { nonce } from '../common/nonce.js';
import { RedisBudget } from '../redis/budget.js';
import { LOCK_MS, type Stamped, type RedisStore, type StoredEntry } from '../redis/store.js';
import type { Relay } from '../freshness/relay.js';
import {
  asError,
  OverloadedError,
  type Failed,
  type Found,
  type Source,
  type Lookup,
} from './source.js';

export interface RebuildLimit {
  /** Load functions that may run at once. */
  concurrency: number;
  /** Batches that may wait for their turn; more are refused. */
  queue: number;
}

/** A want on its way through Redis, the lock and the source. */
export interface Job<Key = unknown> extends Lookup<Key> {
  /** The source of the request that asked. */
  readonly source: Source<Key>;
  readonly tags: readonly string[];
  readonly currentAt: number;
  readonly keptArgument: unknown;
  /** No reader is waiting, so an expired value is of no use. */
  readonly background: boolean;
  finish: (result: Found | Failed) => void;
  lookup?: Stamped;
}

/** Jobs that leave together. Whoever waits for one of them shares the budget. */
export interface Batch<Key = unknown> {
  readonly jobs: Job<Key>[];
  readonly budget: RedisBudget;
}

export interface RedisTier {
  readonly relay: Relay;
  readonly store: RedisStore;
}

const LOCK_RETRY_MS = 25;
/** How long a query, or the wait for another replica's, may last. */
const DEADLINE_MS = 30_000;
/** What an entry takes in memory beside its key and its value. */
const ENTRY_OVERHEAD_BYTES = 450;

/** Gets what memory lacks: from Redis, else from the one replica that wins the lock. */
export class Rebuilder {
  private readonly slots: BulkheadPolicy;

  constructor(
    private readonly redis: RedisTier | undefined,
    private readonly protect: boolean,
    private readonly limit: RebuildLimit,
    private readonly codec: Codec,
    private readonly clock: Clock,
    private readonly events: EngineEvents,
  ) {
    this.slots = bulkhead(limit.concurrency, limit.queue);
  }

  /** Background work leaves half the slots to requests. */
  get hasSpareCapacity(): boolean {
    return this.slots.executionSlots > this.limit.concurrency / 2;
  }

  /** Finishes every job, and never rejects. */
  async fetch<Key>(source: Source<Key>, { jobs, budget }: Batch<Key>): Promise<void> {
    const { redis } = this;
    const startedAt = this.clock.now();
    let waiting = jobs;
    let waited = false;
    while (waiting.length > 0 && redis?.relay.trusted) {
      const owner = nonce();
      try {
        waiting = await this.lookUp(redis, source, waiting, budget, waited);
        if (waiting.length === 0) break;
        if (!this.protect) return await this.load(source, waiting, { redis });

        const results = await redis.store.lock(lookupsOf(waiting), owner, budget);
        const won = waiting.filter((_, index) => results[index] === 'won');
        if (won.length > 0) void this.load(source, won, { redis, owner });
        waiting = waiting.filter((_, index) => results[index] !== 'won');
        if (!results.includes('held')) continue;
      } catch {
        // A lock command that timed out may yet run. This follows it on the same connection.
        const fills = lookupsOf(waiting).map((lookup) => ({ lookup, ttl: 0 }));
        redis.store.fill(fills, owner).catch(() => {});
        break;
      }
      if (this.clock.now() - startedAt > DEADLINE_MS) {
        return this.fail(waiting, this.shed(source));
      }
      await this.clock.sleep(LOCK_RETRY_MS);
      // Past the first retry, the wait is for the holder's query and not for Redis.
      if (waited) budget = new RedisBudget();
      waited = true;
    }
    if (waited) this.events.emit('waited', source.name, this.clock.now() - startedAt);
    if (waiting.length > 0) await this.load(source, waiting);
  }

  /** Queries the source, and stores the values in Redis if it is given. Never rejects. */
  async load<Key>(
    source: Source<Key>,
    jobs: Job<Key>[],
    into?: { redis: RedisTier; owner?: string },
  ): Promise<void> {
    const lookups = into ? lookupsOf(jobs) : [];
    const owner = into?.owner;
    const startedAt = this.clock.now();
    let watchdog: NodeJS.Timeout | undefined;
    // A query that never answers must not keep its keys and its slot for ever.
    const overdue = new Promise<Error>((expire) => {
      watchdog = setInterval(() => {
        if (this.clock.now() - startedAt > DEADLINE_MS) {
          expire(new Error(`"${source.name}" gave no answer in ${DEADLINE_MS / 1000} s.`));
        } else if (owner) into.redis.store.renew(lookups, owner).catch(() => {});
      }, LOCK_MS / 3);
    });
    const stored: (StoredEntry | undefined)[] = [];
    try {
      const { values, loadedAt, loadMs } = await this.query(source, jobs, overdue);
      jobs.forEach((job, index) => {
        const value = values[index];
        if (value instanceof Error) return this.fail([job], value);
        const chance = Math.floor(this.clock.random() * 1000) / 1000;
        // An invalid date is NaN, which no time would ever pass.
        const cap = (source.capOf?.(value) ?? Infinity) || 0;
        const timing = { loadedAt, loadMs, chance, cap };
        stored[index] = this.finishLoaded(source, job, value, timing);
      });
    } catch (error) {
      this.fail(jobs, isBulkheadRejectedError(error) ? this.shed(source) : asError(error));
    }
    clearInterval(watchdog);
    if (!into) return;

    const { relay, store } = into.redis;
    const now = this.clock.now();
    const retention = retentionFor(source, jobs);
    const fills = lookups.map((lookup, index) => {
      const entry = stored[index];
      const end = entry ? Math.min(entry.loadedAt + retention, entry.cap) : now;
      return { lookup, entry, ttl: Math.ceil(end - now) };
    });
    // The stamp makes a late or lost store harmless, so nobody waits for it.
    const filled = store.fill(fills, owner);
    (relay.trusted ? relay.link.wait(RedisBudget.patient(), filled) : filled).catch(() => {});
  }

  private query<Key>(source: Source<Key>, jobs: Job<Key>[], overdue: Promise<Error>) {
    return this.slots.execute(async () => {
      const loadedAt = Math.floor(this.clock.now());
      const values = await Promise.race([overdue, loadTogether(jobs)]);
      if (values instanceof Error) throw values;
      const loadMs = this.clock.now() - loadedAt;
      this.events.emit('loaded', source.name, jobs.length, loadMs);
      return { values, loadedAt, loadMs };
    });
  }

  private finishLoaded(
    source: { name: string },
    job: Job,
    value: unknown,
    timing: Timing,
  ): StoredEntry | undefined {
    const cause = causeOf(job.lookup);
    try {
      const stored = { ...timing, encoded: this.codec.encode(value) };
      // The loader's own request gets the decoded value too, so a hit equals a miss.
      job.finish({ entry: this.entryOf(job, stored), tier: 'source', cause });
      return stored;
    } catch (error) {
      this.events.emit('unencodable', source.name, error);
      const entry = { ...timing, key: job.key, tags: job.tags, currentAt: -1, value, bytes: 0 };
      job.finish({ entry, tier: 'source', cause, unshareable: true });
      return undefined;
    }
  }

  /** Finishes the jobs that Redis can answer, and gives the rest. */
  private async lookUp<Key>(
    { relay, store }: RedisTier,
    source: Source<Key>,
    jobs: Job<Key>[],
    budget: RedisBudget,
    waited: boolean,
  ): Promise<Job<Key>[]> {
    const lookups = await store.lookUp(jobs, relay.epoch, retentionFor(source, jobs), budget);
    const now = this.clock.now();
    return jobs.filter((job, index) => {
      const previous = job.lookup;
      job.lookup = lookups[index];
      const entry = this.storedEntryOf(job);
      if (!entry || entry.loadedAt <= (job.newerThan ?? -1)) return true;
      const { policy } = job;
      const window = this.protect && !job.background ? policy.staleWhileRevalidate : 0;
      // What was loaded while this job waited is as new as its own query would have been.
      const awaited = previous && entry.loadedAt > (previous.stored?.loadedAt ?? -1);
      const limit = awaited
        ? expiryOf(entry, policy) + entry.loadMs + LOCK_RETRY_MS
        : staleLimitOf(entry, policy, window);
      if (now >= Math.min(limit, entry.cap)) return true;
      job.finish({ entry, tier: waited ? 'flight' : 'redis' });
      return false;
    });
  }

  private storedEntryOf(job: Job): Entry | undefined {
    try {
      return job.lookup?.stored && this.entryOf(job, job.lookup.stored);
    } catch {
      // Text that this replica cannot decode is a miss, and the rebuild replaces it.
      return undefined;
    }
  }

  private entryOf({ key, tags, currentAt, keptArgument }: Job, stored: StoredEntry): Entry {
    const { loadedAt, loadMs, chance, cap, encoded } = stored;
    const value = this.codec.decode(encoded);
    const bytes = ENTRY_OVERHEAD_BYTES + 2 * (key.length + encoded.length);
    return {
      key,
      argument: keptArgument,
      tags,
      currentAt,
      value,
      settled: undefined,
      mark: undefined,
      loadedAt,
      loadMs,
      chance,
      cap,
      bytes,
    };
  }

  private fail(jobs: Job[], error: Error): void {
    for (const job of jobs) job.finish({ error, expired: this.storedEntryOf(job) });
  }

  private shed(source: { name: string }): OverloadedError {
    this.events.emit('shed', source.name);
    return new OverloadedError('The server has too many queries waiting. Try again shortly.');
  }
}

/** One request's bad key must not fail the requests merged with it, so they try again apart. */
async function loadTogether<Key>(jobs: Job<Key>[]): Promise<readonly unknown[]> {
  const sources = [...new Set(jobs.map((job) => job.source))];
  try {
    return (await sources[0]?.load(jobs.map((job) => job.argument))) ?? [];
  } catch (error) {
    if (sources.length === 1) throw error;
  }
  const values = new Map<Job<Key>, unknown>();
  const loadApart = async (source: Source<Key>) => {
    const own = jobs.filter((job) => job.source === source);
    const loaded = await loadTogether(own).catch((error: unknown) => own.map(() => asError(error)));
    own.forEach((job, index) => values.set(job, loaded[index]));
  };
  await Promise.all(sources.map(loadApart));
  return jobs.map((job) => values.get(job));
}

const lookupsOf = (jobs: Job[]) => jobs.flatMap((job) => job.lookup ?? []);

const retentionFor = (source: { retention: number }, jobs: Job[]) =>
  jobs.reduce((longest, job) => Math.max(longest, retentionOf(job.policy)), source.retention);

function causeOf(lookup: Stamped | undefined) {
  if (lookup?.invalidated) return 'invalidated';
  return lookup?.stored ? 'expired' : undefined;
}
