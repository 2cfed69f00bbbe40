import type { Counter, Gauge, Histogram } from 'prom-client';
import { lazy } from '../common/lazy.js';
import type { EngineEvents } from '../common/events.js';
import type { EngineStatus } from '../engine/engine.js';
import type { Counts } from './counts.js';
import type { Declarations } from './declarations.js';
import { Latencies, LATENCY_BOUNDS } from './latencies.js';
import type { MemoryUse } from './redis.js';
import type { FieldTraffic } from './traffic.js';

const prometheus = lazy<typeof import('prom-client')>('prom-client');

export type Store = Readonly<Record<'count' | 'bytes' | 'maxBytes', number>>;

interface Sources {
  readonly events: EngineEvents;
  readonly declarations: Pick<Declarations, 'tables' | 'keyedTables' | 'suspendedTables'>;
  readonly memory: Store;
  readonly responses: Store;
  readonly verdicts: Readonly<Counts>;
  readonly purgers: readonly { readonly name: string; readonly failing: boolean }[];
  readonly statements: (() => Record<'hits' | 'misses' | 'passed', number>) | undefined;
  fields(): FieldTraffic[];
  status(): EngineStatus;
  backlog(): number;
  redisMemory(): Promise<MemoryUse | undefined>;
}

const WAIT_BOUNDS = LATENCY_BOUNDS.filter((bound) => bound >= 0.001);

/** A value, then its labels in the order of their names. */
type Sample = readonly [value: number, ...labels: string[]];

/** Every label's values come from the schema or from a fixed list, never from a request. */
export class Metrics {
  private readonly registry = new (prometheus().Registry)();
  readonly contentType = this.registry.contentType;
  readonly latencies = new Latencies();
  private readonly evictions = { entries: 0, responses: 0 };
  /** The keys that each source was asked for, and the time that it took. */
  readonly loads = new Map<string, { keys: number; ms: number }>();
  /** The keys that were loaded in the background, while their readers got the old value. */
  refreshedKeys = 0;
  private redis: MemoryUse | undefined;

  constructor(private readonly sources: Sources) {
    this.registry.registerMetric(this.latencies as unknown as Histogram);
    const byField = (part: 'reads' | 'misses') => () =>
      sources
        .fields()
        .flatMap((field) =>
          Object.entries(field[part]).map(([name, count]): Sample => [
            count,
            field.policy.label,
            name,
          ]),
        );
    this.collected(
      'reads_total',
      'Reads of entries, by the tier that answered.',
      ['field', 'tier'],
      byField('reads'),
    );
    this.collected(
      'misses_total',
      'Reads that went to the source.',
      ['field', 'cause'],
      byField('misses'),
    );
    this.collected('audits_total', 'Hits compared with their source.', ['verdict'], () =>
      Object.entries(sources.verdicts).map(([verdict, count]) => [count, verdict]),
    );
    this.followLoads();
    this.followFreshness();
    this.followMemory();
    this.followTables();
    this.collected('cdn_purge_failing', '1 while purges do not reach a CDN.', ['target'], () =>
      sources.purgers.map(({ name, failing }) => [Number(failing), name]),
    );
    this.collected('statements_total', 'SELECTs made through the pool.', ['outcome'], () => {
      if (!sources.statements) return [];
      const { hits, misses, passed } = sources.statements();
      return [
        [hits, 'hit'],
        [misses, 'miss'],
        [passed, 'passed'],
      ];
    });
  }

  ownMemory(): Record<'entries' | 'responses', MemoryUse> {
    const { memory, responses: answers } = this.sources;
    const { entries, responses } = this.evictions;
    return {
      entries: { bytes: memory.bytes, limitBytes: memory.maxBytes, evictions: entries },
      responses: { bytes: answers.bytes, limitBytes: answers.maxBytes, evictions: responses },
    };
  }

  async text(): Promise<string> {
    this.redis = await this.sources.redisMemory();
    return this.registry.metrics();
  }

