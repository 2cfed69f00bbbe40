import type { Clock } from '../common/clock.js';
import { expiryOf, refreshTimeOf, staleLimitOf, type Entry, type Policy } from './entry.js';
import type { Dependent, Invalidations } from '../freshness/invalidations.js';
import { Merger } from './merger.js';
import type { MissCause, Read, ReadSet } from './read-set.js';
import type { Batch, Rebuilder } from './rebuilder.js';
import { RedisBudget } from '../redis/budget.js';
import type { SegmentedLru } from '../common/segmented-lru.js';
import type { Failed, Found, Source, Lookup } from './source.js';

interface Flight extends Dependent {
  readonly result: Promise<Found | Failed>;
  readonly budget: RedisBudget;
}

/** Answers a request's reads from memory, and shares one flight among all who miss a key. */
export class Reader {
  private readonly flights = new Map<string, Flight>();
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
  peek(key: string, policy: Policy, reading: ReadSet): Entry | undefined {
    const entry = this.memory.get(key);
    if (!entry || reading.unsynced || !this.invalidations.isCurrent(entry)) return undefined;
    const refreshAt = this.dueAt(entry, policy);
    if (reading.startedAt >= refreshAt) return undefined;
    reading.reads.push({ entry, policy, tier: 'memory' });
    reading.limit(expiryOf(entry, policy), policy, entry.cap, refreshAt);
    return entry;
  }

  /** One value or Error for each want. */
  async read<Key>(
    source: Source<Key>,
    wants: readonly Lookup<Key>[],
    reading: ReadSet,
  ): Promise<unknown[]> {
    const now = this.clock.now();
    const batch = batchFor<Key>(reading);
    const answers = wants.map((want) => this.answer(source, want, reading, now, batch));
    this.launch(source, batch, reading.unsynced);
    const reads = await Promise.all(answers);

    const due: Lookup<Key>[] = [];
    const values = reads.map((read, index) => {
      if (read instanceof Error) return read;
      const { entry, policy, tier } = read;
      const [expiresAt, refreshAt] = [expiryOf(entry, policy), this.dueAt(entry, policy)];
      reading.reads.push(read);
      reading.limit(expiresAt, policy, entry.cap, refreshAt);
      if (tier === 'source') reading.queried = true;
      else if (tier !== 'flight' && now >= refreshAt) {
        reading.stale ||= now >= expiresAt;
        due.push({ ...(wants[index] as Lookup<Key>), newerThan: entry.loadedAt });
      }
      return entry.value;
    });
    if (due.length > 0 && !reading.unsynced) this.refresh(source, due);
    return values;
  }

  private async answer<Key>(
    source: Source<Key>,
    want: Lookup<Key>,
    reading: ReadSet,
    now: number,
    batch: Batch<Key>,
  ): Promise<Read | Error> {
    const { policy, newerThan = -1 } = want;
    const kept = this.memory.peek(want.key);
    const current = kept && this.invalidations.isCurrent(kept) ? kept : undefined;
    const window = this.protect ? policy.staleWhileRevalidate : 0;
    const suits = (entry: Entry) =>
      entry.loadedAt > newerThan && now < staleLimitOf(entry, policy, window);
    if (current && !reading.unsynced && suits(current)) {
      return { entry: current, policy, tier: 'memory' };
    }
    const cause: MissCause = current ? 'expired' : kept ? 'invalidated' : 'cold';

    let result: Found | Failed | undefined;
    let tried: Flight | undefined;
    let alone = reading.unsynced;
    while (!result) {
      const flight = alone ? undefined : this.joinable(want.key);
      if (flight && flight !== tried) {
        flight.budget.shareWith(reading.budget);
        // Its leader may have had a laxer policy, or have begun too long before this request.
        const shared = await (tried = flight).result;
        if ('error' in shared) result = shared;
        else if (shared.unshareable) alone = true;
        else if (suits(shared.entry)) {
          result = { ...shared, tier: shared.tier === 'source' ? 'flight' : shared.tier };
        }
      } else {
        const late = tried && batchFor<Key>(reading);
        const own = this.prepare(source, want, late ?? batch, false, alone);
        if (late) this.launch(source, late, alone);
        result = await own;
      }
    }
    if ('entry' in result) {
      return { entry: result.entry, policy, tier: result.tier, cause: result.cause ?? cause };
    }

    const fallback = [current, result.expired].find(
      (entry) =>
        entry &&
        this.protect &&
        policy.staleIfError > 0 &&
        this.invalidations.isCurrent(entry) &&
        this.clock.now() < staleLimitOf(entry, policy, policy.staleIfError),
    );
    if (!fallback) return result.error;
    reading.stale = true;
    reading.forbidKeeping();
    return { entry: fallback, policy, tier: 'flight', cause };
  }

  private refresh<Key>(source: Source<Key>, wants: Lookup<Key>[]): void {
    if (!this.rebuilder.hasSpareCapacity) return;
    const batch: Batch<Key> = { jobs: [], budget: RedisBudget.patient() };
    for (const want of wants) {
      if (!this.joinable(want.key)) void this.prepare(source, want, batch, true, false);
    }
    if (batch.jobs.length > 0) void this.rebuilder.fetch(source, batch);
  }

  /** A flight that began before one of its tags was invalidated may carry the old value. */
  private joinable(key: string): Flight | undefined {
    const flight = this.flights.get(key);
    return flight && this.invalidations.isCurrent(flight) ? flight : undefined;
  }

  private prepare<Key>(
    source: Source<Key>,
    want: Lookup<Key>,
    { jobs, budget }: Batch<Key>,
    background: boolean,
    alone: boolean,
  ): Promise<Found | Failed> {
    const { key, argument, policy, newerThan } = want;
    const tags = this.withTableTags(source.tagsOf(argument));
    const currentAt = this.invalidations.sequence;
    const result = new Promise<Found | Failed>((resolve) => {
      const finish = (outcome: Found | Failed) => {
        if (this.flights.get(key)?.result === result) this.flights.delete(key);
        if ('entry' in outcome && !alone) this.keep(outcome.entry);
        resolve(outcome);
      };
      const keptArgument = source.transientArguments ? undefined : argument;
      jobs.push({
        source,
        key,
        argument,
        keptArgument,
        policy,
        newerThan,
        tags,
        currentAt,
        background,
        finish,
      });
    });
    if (this.protect && !alone) this.flights.set(key, { tags, currentAt, result, budget });
    return result;
  }

  private launch<Key>(source: Source<Key>, batch: Batch<Key>, alone: boolean) {
    if (batch.jobs.length === 0) return;
    if (alone) void this.rebuilder.load(source, batch.jobs);
    // Merging would hide a stampede, which is what turning protection off is meant to show.
    else if (this.protect) this.merger.fetch(source, batch);
    else void this.rebuilder.fetch(source, batch);
  }

  private keep(entry: Entry): void {
    if (this.invalidations.isCurrent(entry)) this.memory.set(entry.key, entry);
  }

  private dueAt(entry: Entry, policy: Policy): number {
    return this.protect ? refreshTimeOf(entry, policy) : expiryOf(entry, policy);
  }
}

const batchFor = <Key>(reading: ReadSet): Batch<Key> => ({
  jobs: [],
  budget: new RedisBudget().shareWith(reading.budget),
});
