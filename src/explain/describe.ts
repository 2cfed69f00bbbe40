import { retentionOf } from '../engine/entry.js';
import { plainName } from '../common/plain-name.js';
import type { FieldPlan } from '../graphql/policy/plan.js';
import type { Invalidators } from './invalidators.js';
import type { Origin } from './origins.js';
import type { FieldReport, Invalidator, Staleness } from './report.js';
import type { Use } from './uses.js';

const unique = <T>(items: T[]): T[] => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values(),
];

/** `purgeMs` is how long a CDN can show a tagged value after a write; undefined if none holds it. */
export function describeUse(
  use: Use,
  invalidators: Invalidators,
  purgeMs: number | undefined,
): FieldReport {
  const { field, origins } = use;
  const parts = origins
    .filter(({ policy }) => policy.maxAge > 0)
    .map((origin) => {
      const writes = origin.tags.flatMap((tag) => invalidators.of(tag));
      const isCovered =
        !origin.loader?.approximate && writes.some((write) => !ignores(write, field));
      return { name: origin.name, writes, isCovered, ...boundsOf(origin, isCovered, purgeMs ?? 0) };
    });
  const worst = (name: keyof Staleness) =>
    Math.round(Math.max(0, ...parts.map((part) => part[name])) / 10) / 100;
  const invalidatedBy = unique(parts.flatMap(({ writes }) => writes));
  return {
    coordinate: field.coordinate,
    path: use.path,
    maxAge: use.policy.maxAge / 1000,
    scope: use.private ? 'PRIVATE' : 'PUBLIC',
    loaders: unique(origins.flatMap(({ loader }) => loader?.name ?? [])),
    tags: unique(invalidatedBy.map(({ tag }) => tag)),
    invalidatedBy,
    boundedByTtl: unique(parts.filter(({ isCovered }) => !isCovered).map(({ name }) => name)),
    staleness: {
      origin: worst('origin'),
      cdn: purgeMs === undefined ? null : worst('cdn'),
      unreported: worst('unreported'),
      sourceDown: worst('sourceDown'),
    },
  };
}

function ignores({ except = [] }: Invalidator, { hasResolver, field }: FieldPlan): boolean {
  return !hasResolver && except.map(plainName).includes(plainName(field.name));
}

/** In milliseconds. */
function boundsOf({ policy, tags }: Origin, isCovered: boolean, purgeMs: number) {
  // Jitter lengthens only the life of an entry with tags.
  const life =
    tags.length > 0
      ? retentionOf({ ...policy, staleWhileRevalidate: 0, staleIfError: 0 })
      : policy.maxAge;
  const unreported = life + policy.staleWhileRevalidate;
  if (isCovered) {
    return { origin: 0, cdn: purgeMs, unreported, sourceDown: 0 };
  }
  // A CDN is told the time that remains, so it adds none.
  const sourceDown = Math.max(unreported, life + policy.staleIfError);
  return { origin: unreported, cdn: unreported, unreported, sourceDown };
}
