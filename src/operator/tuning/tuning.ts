import type { SchemaPlan } from '../../graphql/policy/plan.js';
import { adviceFor, declarerOf, type Advice, type Facts } from './advice.js';
import { addUp, sum } from '../counts.js';
import type { Forecast } from './forecast.js';
import { LIFETIMES } from './simulations.js';

export interface FieldTuning extends Facts {
  /** It is about the place that declares the `maxAge`, so a type's fields share one. */
  readonly advice: Advice;
}

/** Busiest first. */
export function tuneFields(
  plan: SchemaPlan,
  forecasts: Record<string, Forecast>,
  watchedSeconds: number,
): FieldTuning[] {
  // During a deploy, another replica may know of fields that this one does not.
  const known = Object.entries(forecasts).filter(([coordinate]) => plan.policies.has(coordinate));
  return known
    .map(([coordinate, forecast]) => {
      const declarer = declarerOf(plan, coordinate);
      const together = known
        .filter(([other]) => declarerOf(plan, other) === declarer)
        .map(([, one]) => one)
        .reduce(addUp);
      const advice = adviceFor(plan, factsOf(plan, declarer, together), watchedSeconds);
      return { ...factsOf(plan, coordinate, forecast), advice };
    })
    .sort((one, other) => other.reads - one.reads);
}

function factsOf(plan: SchemaPlan, coordinate: string, forecast: Forecast): Facts {
  const reads = sum(Object.values(forecast.reads));
  const maxAge = (plan.policies.get(coordinate)?.maxAge ?? 0) / 1000;
  const hitRatio = 1 - forecast.reads.source / reads;
  const loads = Math.round(forecast.loads);
  const others = LIFETIMES.filter((seconds) => seconds !== maxAge).map((seconds) => ({
    maxAge: seconds,
    hitRatio: 1 - (forecast.missesAt[seconds] ?? 0) / reads,
    loads: Math.round(forecast.loadsAt[seconds] ?? 0),
  }));
  const forever = others.pop();
  return {
    coordinate,
    maxAge,
    tagged: forecast.untagged === 0,
    reads,
    tiers: forecast.reads,
    hitRatio,
    misses: forecast.causes,
    loads,
    savedMs: Math.round(forecast.savedMs),
    predictions: [...others, { maxAge, hitRatio, loads }].sort(
      (one, other) => one.maxAge - other.maxAge,
    ),
    best: {
      hitRatio: Math.max(hitRatio, forever?.hitRatio ?? 0),
      loads: Math.min(loads, forever?.loads ?? loads),
    },
  };
}
