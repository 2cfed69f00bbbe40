import { sum, type Counts } from './counts.js';
import type { Metrics } from './metrics.js';
import { AS_DECLARED, LIFETIMES, type Cause } from './shadow.js';
import type { FieldTraffic } from './traffic.js';

/** One field's traffic, and what it would have been. Those of replicas can be added up. */
export interface Forecast {
  readonly reads: FieldTraffic['reads'];
  readonly causes: Record<Cause, number>;
  /** Misses and background refreshes together. */
  readonly loads: number;
  readonly savedMs: number;
  /** By lifetime in seconds. */
  readonly missesAt: Counts;
  readonly loadsAt: Counts;
  /** Above 0 if only the lifetime bounds the field's staleness. */
  readonly untagged: number;
}

export function forecastOf(
  field: FieldTraffic,
  metrics: Metrics,
  approximate: readonly string[],
): Forecast {
  const { trials, sources } = field;
  const reads = sum(Object.values(field.reads));
  const causes = causesOf(field);
  const refreshesAt = (trial: number) => trials.refreshes[trial] ?? 0;
  // Scaling to the misses that really happened cancels most of the sample's error.
  const scale = (field.reads.source - causes.evicted + 1) / ((trials.misses[AS_DECLARED] ?? 0) + 1);
  const missesAt: Counts = {};
  const loadsAt: Counts = {};
  LIFETIMES.forEach((seconds, trial) => {
    const misses = Math.min(reads, causes.evicted + scale * (trials.misses[trial] ?? 0));
    missesAt[seconds] = misses;
    loadsAt[seconds] = Math.min(reads, misses + refreshesAt(trial));
  });

  const loads = Math.min(reads, field.reads.source + refreshesAt(AS_DECLARED));
  const costs = [...sources].flatMap((source) => metrics.loads.get(source) ?? []);
  const msPerKey = sum(costs.map(({ ms }) => ms)) / (sum(costs.map(({ keys }) => keys)) || 1);
  return {
    reads: { ...field.reads },
    causes,
    loads,
    savedMs: (reads - loads) * msPerKey,
    missesAt,
    loadsAt,
    untagged: Number(field.untagged || approximate.some((name) => sources.has(name))),
  };
}

/** Shares out the misses that the engine called cold, as the sampled ones were. */
function causesOf({ misses, trials: { coldBecause } }: FieldTraffic): Record<Cause, number> {
  const sampled = sum(Object.values(coldBecause)) || 1;
  const part = (cause: Cause) => Math.floor((misses.cold * coldBecause[cause]) / sampled);
  return {
    cold: misses.cold - part('expired') - part('invalidated') - part('evicted'),
    expired: misses.expired + part('expired'),
    invalidated: misses.invalidated + part('invalidated'),
    evicted: part('evicted'),
  };
}
