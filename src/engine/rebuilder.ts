import { isBulkheadRejectedError } from 'cockatiel';
import type { Clock } from '../common/clock.js';
import type { EngineEvents } from '../common/events.js';
import { nonce } from '../common/nonce.js';
import type { Invalidations } from '../freshness/invalidations.js';
import type { Relay } from '../freshness/relay.js';
import { RedisBudget } from '../redis/budget.js';
import { LOCK_MS, type Fill, type RedisStore, type StoredEntry } from '../redis/store.js';
import type { Codec } from './codec.js';
import { expiryOf, retentionOf, staleLimitOf, type Entry } from './entry.js';
import { loadTogether } from './load-together.js';
import type { Batch, Miss } from './miss.js';
import type { Slots } from './slots.js';
import {
  Amended,
  asError,
  LoadAbandoned,
  OverloadedError,
  Unshareable,
  type Source,
} from './source.js';

export interface RedisTier {
  readonly relay: Relay;
  readonly store: RedisStore;
}

export interface RebuilderParts {
  readonly redis: RedisTier | undefined;
  readonly stampedeProtection: boolean;
  readonly slots: Slots;
  readonly codec: Codec;
  readonly clock: Clock;
  readonly events: EngineEvents;
  readonly invalidations: Invalidations;
  readonly freshness: { catchUp(): Promise<boolean> };
}

/** A value that was loaded, in the forms that memory and Redis hold it. */
interface Loaded {
  readonly entry: Entry;
  readonly stored: StoredEntry;
  readonly amended: boolean;
}

const LOCK_RETRY_MS = 25;
/** How long a query, or the wait for another replica's, may last. */
const DEADLINE_MS = 30_000;
/** What an entry takes in memory beside its key and its value. */
const ENTRY_OVERHEAD_BYTES = 450;
const BYTES_PER_TAG = 48;

/** Gets what memory lacks: from Redis, else from the source, on the replica that wins the lock. */
export class Rebuilder {
  constructor(private readonly parts: RebuilderParts) {}

  hasSpareCapacity(source: { name: string }): boolean {
    return this.parts.slots.hasSpareCapacity(source.name);
  }

  /** Finishes every miss, and never rejects. */
  async fetch<Key>(source: Source<Key>, { misses, budget }: Batch<Key>): Promise<void> {
    const { redis, clock, events, stampedeProtection } = this.parts;
    const startedAt = clock.now();
    let waiting = misses;
    let waited = false;
    while (waiting.length > 0 && redis?.relay.trusted) {
      const owner = nonce();
      try {
        waiting = await this.lookUp(redis, source, waiting, budget, waited);
        if (waiting.length === 0) break;
        if (!stampedeProtection) return await this.load(source, waiting, { redis });

        const results = await redis.store.lock(stampsOf(waiting), owner, budget);
        const won = waiting.filter((_, index) => results[index] === 'won');
        if (won.length > 0) void this.load(source, won, { redis, owner });
        waiting = waiting.filter((_, index) => results[index] !== 'won');
        if (!results.includes('held')) continue;
      } catch {
        // A lock command that timed out may yet run. This release follows it on the same connection.
        const releases = stampsOf(waiting).map((stamped) => ({ stamped, ttl: 0 }));
        redis.store.fill(releases, owner).catch(() => {});
        break;
      }
      if (clock.now() - startedAt > DEADLINE_MS) return this.fail(waiting, this.shed(source));
      await clock.sleep(LOCK_RETRY_MS);
      // Past the first retry, the wait is for the holder's query and not for Redis.
      if (waited) budget = new RedisBudget();
      waited = true;
    }
    if (waited) events.emit('waited', source.name, clock.now() - startedAt);
    if (waiting.length > 0) await this.load(source, waiting);
  }

