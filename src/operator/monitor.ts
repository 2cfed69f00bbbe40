import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from '../common/logger.js';
import type { Engine, EngineStatus } from '../engine/engine.js';
import type { ReadSet } from '../engine/read-set.js';
import { asError } from '../engine/source.js';
import type { Operation } from '../graphql/operation.js';
import type { OperationListener } from '../graphql/operations.js';
import type { StatementTrace } from '../pool/router.js';
import type { ShapeReport } from '../pool/shapes.js';
import { Access, type Header } from './access.js';
import { Audit } from './audit.js';
import { addUp, sum } from './counts.js';
import type { Declarations } from './declarations.js';
import { History, STEP_MS } from './history.js';
import { Metrics, type Store } from './metrics.js';
import { purge, type PurgeResult } from './purge.js';
import { RecentInvalidations } from './recent-invalidations.js';
import { Redactor } from './redactor.js';
import { OperatorRedis, type RedisConnection } from './redis.js';
import { Replicas, type Snapshot } from './replicas.js';
import { combine, type Report } from './report.js';
import { createListener, type OperatorListener } from './routes.js';
import { busiestShapes, StatementTotals } from './statements.js';
import { traceOf } from './trace.js';
import { Traffic, type ResponseReads } from './traffic.js';
import { forecastOf } from './tuning/forecast.js';

export interface OperatorOptions {
  /** What operators send as a bearer token. Without it or `local`, nothing is recorded or served. */
  token?: string;
  /** With no token, admits this machine's own users. Only for a server that listens on loopback. */
  local?: boolean;
  /** How many hits a minute each replica compares with their source: 30, or 0 for none. */
  auditsPerMinute?: number;
}

/** All that the monitor knows of the cache. */
export interface MonitorParts extends Pick<
  Engine,
  'clock' | 'events' | 'memory' | 'codec' | 'stampedeProtection'
> {
  readonly invalidations: Pick<Engine['invalidations'], 'sequence' | 'isCurrent' | 'drop'>;
  readonly freshness: Pick<
    Engine['freshness'],
    'settle' | 'invalidate' | 'invalidateDurably' | 'unsynced'
  >;
  readonly declarations: Declarations;
  readonly responses: Store;
  /** Present with a pool. */
  readonly statements?: {
    shapes(): ShapeReport[];
    traceOf(readSet: ReadSet): readonly StatementTrace[];
  };
  readonly purgers: readonly { readonly name: string; readonly failing: boolean }[];
  readonly logger: Logger;
  readonly status: () => EngineStatus;
  /** Transactions that are not yet relayed to Redis. */
  readonly backlog: () => number;
  readonly redis: () => RedisConnection | undefined;
}

const SWEEP_MS = 60_000;

/** Listens to one replica's traffic, and serves the operator's pages from what it has heard. */
export class Monitor implements OperationListener {
  readonly listener: OperatorListener;
  readonly traffic: Traffic;
  readonly audit: Audit;
  private readonly access: Access;
  private readonly redactor: Redactor;
  private readonly redis: OperatorRedis;
  private readonly replicas: Replicas;
  private readonly metrics: Metrics;
  private readonly history = new History();
  private readonly recent = new RecentInvalidations();
  private readonly statementTotals = new StatementTotals();
  private readonly name = `${hostname()}/${randomUUID().slice(0, 8)}`;
  private readonly auditsPerMinute: number;
  private readonly startedAt: number;
  private intervals: NodeJS.Timeout[] = [];
  private nextStep: NodeJS.Timeout | undefined;

  constructor(
    private readonly parts: MonitorParts,
    { token, auditsPerMinute = 30 }: OperatorOptions,
  ) {
    const { clock, events, declarations, logger } = parts;
    if (!(auditsPerMinute >= 0 && auditsPerMinute <= 6000)) {
      throw new TypeError(`Expected auditsPerMinute from 0 to 6000, but got ${auditsPerMinute}.`);
    }
    this.auditsPerMinute = auditsPerMinute;
    this.access = new Access(token || undefined);
    this.startedAt = clock.now();
    this.redactor = new Redactor(declarations);
    this.redis = new OperatorRedis(parts.redis);
    this.replicas = new Replicas(this.redis);
    this.traffic = new Traffic(declarations, parts, this.redactor, this.replicas);
    this.audit = new Audit(parts, (source, tags) => this.reportViolation(source, tags));
    this.metrics = new Metrics({
      ...parts,
      fields: () => this.traffic.fields(),
      verdicts: this.audit.verdicts,
      statements: parts.statements && (() => this.statementTotals.update(this.shapes())),
      redisMemory: () => this.redis.memoryUse(),
    });
    events.on('invalidated', (tags) => this.recent.add('invalidated', '', tags));
    events.on('cleared', (reason) => this.recent.add('cleared', reason));
    const pages = {
      metrics: this.metrics,
      report: () => this.report(),
      purge: (body: unknown) => this.purge(body),
    };
    this.listener = createListener(pages, this.access, logger);
  }

  start(): void {
    this.intervals = [setInterval(() => this.sweep(), SWEEP_MS).unref()];
    if (this.auditsPerMinute > 0) {
      this.intervals.push(
        setInterval(() => this.audit.schedule(), 60_000 / this.auditsPerMinute).unref(),
      );
    }
    this.scheduleStep();
  }

