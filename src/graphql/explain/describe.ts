import { retentionOf } from '../../cache/entry.js';
import type { FieldPlan } from '../policy/plan.js';
import type { Invalidators } from './invalidators.js';
import type { Origin } from './origins.js';
import type { Behaviour } from './probe.js';
import type { FieldReport, Staleness } from './report.js';

/** A field, at one place in an operation or at every place in the schema. */
export interface Use {
  readonly field: FieldPlan;
  readonly path: readonly string[];
  readonly origins: readonly Origin[];
  /** Milliseconds. */
  readonly maxAge: number;
  readonly private: boolean;
}

export interface Surroundings {
  readonly invalidators: Invalidators;
  readonly behaviours: ReadonlyMap<FieldPlan, Behaviour>;
  /** How long a CDN can show a tagged value after a write. Undefined if it is given nothing. */
  readonly purgeMs: number | undefined;
}

const unique = <T>(items: T[], keyOf: (item: T) => unknown = (item) => item): T[] => [
  ...new Map(items.map((item) => [keyOf(item), item])).values(),
];

export function describeUse(use: Use, around: Surroundings): FieldReport {
  const { field, origins } = use;
  const { invalidators, behaviours, purgeMs } = around;
  const cached = origins.filter(({ policy }) => policy.maxAge > 0);
  const tags = unique(
    cached.flatMap((origin) => origin.tags),
    ({ source }) => source,
  );
  const isCovered = (origin: Origin) => origin.tags.some((tag) => invalidators.of(tag).length > 0);
  const bounds = cached.map((origin) => boundsOf(origin, isCovered(origin), purgeMs ?? 0));
  const worst = (name: keyof Staleness) => Math.max(0, ...bounds.map((one) => one[name])) / 1000;
  const isShared = !use.private && use.maxAge > 0 && purgeMs !== undefined;

  const seen = behaviours.get(field);
  const caveats = origins.flatMap(({ caveat }) => caveat ?? []);
  if (seen && !seen.finished) {
    caveats.push(
      `The resolver of ${field.coordinate} did not finish on stand-in data: ${seen.failure}`,
    );
  }
  return {
    coordinate: field.coordinate,
    path: use.path,
    maxAge: use.maxAge / 1000,
    scope: use.private ? 'PRIVATE' : 'PUBLIC',
    loaders: unique(origins.flatMap(({ loader }) => loader?.name ?? [])),
    tags: tags.map(({ source }) => source),
    invalidatedBy: tags.flatMap((tag) => invalidators.of(tag)),
    boundedByTtl: unique(cached.filter((one) => !isCovered(one)).map(({ name }) => name)),
    staleness: {
      origin: worst('origin'),
      cdn: isShared ? worst('cdn') : null,
      unreported: worst('unreported'),
      sourceDown: worst('sourceDown'),
    },
    caveats: unique(caveats),
  };
}

/** In milliseconds. */
function boundsOf({ policy, tags }: Origin, isCovered: boolean, purgeMs: number) {
  // Jitter lengthens only the life of an entry with tags.
  const life =
    tags.length > 0
      ? retentionOf({ ...policy, staleWhileRevalidate: 0, staleIfError: 0 })
      : policy.maxAge;
  const unreported = life + policy.staleWhileRevalidate;
  if (isCovered)
    return { origin: 0, cdn: Math.min(purgeMs, unreported), unreported, sourceDown: 0 };
  // A CDN is told the time that remains, so it adds none.
  const sourceDown = Math.max(unreported, life + policy.staleIfError);
  return { origin: unreported, cdn: unreported, unreported, sourceDown };
}
