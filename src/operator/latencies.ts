import type { Outcome } from '../engine/read-set.js';
import { addUp, sum, type Counts } from './counts.js';

/** In seconds. */
export const LATENCY_BOUNDS = [
  0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
  0.5, 1, 2.5, 10,
];
const BUCKET_NAMES = [...LATENCY_BOUNDS, '+Inf'];

class Buckets {
  seconds = 0;
  private readonly counts = new Float64Array(LATENCY_BOUNDS.length + 1);

  add(seconds: number): void {
    let index = 0;
    while (index < LATENCY_BOUNDS.length && seconds > (LATENCY_BOUNDS[index] as number)) index++;
    (this.counts[index] as number)++;
    this.seconds += seconds;
  }

  /** How many took no longer than each bound. */
  cumulative(): Counts {
    const counts = [...this.counts];
    return Object.fromEntries(
      BUCKET_NAMES.map((bound, index) => [bound, sum(counts.slice(0, index + 1))]),
    );
  }
}

/** A histogram for the registry. prom-client's own is too slow to run on every hit. */
export class Latencies {
  readonly name = 'frescor_request_duration_seconds';
  private readonly byOutcome: Record<Outcome, Buckets> = {
    HIT: new Buckets(),
    STALE: new Buckets(),
    MISS: new Buckets(),
    BYPASS: new Buckets(),
  };

  /** `arrivedAt` is from `performance.now()`. */
  answered(outcome: Outcome, arrivedAt: number): void {
    this.byOutcome[outcome].add((performance.now() - arrivedAt) / 1000);
  }

  /** Of all outcomes together. */
  cumulative(): Counts {
    return Object.values(this.byOutcome)
      .map((buckets) => buckets.cumulative())
      .reduce(addUp);
  }

  get() {
    const { name } = this;
    const values = Object.entries(this.byOutcome).flatMap(([outcome, buckets]) => {
      const counts = buckets.cumulative();
      const sample = (suffix: string, value = 0, labels = {}) => ({
        metricName: `${name}_${suffix}`,
        labels: { ...labels, outcome: outcome.toLowerCase() },
        value,
      });
      return [
        ...BUCKET_NAMES.map((le) => sample('bucket', counts[le], { le })),
        sample('sum', buckets.seconds),
        sample('count', counts['+Inf']),
      ];
    });
    return {
      name,
      help: 'Time from the end of a request to its answer.',
      type: 'histogram',
      values,
    };
  }
}