  async stop(): Promise<void> {
    this.intervals.forEach(clearInterval);
    clearTimeout(this.nextStep);
    this.audit.stop();
    await this.replicas.leave(this.name);
  }

  wantsTrace(header: Header): boolean {
    return this.access.admitsTrace(header);
  }

  trace(operation: Operation): Record<string, unknown> {
    const { clock, statements } = this.parts;
    const sql = statements && { ran: statements.traceOf(operation.readSet), shapes: this.shapes() };
    return { cache: traceOf(operation, sql, this.redactor, clock.now()) };
  }

  executed(operation: Operation): void {
    this.metrics.latencies.answered(operation.outcome, operation.arrivedAt);
    this.audit.executed(operation);
    this.traffic.executed(operation);
  }

  usageOf(operation: Operation): ResponseReads {
    return this.traffic.readsOf(operation);
  }

  /** Called for each hit on a kept response, so it must cost next to nothing. */
  hit(reads: ResponseReads | undefined, arrivedAt: number): void {
    this.metrics.latencies.answered('HIT', arrivedAt);
    // The response was kept before the monitor began.
    if (!reads) return;
    this.traffic.hit(reads, this.parts.clock.now());
    if (this.audit.due) this.audit.hit(reads);
  }

  /** Adds the traffic since the last step to the history, and tells the other replicas. */
  async endStep(at: number): Promise<void> {
    const fields = this.traffic.fields();
    const shapes = this.shapes();
    const reads = this.history.record(at, {
      ...this.metrics.latencies.cumulative(),
      reads: sum(fields.flatMap((field) => Object.values(field.reads))),
      misses: sum(fields.map((field) => field.reads.source)),
      refreshes: this.metrics.refreshedKeys,
      uncached: this.statementTotals.update(shapes).passed,
    });
    const { replicas } = this;
    await Promise.all([replicas.compareReads(reads), replicas.publish(this.snapshot(shapes))]);
  }

  /** Undefined until the cache has started. */
  private async report(): Promise<Report | undefined> {
    const plan = this.parts.declarations.plan();
    if (!plan) return undefined;
    const own = this.snapshot(this.shapes());
    const [others, redisMemory] = await Promise.all([
      this.replicas.others(this.name),
      this.redis.memoryUse(),
    ]);
    return { ...combine(plan, own, others), redisMemory, recent: this.recent.list(this.redactor) };
  }

  private purge(body: unknown): Promise<PurgeResult> {
    const { memory, invalidations, freshness } = this.parts;
    const { redactor } = this;
    const current = [...memory.values()].filter((entry) => invalidations.isCurrent(entry));
    return purge(body, {
      tagsInMemory: new Set(current.flatMap(({ tags }) => tags)),
      tagsInRedis: (tags) => this.redis.withTokens(tags),
      isPublic: (tag) => redactor.isPublic(tag),
      fingerprinted: async (among) => {
        const others = (await this.replicas.others(this.name)) ?? [];
        const tags = [...among, ...this.recent.tags()];
        const salts = [redactor, ...others].map(({ salt }) => salt);
        return new Map(salts.flatMap((salt) => tags.map((tag) => [redactor.tag(tag, salt), tag])));
      },
      invalidate: (tags) => freshness.invalidateDurably(tags),
    });
  }

  private reportViolation(source: string, tags: readonly string[]): void {
    this.recent.add('violation', source, tags);
    const shown = JSON.stringify(tags.map((tag) => this.redactor.tag(tag)));
    this.parts.logger.warn(
      `The audit evicted a wrong entry of "${source}": its source changed, and nothing invalidated ${shown}.`,
    );
  }

  /** Steps end on the wall clock's multiples, so that those of all replicas line up. */
  private scheduleStep(): void {
    const at = (Math.round(Date.now() / STEP_MS) + 1) * STEP_MS;
    this.nextStep = setTimeout(() => {
      this.scheduleStep();
      this.endStep(at).catch((error: unknown) =>
        this.parts.logger.warn(`Statistics were lost: ${asError(error).message}`),
      );
    }, at - Date.now()).unref();
  }

  private sweep(): void {
    const now = this.parts.clock.now();
    for (const sample of this.traffic.samples.values()) sample.forgetIdle(now);
    // Reading the others' snapshots is what removes those of replicas that are gone.
    void this.replicas.others(this.name);
  }

  private shapes(): ShapeReport[] {
    return this.parts.statements?.shapes() ?? [];
  }

  private snapshot(shapes: readonly ShapeReport[]): Snapshot {
    const { clock, status, backlog, purgers } = this.parts;
    const { metrics } = this;
    const watchedSeconds = (clock.now() - this.startedAt) / 1000;
    const forecasts = this.traffic
      .fields()
      .map(
        (field) => [field.policy.label, forecastOf(field, metrics.loads, watchedSeconds)] as const,
      );
    const failingPurges = purgers.filter(({ failing }) => failing).map(({ name }) => name);
    return {
      replica: { name: this.name, at: Date.now(), watchedSeconds, failingPurges, ...status() },
      salt: this.redactor.salt,
      statements: busiestShapes(shapes),
      counts: {
        fields: Object.fromEntries(forecasts),
        steps: this.history.steps,
        audits: this.audit.verdicts,
        memory: Object.values(metrics.ownMemory()).reduce(addUp),
        backlog: backlog(),
      },
    };
  }
}
