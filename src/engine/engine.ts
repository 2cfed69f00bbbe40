import { EventEmitter } from 'node:events';
import { systemClock, type Clock } from '../common/clock.js';
import { createCodec, type Codec, type ValueTypes } from './codec.js';
import { Freshness } from '../freshness/freshness.js';
import type { Entry } from './entry.js';
import type { EngineEvents, RedisState } from '../common/events.js';
import { Invalidations } from '../freshness/invalidations.js';
import type { FollowedTable } from '../postgres/follow-table.js';
import { Outbox, type Sql } from '../postgres/outbox.js';
import { Journal } from './journal.js';
import { Reader } from './reader.js';
import type { Admission } from '../freshness/admission.js';
import { ReadSet } from './read-set.js';
import { Rebuilder, type RedisTier } from './rebuilder.js';
import { Slots, type RebuildLimit } from './slots.js';
import { RedisBudget } from '../redis/budget.js';
import type { RedisClient } from '../redis/client.js';
import { RedisLink } from '../redis/link.js';
import { RedisStore } from '../redis/store.js';
import { parseRedisUrl } from '../redis/url.js';
import { Relay } from '../freshness/relay.js';
import { SegmentedLru } from '../common/segmented-lru.js';
import { Catalog } from '../postgres/catalog.js';

export interface EngineOptions {
  /** A Redis URL. Without one, each replica has only its memory. */
  redis?: string;
  /** Reaches the outbox. Give it a connection that slow queries cannot occupy. */
  sql?: Sql;
  tables?: readonly FollowedTable[];
  /** @internal Starts with no outbox too, and caches no table until there is one. */
  outboxOptional?: boolean;
  /** Begins every Redis key, and keeps apps that share a Redis apart. */
  prefix?: string;
  /** Off, there is no lock, shared flight, early refresh, stale serving or warming. */
  stampedeProtection?: boolean;
  /** Bytes for entries in memory. Finished responses may take a quarter as much again. */
  memoryBytes?: number;
  rebuilds?: Partial<RebuildLimit>;
  types?: ValueTypes;
  /** @internal Tests replace it. */
  clock?: Clock;
}

export interface EngineStatus {
  redis: RedisState;
  outbox: 'none' | 'current' | 'failing';
  /** Followed tables that are not being cached, each with the reason. Absent if there is none. */
  suspended?: Record<string, string>;
}

/** The cache itself. It connects to nothing until it is started. */
export class Engine {
  readonly events: EngineEvents = new EventEmitter();
  readonly invalidations = new Invalidations(this.events);
  readonly journal = new Journal();
  readonly prefix: string;
  readonly sql: Sql | undefined;
  readonly tables: readonly FollowedTable[];
  readonly stampedeProtection: boolean;
  readonly memoryBytes: number;
  readonly clock: Clock;
  readonly codec: Codec;
  readonly memory: SegmentedLru<Entry>;
  readonly redis: RedisTier | undefined;
  readonly freshness: Freshness;
  readonly slots: Slots;
  readonly reader: Reader;
  readonly catalog: Catalog | undefined;
  private readonly outbox: Outbox | undefined;

  constructor(options: EngineOptions) {
    const { events, invalidations } = this;
    const { prefix = 'frescor', tables = [], clock = systemClock, sql } = options;
    const { stampedeProtection = true, memoryBytes = 96 * 2 ** 20 } = options;
    if (!/^[\w.:-]+$/.test(prefix)) {
      throw new TypeError(`Expected a prefix of letters, digits and _.:- but got "${prefix}".`);
    }
    if (tables.length > 0 && !sql) {
      throw new TypeError('Expected `sql` beside `tables`: without it their changes go unseen.');
    }
    this.prefix = prefix;
    this.sql = sql;
    this.tables = tables;
    this.stampedeProtection = stampedeProtection;
    this.memoryBytes = memoryBytes;
    this.clock = clock;
    this.codec = createCodec(options.types);
    this.memory = new SegmentedLru(memoryBytes, () => events.emit('evicted', 'entries'));
    events.on('cleared', () => this.memory.clear());
    const outboxOptional = !!options.outboxOptional && tables.length === 0;
    const invalidate = async (tags: readonly string[]) => {
      await this.outbox?.write(tags);
      return this.freshness.catchUp();
    };
    this.catalog =
      sql && new Catalog({ sql, tables, outboxOptional, clock, events, invalidations, invalidate });
    this.outbox = sql && new Outbox(sql, `redis:${prefix}`, this.catalog);

    if (options.redis) {
      const link = new RedisLink(parseRedisUrl(options.redis));
      const store = new RedisStore(link);
      const relay = new Relay(link, store, prefix, this.outbox, invalidations, events, clock);
      this.redis = { relay, store };
    }
    this.freshness = new Freshness(this.redis?.relay, this.outbox, invalidations, clock, events);
    this.slots = new Slots({ concurrency: 32, queue: 1024, ...options.rebuilds });
    this.reader = new Reader(
      this.memory,
      invalidations,
      new Rebuilder(this),
      (tags) => this.withTableTags(tags),
      stampedeProtection,
      clock,
    );
  }

  /** Replicas share entries only if they start with the same `version`. */
  async start(version: string): Promise<void> {
    if (this.redis) this.redis.store.version = version;
    await this.catalog?.start();
    await this.freshness.start();
  }

  stop(): Promise<void> {
    return this.freshness.stop();
  }

  /** Opens a request's reading, once `freshness.barrier()` has let it through. */
  begin(admission: Admission): ReadSet {
    return new ReadSet(this.invalidations.sequence, this.clock.now(), admission);
  }

  /** Adds the tag of each table that can emit one of these tags. */
  withTableTags(tags: readonly string[]): readonly string[] {
    const tables = this.tables.filter(({ mayEmit }) => tags.some(mayEmit));
    // Each entry keeps its list, and a spread would leave room in it for sixteen more tags.
    return tags.concat(tables.map(({ ownTag }) => ownTag));
  }

  /** Begins every Redis key. It changes with the database, so it must be read at each use. */
  get namespace(): string {
    return this.redis?.relay.link.namespace ?? this.prefix;
  }

  /** Runs a command if Redis is trusted. A failure opens the breaker, and gives undefined. */
  async tryRedis<T>(
    send: (client: RedisClient) => Promise<T>,
    budget = new RedisBudget(),
  ): Promise<T | undefined> {
    if (!this.redis?.relay.trusted) return undefined;
    const { link } = this.redis.relay;
    return link.wait(budget, send(link.client)).catch(() => undefined);
  }

  status(): EngineStatus {
    const outbox = this.freshness.outboxFailing ? 'failing' : 'current';
    const suspended = this.catalog?.suspended();
    return {
      redis: this.redis?.relay.state ?? 'none',
      outbox: this.outbox ? outbox : 'none',
      ...(suspended && { suspended }),
    };
  }
}
