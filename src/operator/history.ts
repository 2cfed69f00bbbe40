import { addUp, type Counts } from './counts.js';
import { LATENCY_BOUNDS } from './latencies.js';

export const STEP_MS = 2000;
const WINDOW_MS = 5 * 60_000;

/** The counts of each step, by the time at which it ended. Those of replicas can be added up. */
export type Steps = Record<string, Counts>;

/** The traffic of a stretch of time. */
export interface Period {
  /** When it ended. */
  readonly at: number;
  readonly seconds: number;
  readonly requests: number;
  readonly reads: number;
  readonly misses: number;
  /** The keys that those reads caused to be loaded: misses, and refreshes in the background. */
  readonly loads: number;
  /** SELECTs that passed through the pool uncached. They are not among the reads. */
  readonly uncached: number;
  /** These are null if there was no request. */
  readonly p50Ms: number | null;
  readonly p95Ms: number | null;
  readonly p99Ms: number | null;
}

/** The last five minutes of one replica. */
export class History {
  readonly steps: Steps = {};
  private before: Counts = {};

  /** Ends a step, given the totals since the start, and returns the step's number of reads. */
  record(at: number, totals: Counts): number {
    const step = (this.steps[at] ??= {});
    for (const [name, total] of Object.entries(totals)) {
      const added = total - (this.before[name] ?? 0);
      if (added > 0) step[name] = (step[name] ?? 0) + added;
    }
    const reads = (totals['reads'] ?? 0) - (this.before['reads'] ?? 0);
    this.before = totals;
    for (const old of Object.keys(this.steps)) {
      if (Number(old) <= at - WINDOW_MS) delete this.steps[old];
    }
    return reads;
  }
}

/** Each step of the five minutes up to `end`, oldest first, and all of them together. */
export function periodsOf(steps: Steps, end: number): { history: Period[]; window: Period } {
  const within = Object.entries(steps)
    .map(([at, counts]) => ({ at: Number(at), counts }))
    .filter(({ at }) => at <= end && at > end - WINDOW_MS)
    .sort((one, other) => one.at - other.at);
  const spanMs = within[0] ? end - within[0].at + STEP_MS : 0;
  return {
    history: within.map(({ at, counts }) => periodOf(at, STEP_MS, counts)),
    window: periodOf(end, spanMs, within.map(({ counts }) => counts).reduce(addUp, {})),
  };
}

function periodOf(at: number, ms: number, counts: Counts): Period {
  const { reads = 0, misses = 0, refreshes = 0, uncached = 0, '+Inf': requests = 0 } = counts;
  const percentile = (share: number) => (requests > 0 ? msAtRank(counts, share * requests) : null);
  return {
    at,
    seconds: ms / 1000,
    requests,
    reads,
    misses,
    loads: misses + refreshes,
    uncached,
    p50Ms: percentile(0.5),
    p95Ms: percentile(0.95),
    p99Ms: percentile(0.99),
  };
}

/** Interpolates within a bucket, as Prometheus does. */
function msAtRank(counts: Counts, rank: number): number {
  let [lower, below] = [0, 0];
  for (const upper of LATENCY_BOUNDS) {
    const within = counts[upper] ?? 0;
    if (within >= rank)
      return 1000 * (lower + ((upper - lower) * (rank - below)) / (within - below));
    [lower, below] = [upper, within];
  }
  return 1000 * lower;
}
