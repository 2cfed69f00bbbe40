import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { asError } from '../engine/source.js';
import type { Inspectable } from './inspectable.js';
import { Audit } from './audit.js';
import { addUp, sum } from './counts.js';
import { Fleet, type Snapshot } from './fleet.js';
import { forecastOf } from './forecast.js';
import { History, STEP_MS } from './history.js';
import { Metrics } from './metrics.js';
import { Privacy } from './privacy.js';
import { purge, type PurgeResult, type PurgeTarget } from './purge.js';
import { Recent } from './recent.js';
import { askRedis, readRedisStats } from './redis-stats.js';
import { combine, type Report } from './report.js';
import { Traffic } from './traffic.js';

export interface WatchOptions {
  /** How many hits a minute each replica compares with their source: 30, or 0 for none. */
  auditsPerMinute?: number;
}

const SWEEP_MS = 60_000;

/** Everything that is recorded about one replica, and the timers that keep it current. */
export class Watch {
  readonly privacy: Privacy;
  readonly traffic: Traffic;
  readonly audit: Audit;
  readonly metrics: Metrics;
  private readonly history = new History();
  private readonly recent = new Recent();
  private readonly fleet: Fleet;
  private readonly name = `${hostname()}/${randomUUID().slice(0, 8)}`;
  private readonly auditsPerMinute: number;
  private readonly startedAt: number;
  private intervals: NodeJS.Timeout[] = [];
  private nextStep: NodeJS.Timeout | undefined;

  constructor(
    readonly cache: Inspectable,
    { auditsPerMinute = 30 }: WatchOptions,
  ) {
    const { engine, logger } = cache;
    if (!(auditsPerMinute >= 0 && auditsPerMinute <= 6000)) {
      throw new TypeError(`Expected auditsPerMinute from 0 to 6000, but got ${auditsPerMinute}.`);
    }
    this.auditsPerMinute = auditsPerMinute;
    this.startedAt = engine.clock.now();
    this.privacy = new Privacy(cache);
    this.fleet = new Fleet(engine);
    this.traffic = new Traffic(cache, this.privacy, this.fleet);
    this.audit = new Audit(cache, (source, tags) => {
      this.recent.add('violation', source, tags);
      const shown = JSON.stringify(tags.map((tag) => this.privacy.tag(tag)));
      logger.warn(
        `The audit evicted a wrong entry of "${source}": its source changed, and nothing invalidated ${shown}.`,
      );
    });
    this.metrics = new Metrics(cache, this.traffic, this.audit);
    engine.events.on('invalidated', (tags) => this.recent.add('invalidated', '', tags));
    engine.events.on('cleared', (reason) => this.recent.add('cleared', reason));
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

  stop(): void {
    this.intervals.forEach(clearInterval);
    clearTimeout(this.nextStep);
    this.audit.stop();
    void this.fleet.leave(this.name);
  }

  /** Undefined until the cache has started. */
  async report(): Promise<Report | undefined> {
    const { plan, engine } = this.cache;
    if (!plan) return undefined;
    const own = this.snapshot();
    const [others, redisMemory] = await Promise.all([
      this.fleet.others(this.name),
      readRedisStats(engine),
    ]);
    return { ...combine(plan, own, others), redisMemory, recent: this.recent.list(this.privacy) };
  }

  purge(body: unknown): Promise<PurgeResult> {
    const { engine } = this.cache;
    const { privacy } = this;
    const target: PurgeTarget = {
      tagsInMemory: () => {
        const current = [...engine.memory.values()].filter((one) =>
          engine.invalidations.isCurrent(one),
        );
        return new Set(current.flatMap(({ tags }) => tags));
      },
      tagsInRedis: async (tags) => {
        const found = await askRedis(engine, (client) =>
          Promise.all(tags.map((tag) => client.exists(`${engine.prefix}:tag:${tag}`))),
        );
        return tags.filter((_, index) => found?.[index]);
      },
      isPublic: (tag) => privacy.isPublic(tag),
      fingerprinted: async (among) => {
        const others = (await this.fleet.others(this.name)) ?? [];
        const tags = [...among, ...this.recent.tags()];
        const salts = [privacy, ...others].map(({ salt }) => salt);
        return new Map(salts.flatMap((salt) => tags.map((tag) => [privacy.tag(tag, salt), tag])));
      },
      invalidate: (tags) => engine.freshness.invalidate(tags),
    };
    return purge(target, body);
  }

  async endStep(at: number): Promise<void> {
    const fields = this.traffic.fields();
    const reads = this.history.record(at, {
      ...this.metrics.latencies.cumulative(),
      reads: sum(fields.flatMap((field) => Object.values(field.reads))),
      misses: sum(fields.map((field) => field.reads.source)),
      refreshes: this.metrics.refreshedKeys,
    });
    await Promise.all([this.fleet.compareReads(reads), this.fleet.publish(this.snapshot())]);
  }

  /** Steps end on the wall clock's multiples, so that those of all replicas line up. */
  private scheduleStep(): void {
    const at = (Math.round(Date.now() / STEP_MS) + 1) * STEP_MS;
    this.nextStep = setTimeout(() => {
      this.scheduleStep();
      this.endStep(at).catch((error: unknown) =>
        this.cache.logger.warn(`Statistics were lost: ${asError(error).message}`),
      );
    }, at - Date.now()).unref();
  }

  private sweep(): void {
    const now = this.cache.engine.clock.now();
    for (const sample of this.traffic.samples.values()) sample.forgetIdle(now);
    // Reading the fleet is what removes the snapshots of replicas that are gone.
    void this.fleet.others(this.name);
  }

  private snapshot(): Snapshot {
    const { engine } = this.cache;
    const { metrics } = this;
    const watchedSeconds = (engine.clock.now() - this.startedAt) / 1000;
    const forecasts = this.traffic
      .fields()
      .map((field) => [field.policy.label, forecastOf(field, metrics, watchedSeconds)] as const);
    return {
      replica: { name: this.name, at: Date.now(), watchedSeconds, ...engine.status() },
      salt: this.privacy.salt,
      counts: {
        fields: Object.fromEntries(forecasts),
        steps: this.history.steps,
        audits: this.audit.verdicts,
        memory: Object.values(metrics.ownMemory()).reduce(addUp),
        backlog: engine.redis?.relay.backlog ?? 0,
      },
    };
  }
}
