import { sum, type Counts } from '../counts.js';
import type { FieldTraffic } from '../traffic.js';
import { AS_DECLARED, LIFETIMES, type Cause } from './simulations.js';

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

/** Added to both sides of a ratio, so that a handful of misses cannot move it far from 1. */
const PRIOR_MISSES = 50;

export function forecastOf(
  field: FieldTraffic,
  loadTimes: ReadonlyMap<string, { keys: number; ms: number }>,
  watchedSeconds: number,
): Forecast {
  const { simulations, sources } = field;
  const reads = sum(Object.values(field.reads));
  const causes = causesOf(field);
  const refreshesAt = (lifetime: number) => simulations.refreshes[lifetime] ?? 0;
  const real = field.reads.source;
  // The sample's misses are scaled to those of all keys, which cancels most of its error.
  const scale = (real + PRIOR_MISSES) / (simulations.realMisses + PRIOR_MISSES);
  const tried = (misses = 0) => Math.min(reads, causes.evicted + scale * misses);
  const asDeclared = tried(simulations.misses[AS_DECLARED]);
  // The declared lifetime is simulated too, and its distance from the real misses is the error of
  // the model. Correcting the odds of a miss by it, and not the share, keeps results within 0 to 100%.
  const oddsOf = (misses: number) => (misses + PRIOR_MISSES) / (reads - misses + PRIOR_MISSES);
  const bias = oddsOf(real) / oddsOf(asDeclared);
  const corrected = (misses: number) => (reads * bias * misses) / (reads - misses + bias * misses);

  // Under any lifetime, some replica has to load each key once.
  const unavoidable = causes.cold / simulations.replicas.multiple;

  const missesAt: Counts = {};
  const loadsAt: Counts = {};
  LIFETIMES.forEach((seconds, lifetime) => {
    const times = (1000 * Math.min(seconds, watchedSeconds)) / field.policy.maxAge;
    const predicted = tried(
      (simulations.misses[lifetime] ?? 0) - simulations.firstMissesSpared(times),
    );
    const misses = Math.min(
      reads,
      Math.max(unavoidable, real + corrected(predicted) - corrected(asDeclared)),
    );
    missesAt[seconds] = misses;
    loadsAt[seconds] = Math.min(reads, misses + refreshesAt(lifetime));
  });

  const loads = Math.min(reads, real + refreshesAt(AS_DECLARED));
  const costs = [...sources].flatMap((source) => loadTimes.get(source) ?? []);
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

/** The engine calls any miss with no trace cold. This splits those by the causes seen in the sample. */
function causesOf({ misses, simulations: { coldBecause } }: FieldTraffic): Record<Cause, number> {
  const sampled = sum(Object.values(coldBecause)) || 1;
  const part = (cause: Cause) => Math.floor((misses.cold * coldBecause[cause]) / sampled);
  return {
    cold: misses.cold - part('expired') - part('invalidated') - part('evicted'),
    expired: misses.expired + part('expired'),
    invalidated: misses.invalidated + part('invalidated'),
    evicted: part('evicted'),
  };
}
