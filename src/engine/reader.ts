import { AsyncResource } from 'node:async_hooks';
import { BriefMap } from '../common/brief-map.js';
import type { Clock } from '../common/clock.js';
import type { SegmentedLru } from '../common/segmented-lru.js';
import type { Dependent, Invalidations } from '../freshness/invalidations.js';
import { RedisBudget } from '../redis/budget.js';
import { expiryOf, refreshTimeOf, staleLimitOf, type Entry, type Policy } from './entry.js';
import { Merger } from './merger.js';
import type { Failed, Found, Miss, Result } from './miss.js';
import type { MissCause, Read, ReadSet } from './read-set.js';
import type { Rebuilder } from './rebuilder.js';
import { asError, LoadAbandoned, Unshareable, type Lookup, type Source } from './source.js';

/** A miss that is under way, which later readers of its key wait for. */
interface Flight extends Dependent {
  readonly result: Promise<Result>;
  readonly budget: RedisBudget;
}

/** A lookup of one request, until it has an answer. */
interface Pending<Key> {
  readonly lookup: Lookup<Key>;
  cause?: MissCause;
  /** It joins no flight and fills no tier. */
  alone: boolean;
  /** A flight that it joined has failed. */
  failedOnce: boolean;
  answer?: Read | Unshareable | Error;
}

/**
 * The read path. A lookup is answered from memory, or else waits for a flight that is under way,
 * or else leads a new flight, which the rebuilder takes through Redis, the lock and the source.
 */
export class Reader {
  private readonly flights = new BriefMap<Flight>();
  private readonly merger: Merger;

  constructor(
    private readonly memory: SegmentedLru<Entry>,
    private readonly invalidations: Invalidations,
    private readonly rebuilder: Rebuilder,
    private readonly withTableTags: (tags: readonly string[]) => readonly string[],
    private readonly protect: boolean,
    private readonly clock: Clock,
  ) {
    this.merger = new Merger(rebuilder, clock);
  }

  /** The fast path: an entry in memory that needs no further work. */
  peek(key: string, policy: Policy, readSet: ReadSet): Entry | undefined {
    const entry = this.memory.get(key);
    if (!entry || readSet.unsynced || !this.invalidations.isCurrent(entry)) return undefined;
    const refreshAt = this.dueAt(entry, policy);
    if (readSet.startedAt >= refreshAt) return undefined;
    readSet.reads.push({ entry, policy, tier: 'memory' });
    readSet.limit(expiryOf(entry, policy), policy, entry.cap, refreshAt);
    return entry;
  }

  /** One value or Error for each lookup. A value is the entry's own, unless `take` copies it. */
  async read<Key>(
    source: Source<Key>,
    lookups: readonly Lookup<Key>[],
    readSet: ReadSet,
    take = (entry: Entry) => entry.value,
  ): Promise<unknown[]> {
    const now = this.clock.now();
    const alone = readSet.unsynced;
    const all = lookups.map((lookup): Pending<Key> => ({ lookup, alone, failedOnce: false }));
    readSet.waiting++;
    // Another request's flight may bring something that this one cannot use. It then asks again.
    for (let open = all; open.length > 0; open = open.filter(({ answer }) => !answer)) {
      await this.ask(source, open, readSet, now);
    }
    readSet.stopWaiting();

    const due: Lookup<Key>[] = [];
    const values = all.map(({ lookup, answer }) => {
      if (!answer || answer instanceof Error) return answer;
      if (answer instanceof Unshareable) {
        readSet.bypassed = true;
        readSet.addTags(this.withTableTags(source.tagsOf(lookup.argument)));
        const cap = source.capOf?.(answer.value);
        readSet.limit(Math.min(now + lookup.policy.maxAge, cap ?? Infinity), lookup.policy, cap);
        return answer.value;
      }
      const { entry, policy, tier } = answer;
      const [expiresAt, refreshAt] = [expiryOf(entry, policy), this.dueAt(entry, policy)];
      readSet.reads.push(answer);
      readSet.limit(expiresAt, policy, entry.cap, refreshAt);
      if (tier === 'source') readSet.queried = true;
      else if (tier !== 'flight' && now >= refreshAt) {
        readSet.stale ||= now >= expiresAt;
        due.push({ ...lookup, newerThan: entry.loadedAt });
      }
      return take(entry);
    });
    if (due.length > 0 && !alone) this.refresh(source, due);
    return values;
  }

  /** Removes entries that proved to be unusable, from this replica and from Redis. */
  evict(entries: readonly Entry[]): void {
    for (const entry of entries) entry.currentAt = -1;
    this.rebuilder.evict(entries.map(({ key }) => key));
  }

