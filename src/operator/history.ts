import { sum, type Counts } from './counts.js';
import { LATENCY_BOUNDS } from './latencies.js';
import type { Metrics } from './metrics.js';
import type { FieldTraffic } from './traffic.js';

export const STEP_MS = 2000;
const STEPS = 150;

/** The counts of each step, by the time at which it ended. Those of replicas can be added up. */
export type Steps = Record<string, Counts>;

export interface Moment {
  readonly at: number;
  readonly requestsPerSecond: number;
  readonly readsPerSecond: number;
  readonly loadsPerSecond: number;
  /** These are null where there was no traffic. */
  readonly hitRatio: number | null;
  readonly p50Ms: number | null;
  readonly p95Ms: number | null;
  readonly p99Ms: number | null;
}

/** The last five minutes of one replica. */
export class History {
  readonly steps: Steps = {};
  private before: Counts = {};

  /** Ends a step, and gives the number of reads since the last. */
  record(at: number, metrics: Metrics, fields: FieldTraffic[]): number {
    const totals: Counts = {
      ...metrics.latencies.cumulative(),
      reads: sum(fields.flatMap(({ reads }) => Object.values(reads))),
      misses: sum(fields.map(({ reads }) => reads.source)),
      loads: sum([...metrics.loads.values()].map(({ keys }) => keys)),
    };
    const step = (this.steps[at] ??= {});
    for (const [name, total] of Object.entries(totals)) {
      const added = total - (this.before[name] ?? 0);
      if (added > 0) step[name] = (step[name] ?? 0) + added;
    }
    const reads = (totals['reads'] ?? 0) - (this.before['reads'] ?? 0);
    this.before = totals;
    for (const old of Object.keys(this.steps).slice(0, -STEPS)) delete this.steps[old];
    return reads;
  }
}

export function momentOf(at: number, step: Counts): Moment {
  const { reads = 0, misses = 0, loads = 0, '+Inf': requests = 0 } = step;
  const perSecond = (count: number) => (count * 1000) / STEP_MS;
  const percentile = (share: number) => (requests > 0 ? msAtRank(step, share * requests) : null);
  return {
    at,
    requestsPerSecond: perSecond(requests),
    readsPerSecond: perSecond(reads),
    loadsPerSecond: perSecond(loads),
    hitRatio: reads > 0 ? 1 - misses / reads : null,
    p50Ms: percentile(0.5),
    p95Ms: percentile(0.95),
    p99Ms: percentile(0.99),
  };
}

/** Interpolates within a bucket, as Prometheus does. */
function msAtRank(step: Counts, rank: number): number {
  let [lower, below] = [0, 0];
  for (const upper of LATENCY_BOUNDS) {
    const within = step[upper] ?? 0;
    if (within >= rank)
      return 1000 * (lower + ((upper - lower) * (rank - below)) / (within - below));
    [lower, below] = [upper, within];
  }
  return 1000 * lower;
}