  private followLoads(): void {
    const { events } = this.sources;
    const loads = this.histogram('load_duration_seconds', 'Calls of a load function.', ['source']);
    const waits = this.histogram('lock_wait_seconds', "Waits for another replica's load.", []);
    const loadedKeys = this.counter('loaded_keys_total', 'Keys loaded, refreshes included.', [
      'source',
    ]);
    const shed = this.counter('shed_total', 'Loads refused because too many were waiting.', [
      'source',
    ]);
    events.on('loaded', (source, keys, ms, background) => {
      if (background) this.refreshedKeys += keys;
      loads.observe({ source }, ms / 1000);
      loadedKeys.inc({ source }, keys);
      const before = this.loads.get(source);
      this.loads.set(source, { keys: (before?.keys ?? 0) + keys, ms: (before?.ms ?? 0) + ms });
      // A rate misses the first event of a series that did not start at 0.
      if (!before) shed.inc({ source }, 0);
    });
    events.on('waited', (_source, ms) => waits.observe(ms / 1000));
    events.on('shed', (source) => shed.inc({ source }));
  }

  private followFreshness(): void {
    const { sources } = this;
    const lag = this.histogram(
      'invalidation_lag_seconds',
      'Age of the oldest write that a poll found.',
      [],
    );
    sources.events.on('polled', (_transactions, lagMs) => lag.observe(lagMs / 1000));
    const clears = this.counter('clears_total', 'Times that all of memory was dropped.', []);
    sources.events.on('cleared', () => clears.inc());
    this.collected('invalidation_backlog', 'Transactions not yet relayed to Redis.', [], () => [
      [sources.backlog()],
    ]);
    this.collected('outbox_failing', '1 while the outbox cannot be read.', [], () => [
      [Number(sources.status().outbox === 'failing')],
    ]);
    this.collected(
      'breaker_state',
      '1 for the state that the Redis breaker is in.',
      ['state'],
      () =>
        ['none', 'trusted', 'recovering', 'open'].map((state) => [
          Number(sources.status().redis === state),
          state,
        ]),
    );
  }

  private followTables(): void {
    const help = "1 while a table's changes could go unseen, so that it is not cached.";
    this.collected('table_suspended', help, ['table'], () => {
      const { declarations } = this.sources;
      const suspended = declarations.suspendedTables();
      const followed = [
        ...declarations.tables.map(({ table }) => table),
        ...declarations.keyedTables().map(({ label }) => label),
      ];
      const tables = [...new Set([...followed, ...suspended])];
      return tables.map((table) => [Number(suspended.includes(table)), table]);
    });
  }

  private followMemory(): void {
    this.sources.events.on('evicted', (store) => this.evictions[store]++);
    const byStore = (figure: keyof MemoryUse) => () =>
      Object.entries({ ...this.ownMemory(), redis: this.redis }).flatMap(([store, use]): Sample[] =>
        !use || (figure === 'limitBytes' && use.limitBytes === 0) ? [] : [[use[figure], store]],
      );
    this.collected('memory_bytes', 'Memory in use.', ['store'], byStore('bytes'));
    this.collected(
      'memory_limit_bytes',
      'Memory allowed, if limited.',
      ['store'],
      byStore('limitBytes'),
    );
    this.collected(
      'evictions_total',
      'Items dropped for lack of room.',
      ['store'],
      byStore('evictions'),
    );
    this.collected('memory_items', 'Items held in this process.', ['store'], () => [
      [this.sources.memory.count, 'entries'],
      [this.sources.responses.count, 'responses'],
    ]);
  }

  private histogram(name: string, help: string, labelNames: string[]) {
    const registers = [this.registry];
    return new (prometheus().Histogram)({
      name: `frescor_${name}`,
      help,
      labelNames,
      buckets: WAIT_BOUNDS,
      registers,
    });
  }

  private counter(name: string, help: string, labelNames: string[]) {
    return new (prometheus().Counter)({
      name: `frescor_${name}`,
      help,
      labelNames,
      registers: [this.registry],
    });
  }

  /** A metric that is read when it is scraped, and so costs a request nothing. */
  private collected(name: string, help: string, labelNames: string[], read: () => Sample[]): void {
    const collect = () => {
      metric.reset();
      for (const [value, ...labels] of read()) metric.labels(...labels).inc(value);
    };
    const options = { name: `frescor_${name}`, help, labelNames, registers: [], collect };
    const metric: Counter | Gauge = name.endsWith('_total')
      ? new (prometheus().Counter)(options)
      : new (prometheus().Gauge)(options);
    this.registry.registerMetric(metric);
  }
}