  private ask<Key>(source: Source<Key>, open: Pending<Key>[], readSet: ReadSet, now: number) {
    const misses: Miss<Key>[] = [];
    const direct: Miss<Key>[] = [];
    const budget = new RedisBudget().shareWith(readSet.budget);
    const asyncContext = new AsyncResource('frescor.load');

    const waits = open.map((pending) => {
      const { lookup } = pending;
      const kept = this.memory.peek(lookup.key);
      const current = kept && this.invalidations.isCurrent(kept) ? kept : undefined;
      if (current && !readSet.unsynced && this.suits(current, lookup, now)) {
        return void (pending.answer = { entry: current, policy: lookup.policy, tier: 'memory' });
      }
      pending.cause ??= current ? 'expired' : kept ? 'invalidated' : 'cold';

      const flight = pending.alone ? undefined : this.joinable(lookup.key);
      if (flight) {
        flight.budget.shareWith(readSet.budget);
        return flight.result.then((result) => this.join(pending, result, current, readSet, now));
      }

      let tags: readonly string[];
      try {
        tags = this.withTableTags(source.tagsOf(lookup.argument));
      } catch (error) {
        return void (pending.answer = asError(error));
      }
      pending.alone ||= this.invalidations.isSuspended(tags);
      const shared = pending.alone ? undefined : budget;
      const { miss, result } = this.lead(source, asyncContext, lookup, tags, shared, false);
      (pending.alone || lookup.memoryOnly ? direct : misses).push(miss);
      return result.then((own) => {
        if ('unshareable' in own) pending.answer = new Unshareable(own.unshareable);
        else if ('entry' in own) pending.answer = readOf(pending, own, own.tier);
        else pending.answer = this.staleIfError(pending, current, own, readSet) ?? own.error;
      });
    });

    if (direct.length > 0) void this.rebuilder.load(source, direct);
    if (misses.length > 0) {
      // Merging would hide a stampede, which is what turning protection off is meant to show.
      if (this.protect) this.merger.fetch(source, { misses, budget });
      else void this.rebuilder.fetch(source, { misses, budget });
    }
    return Promise.all(waits.filter((wait) => wait !== undefined));
  }

  /** Takes the result of another request's flight, if it holds for this one too. */
  private join<Key>(
    pending: Pending<Key>,
    result: Result,
    current: Entry | undefined,
    readSet: ReadSet,
    now: number,
  ): void {
    if ('unshareable' in result) {
      pending.alone = true;
    } else if ('error' in result) {
      // The error may be the leader's own, such as a bad key in its batch. Those who waited share
      // one more flight, and after that each finds out for itself.
      const abandoned = result.error instanceof LoadAbandoned ? result.error : undefined;
      pending.answer = this.staleIfError(pending, current, result, readSet) ?? abandoned;
      pending.alone = pending.failedOnce;
      pending.failedOnce = true;
    } else if (this.suits(result.entry, pending.lookup, now)) {
      // An amended entry may predate a write that this request arrived after.
      const { entry, amended, tier } = result;
      if (!amended || this.invalidations.isCurrent(entry) || entry.currentAt >= readSet.sequence) {
        pending.answer = readOf(pending, result, tier === 'source' ? 'flight' : tier);
      }
    }
  }

  /** Makes a miss. With a budget, others may join it, and its entry is kept. */
  private lead<Key>(
    source: Source<Key>,
    asyncContext: AsyncResource,
    { key, argument, policy, newerThan }: Lookup<Key>,
    tags: readonly string[],
    budget: RedisBudget | undefined,
    background: boolean,
  ) {
    const currentAt = this.invalidations.sequence;
    let resolve!: (result: Result) => void;
    const result = new Promise<Result>((settle) => (resolve = settle));
    const finish = (outcome: Result) => {
      if (this.flights.get(key)?.result === result) this.flights.delete(key);
      if (budget && 'entry' in outcome && this.invalidations.isCurrent(outcome.entry)) {
        this.memory.set(key, outcome.entry);
      }
      resolve(outcome);
    };
    if (budget && this.protect) this.flights.set(key, { tags, currentAt, result, budget });
    const miss: Miss<Key> = {
      key,
      argument,
      policy,
      newerThan,
      source,
      asyncContext,
      tags,
      currentAt,
      background,
      finish,
      stamped: undefined,
    };
    return { miss, result };
  }

  /** Loads entries again before they expire, as the request that read them. */
  private refresh<Key>(source: Source<Key>, lookups: Lookup<Key>[]): void {
    if (!this.rebuilder.hasSpareCapacity(source)) return;
    const budget = RedisBudget.patient();
    const asyncContext = new AsyncResource('frescor.refresh');
    const misses = lookups.flatMap((lookup) => {
      if (this.joinable(lookup.key)) return [];
      const tags = this.withTableTags(source.tagsOf(lookup.argument));
      return this.lead(source, asyncContext, lookup, tags, budget, true).miss;
    });
    if (misses.length > 0) void this.rebuilder.fetch(source, { misses, budget });
  }

  /** A flight that began before one of its tags was invalidated may carry the old value. */
  private joinable(key: string): Flight | undefined {
    const flight = this.flights.get(key);
    return flight && this.invalidations.isCurrent(flight) ? flight : undefined;
  }

  private suits(entry: Entry, { policy, newerThan = -1 }: Lookup, now: number): boolean {
    const window = this.protect ? policy.staleWhileRevalidate : 0;
    return entry.loadedAt > newerThan && now < staleLimitOf(entry, policy, window);
  }

  private staleIfError<Key>(
    { lookup: { policy }, cause }: Pending<Key>,
    current: Entry | undefined,
    { expired }: Failed,
    readSet: ReadSet,
  ): Read | undefined {
    if (!this.protect || policy.staleIfError === 0) return undefined;
    const entry = [current, expired].find(
      (one) =>
        one &&
        this.invalidations.isCurrent(one) &&
        this.clock.now() < staleLimitOf(one, policy, policy.staleIfError),
    );
    if (!entry) return undefined;
    readSet.stale = true;
    readSet.forbidKeeping();
    return { entry, policy, tier: 'flight', cause };
  }

  private dueAt(entry: Entry, policy: Policy): number {
    return this.protect ? refreshTimeOf(entry, policy) : expiryOf(entry, policy);
  }
}

function readOf<Key>({ lookup, cause }: Pending<Key>, found: Found, tier: Read['tier']): Read {
  return { entry: found.entry, policy: lookup.policy, tier, cause: found.cause ?? cause };
}