  /** Finishes the misses that Redis can answer, and gives the rest. */
  private async lookUp<Key>(
    { relay, store }: RedisTier,
    source: Source<Key>,
    misses: Miss<Key>[],
    budget: RedisBudget,
    waited: boolean,
  ): Promise<Miss<Key>[]> {
    const { clock, invalidations, stampedeProtection } = this.parts;
    const stamps = await store.lookUp(misses, relay.epoch, retentionFor(source, misses), budget);
    const now = clock.now();
    return misses.filter((miss, index) => {
      const previous = miss.stamped;
      miss.stamped = stamps[index];
      const entry = this.storedEntryOf(miss);
      if (!entry || entry.loadedAt <= (miss.newerThan ?? -1)) return true;
      if (invalidations.isSuspended(entry.tags)) return true;
      const { policy } = miss;
      const window = stampedeProtection && !miss.background ? policy.staleWhileRevalidate : 0;
      // What was loaded while this miss waited is as new as its own query would have been.
      const awaited = previous && entry.loadedAt > previous.seenAt;
      const limit = awaited
        ? expiryOf(entry, policy) + entry.loadMs + LOCK_RETRY_MS
        : staleLimitOf(entry, policy, window);
      if (now >= Math.min(limit, entry.cap)) return true;
      miss.finish({ entry, tier: waited ? 'flight' : 'redis', amended: entry.tags !== miss.tags });
      return false;
    });
  }

  /** Queries the source, and stores the values in Redis if it is given. Never rejects. */
  async load<Key>(
    source: Source<Key>,
    misses: Miss<Key>[],
    into?: { redis: RedisTier; owner?: string },
  ): Promise<void> {
    const { clock, slots, events } = this.parts;
    const startedAt = clock.now();
    let watchdog: NodeJS.Timeout | undefined;
    // A query that never answers must not keep its keys and its slot for ever.
    const overdue = new Promise<Error>((expire) => {
      watchdog = setInterval(() => {
        if (clock.now() - startedAt > DEADLINE_MS) {
          expire(new LoadAbandoned(`"${source.name}" gave no answer in ${DEADLINE_MS / 1000} s.`));
        } else if (into?.owner) {
          into.redis.store.renew(stampsOf(misses), into.owner).catch(() => {});
        }
      }, LOCK_MS / 3);
    });
    const background = misses.every((miss) => miss.background);
    let loaded: (Loaded | undefined)[] = [];
    try {
      await slots.run(source.name, async () => {
        const loadedAt = Math.floor(clock.now());
        const values = await Promise.race([overdue, loadTogether(misses)]);
        if (values instanceof Error) throw values;
        events.emit('loaded', source.name, misses.length, clock.now() - loadedAt, background);
        loaded = misses.map((miss, index) => this.finish(miss, values[index], loadedAt));
      });
    } catch (error) {
      this.fail(misses, isBulkheadRejectedError(error) ? this.shed(source) : asError(error));
    }
    clearInterval(watchdog);
    if (into) await this.fill(into.redis, into.owner, retentionFor(source, misses), misses, loaded);
  }

  private finish(miss: Miss, given: unknown, queriedAt: number): Loaded | undefined {
    const { clock, codec, events } = this.parts;
    if (given instanceof Error) this.fail([miss], given);
    if (given instanceof Unshareable) miss.finish({ unshareable: given.value });
    if (given instanceof Error || given instanceof Unshareable) return undefined;
    const { value, amendment } = given instanceof Amended ? given : { value: given };
    const loadedAt = Math.floor(Math.min(queriedAt, amendment?.startedAt ?? Infinity));
    // An invalid date is NaN, which no time would ever pass.
    const cap = (miss.source.capOf?.(value) ?? Infinity) || 0;
    const gainedTags = amendment?.tags.filter((tag) => !miss.tags.includes(tag)) ?? [];
    // Jitter lengthens the life of a tagged entry, but gained tags may not cover all its changes.
    const hasJitter = miss.tags.length > 0 || gainedTags.length === 0;
    let loaded: Loaded;
    try {
      const stored = {
        loadedAt,
        loadMs: clock.now() - loadedAt,
        chance: hasJitter ? Math.floor(clock.random() * 1000) / 1000 : 0,
        cap: Math.min(cap, amendment?.cap ?? Infinity),
        gainedTags,
        encoded: codec.encode(value),
      };
      // The request that loaded it gets the decoded value too, so a hit equals a miss.
      const entry = this.entryOf(miss, stored, amendment?.sequence);
      loaded = { entry, stored, amended: amendment !== undefined };
    } catch (error) {
      events.emit('unencodable', miss.source.name, error);
      miss.finish({ unshareable: value });
      return undefined;
    }
    const { entry, amended } = loaded;
    miss.finish({ entry, tier: 'source', cause: causeOf(miss), amended });
    return loaded;
  }

