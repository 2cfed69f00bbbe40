import { print } from 'graphql';
import ms from 'ms';
import { hintOf, type Definition } from '../../graphql/policy/hints.js';
import { locationOf } from '../../graphql/policy/mistakes.js';
import type { SchemaPlan } from '../../graphql/policy/plan.js';
import { sum } from '../counts.js';
import type { Forecast } from './forecast.js';
import type { Cause } from './simulations.js';

export interface Prediction {
  readonly maxAge: number;
  readonly hitRatio: number;
  readonly loads: number;
}

export interface Advice {
  readonly coordinate: string;
  readonly action: 'wait' | 'keep' | 'lengthen' | 'shorten' | 'stop' | 'add-memory';
  readonly reason: string;
  readonly maxAge?: number;
  /** What the change does to the field's staleness. */
  readonly staleness?: string;
  readonly change?: { readonly location?: string; readonly from: string; readonly to: string };
}

export interface Facts {
  readonly coordinate: string;
  /** In seconds. */
  readonly maxAge: number;
  /** Writes invalidate it, so its lifetime adds no staleness at the origin. */
  readonly tagged: boolean;
  readonly reads: number;
  readonly tiers: Forecast['reads'];
  readonly hitRatio: number;
  readonly misses: Record<Cause, number>;
  readonly loads: number;
  readonly savedMs: number;
  readonly predictions: readonly Prediction[];
  /** With entries that never expire. */
  readonly best: Omit<Prediction, 'maxAge'>;
}

const MIN_READS = 200;
/** In loads for each read. */
const WORTHWHILE_SAVING = 0.01;
/** A saving of fewer loads than this may be chance. */
const MIN_SAVED_LOADS = 20;
/** Staleness is a product's decision, so one piece of advice never multiplies it by more. */
const MAX_STALENESS_FACTOR = 6;

/** Rounds down, as the tables beside it do. */
const percent = (share: number, digits = 0) =>
  `${(Math.floor(share * 10 ** (digits + 2) + 1e-6) / 10 ** digits).toFixed(digits)}%`;
const count = (value: number) => value.toLocaleString('en-US');
const spell = (seconds: number) =>
  seconds % 60 === 0 && seconds <= 3600 ? ms(seconds * 1000) : `${seconds}s`;

/** The coordinate whose directive gives this one its `maxAge`: its own, or its type's. */
export function declarerOf({ fields, policies }: SchemaPlan, coordinate: string): string {
  const plan = fields.get(coordinate);
  if (!plan || plan.inherits || hintOf(plan.field, undefined).maxAge !== undefined)
    return coordinate;
  const { name } = plan.returns;
  return policies.get(name)?.maxAge === plan.policy.maxAge ? name : coordinate;
}

export function adviceFor(plan: SchemaPlan, facts: Facts, watchedSeconds: number): Advice {
  const advice = { coordinate: facts.coordinate, ...advise(facts, watchedSeconds) };
  if (advice.maxAge === undefined) return advice;
  const staleness = stalenessOf(plan, facts, advice.maxAge);
  return { ...advice, staleness, change: changeOf(plan, facts, advice.maxAge) };
}

