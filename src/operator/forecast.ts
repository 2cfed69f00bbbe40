import { sum, type Counts } from './counts.js';
import type { Metrics } from './metrics.js';
import type { FieldTraffic } from './traffic.js';
import { AS_DECLARED, LIFETIMES, type Cause } from './trials.js';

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

/** A handful of misses says little about the sample, so this many more are taken to agree. */
const PRIOR_MISSES = 50;

export function forecastOf(
  field: FieldTraffic,
  metrics: Metrics,
  watchedSeconds: number,
): Forecast {
  const { trials, sources } = field;
  const reads = sum(Object.values(field.reads));
  const causes = causesOf(field);
  const refreshesAt = (trial: number) => trials.refreshes[trial] ?? 0;
  const real = field.reads.source;
  // The sample's misses are scaled to those of all keys, which cancels most of its error.
  const scale = (real + PRIOR_MISSES) / (trials.realMisses + PRIOR_MISSES);
  const tried = (misses = 0) => Math.min(reads, causes.evicted + scale * misses);
  const asDeclared = tried(trials.misses[AS_DECLARED]);
  // What remains is the trials' own error. It is corrected in the odds, where it stays in bounds.
  const oddsOf = (misses: number) => (misses + PRIOR_MISSES) / (reads - misses + PRIOR_MISSES);
  const bias = oddsOf(real) / oddsOf(asDeclared);
  const corrected = (misses: number) => (reads * bias * misses) / (reads - misses + bias * misses);

  // Under any lifetime, some replica has to load each key once.
  const unavoidable = causes.cold / trials.fleet.multiple;

  const missesAt: Counts = {};
  const loadsAt: Counts = {};
  LIFETIMES.forEach((seconds, trial) => {
    const times = (1000 * Math.min(seconds, watchedSeconds)) / field.policy.maxAge;
    const predicted = tried((trials.misses[trial] ?? 0) - trials.firstMissesSpared(times));
    const misses = Math.min(
      reads,
      Math.max(unavoidable, real + corrected(predicted) - corrected(asDeclared)),
    );
    missesAt[seconds] = misses;
    loadsAt[seconds] = Math.min(reads, misses + refreshesAt(trial));
  });

  const loads = Math.min(reads, real + refreshesAt(AS_DECLARED));
  const costs = [...sources].flatMap((source) => metrics.loads.get(source) ?? []);
  const msPerKey = sum(costs.map(({ ms }) => ms)) / (sum(costs.map(({ keys }) => keys)) || 1);
  return {
    reads: { ...field.reads },
    causes,
    loads,
    savedMs: (reads - loads) * msPerKey,
    missesAt,
    loadsAt,
    untagged: Number(field.untagged),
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