  /**
   * Stores entries and releases their locks. A stamp makes a late or lost store harmless, because
   * its tokens were taken before the query. That is not so for an amended entry:
   *
   *   1. the request reads a row;
   *   2. a write to that row deletes its token;
   *   3. the entry takes a new token, and would pass for current.
   *
   * So once it has its tokens, this replica catches up on all writes, which reveals step 2.
   */
  private async fill(
    { relay, store }: RedisTier,
    owner: string | undefined,
    retention: number,
    misses: Miss[],
    loaded: (Loaded | undefined)[],
  ): Promise<void> {
    const { clock, invalidations, freshness } = this.parts;
    let tokens: Map<string, string> | undefined;
    if (relay.trusted && loaded.some((one) => one?.amended)) {
      const gained = loaded.flatMap((one) => one?.stored.gainedTags ?? []);
      tokens = await store
        .takeTokens(gained, retention, RedisBudget.patient())
        .catch(() => undefined);
      if (!(await freshness.catchUp())) tokens = undefined;
    }
    const now = clock.now();
    const fills = stampsOf(misses).map((stamped, index): Fill => {
      const one = loaded[index];
      if (!one || (one.amended && !(tokens && invalidations.isCurrent(one.entry)))) {
        return { stamped, ttl: 0 };
      }
      const end = Math.min(one.stored.loadedAt + retention, one.stored.cap);
      return { stamped, entry: one.stored, tokens, ttl: Math.ceil(end - now) };
    });
    const filled = store.fill(fills, owner);
    (relay.trusted ? relay.link.wait(RedisBudget.patient(), filled) : filled).catch(() => {});
  }

  evict(keys: readonly string[]): void {
    const { redis } = this.parts;
    if (redis?.relay.trusted) redis.store.deleteEntries(keys).catch(() => {});
  }

  private storedEntryOf(miss: Miss): Entry | undefined {
    try {
      return miss.stamped?.stored && this.entryOf(miss, miss.stamped.stored);
    } catch {
      // Text that this replica cannot decode is a miss, and the rebuild replaces it.
      return undefined;
    }
  }

  private entryOf(miss: Miss, stored: StoredEntry, sequence = Infinity): Entry {
    const { key, tags, source } = miss;
    const { loadedAt, loadMs, chance, cap, gainedTags, encoded } = stored;
    const value = this.parts.codec.decode(encoded);
    const textBytes = 2 * (key.length + encoded.length);
    return {
      key,
      argument: source.transientArguments ? undefined : miss.argument,
      tags: gainedTags.length > 0 ? [...tags, ...gainedTags] : tags,
      currentAt: Math.min(miss.currentAt, sequence),
      value,
      encoded: this.parts.codec.isPlain(value) ? undefined : encoded,
      copies: 0,
      copier: undefined,
      attribution: undefined,
      loadedAt,
      loadMs,
      chance,
      cap,
      bytes: ENTRY_OVERHEAD_BYTES + textBytes + gainedTags.length * BYTES_PER_TAG,
    };
  }

  private fail(misses: Miss[], error: Error): void {
    for (const miss of misses) miss.finish({ error, expired: this.storedEntryOf(miss) });
  }

  private shed(source: { name: string }): OverloadedError {
    this.parts.events.emit('shed', source.name);
    return new OverloadedError('The server has too many queries waiting. Try again shortly.');
  }
}

const stampsOf = (misses: Miss[]) => misses.flatMap((miss) => miss.stamped ?? []);

const retentionFor = (source: { retention: number }, misses: Miss[]) =>
  misses.reduce((longest, { policy }) => Math.max(longest, retentionOf(policy)), source.retention);

function causeOf({ stamped }: Miss) {
  if (stamped?.invalidated) return 'invalidated';
  return stamped?.stored ? 'expired' : undefined;
}