function advise(facts: Facts, watchedSeconds: number): Omit<Advice, 'coordinate'> {
  const { reads, misses, loads, best, maxAge, tagged, predictions } = facts;
  const missed = sum(Object.values(misses));
  if (reads < MIN_READS) return { action: 'wait', reason: 'Too few reads to judge.' };
  if (misses.evicted > missed / 3 && misses.evicted > reads / 50) {
    const reason = `${percent(misses.evicted / missed)} of its misses were evicted early. More memory helps; a longer lifetime does not.`;
    return { action: 'add-memory', reason };
  }
  if (best.hitRatio < 0.2 && misses.invalidated > missed / 2) {
    const reason = `Writes outpace reads: no lifetime gives more than ${percent(best.hitRatio, 1)} hits. Stop caching this.`;
    return { action: 'stop', maxAge: 0, reason };
  }

  const longer = predictions.filter(
    (one) => one.maxAge > maxAge && (tagged || one.maxAge <= maxAge * MAX_STALENESS_FACTOR),
  );
  const saving = loads - Math.min(loads, ...longer.map((one) => one.loads));
  const enough = longer.find((one) => loads - one.loads >= 0.8 * saving);
  if (enough && saving > loads / 4 && saving > reads * WORTHWHILE_SAVING) {
    if (saving < MIN_SAVED_LOADS) return { action: 'wait', reason: 'Too few loads to judge.' };
    return { action: 'lengthen', maxAge: enough.maxAge, reason: gainOf(facts, enough) };
  }
  // With so few loads, more watching could not lead to other advice.
  const settled = tagged && loads <= reads * WORTHWHILE_SAVING;
  if (!settled && watchedSeconds < 2 * maxAge) {
    return {
      action: 'wait',
      reason: `Judged after two lifetimes (${spell(2 * maxAge)}) of traffic.`,
    };
  }
  const shorter = predictions.find((one) => one.maxAge < maxAge && one.loads <= loads * 1.05);
  if (shorter && !tagged) {
    const reason = 'It can be fresher for at most 5% more loads.';
    return { action: 'shorten', maxAge: shorter.maxAge, reason };
  }
  return { action: 'keep', reason: 'A longer lifetime would save little.' };
}

function gainOf({ loads, hitRatio }: Facts, advised: Prediction): string {
  const [before, after] = [hitRatio, advised.hitRatio].map((ratio) => percent(ratio, 1));
  const fewer = `About ${count(advised.loads)} loads in place of ${count(loads)}`;
  return before === after || advised.hitRatio < hitRatio
    ? `${fewer}. Those saved are refreshes in the background, so hits stay at ${before}.`
    : `${fewer}, and ${after} hits in place of ${before}.`;
}

function stalenessOf(plan: SchemaPlan, { coordinate, maxAge, tagged }: Facts, advised: number) {
  if (advised === 0) return 'None. Responses that select it are no longer kept whole.';
  if (tagged) {
    return `None at the origin, where writes invalidate it. A copy that is not purged, as in a CDN, may be up to ${spell(advised)} old, in place of ${spell(maxAge)}.`;
  }
  const window = (plan.policies.get(coordinate)?.staleWhileRevalidate ?? 0) / 1000;
  return `A change may take ${spell(advised + window)} to show, in place of ${spell(maxAge + window)}.`;
}

function changeOf(plan: SchemaPlan, { coordinate, maxAge }: Facts, advised: number) {
  const definition: Definition =
    plan.fields.get(coordinate)?.field ?? plan.schema.getType(coordinate) ?? {};
  const directive = [definition.astNode, ...(definition.extensionASTNodes ?? [])]
    .flatMap((node) => node?.directives ?? [])
    .find(({ name }) => name.value === 'cacheControl');
  const kept = (directive?.arguments ?? [])
    .filter(({ name }) => name.value !== 'maxAge' && name.value !== 'inheritMaxAge')
    .map((argument) => print(argument));
  const own = hintOf(definition, undefined);
  // A field that states its own maxAge no longer takes its type's stale windows.
  for (const window of ['staleWhileRevalidate', 'staleIfError'] as const) {
    const seconds = (plan.policies.get(coordinate)?.[window] ?? 0) / 1000;
    if (seconds > 0 && own[window] === undefined) kept.push(`${window}: ${seconds}`);
  }
  const overridden = own.maxAge !== undefined && own.maxAge !== maxAge;
  const note = overridden ? ` # overridden to ${maxAge}: remove the override too` : '';
  return {
    // A type may be spread over several files.
    location: locationOf(directive ? { astNode: directive } : definition),
    from: `${coordinate}${directive ? ` ${print(directive)}` : ''}${note}`,
    to: `${coordinate} @cacheControl(${[`maxAge: ${advised}`, ...kept].join(', ')})`,
  };
}
