import type { TagTemplate } from '../../common/tags.js';
import { retentionOf, type Policy } from '../../engine/entry.js';
import type { FieldScope } from '../fields/scope.js';
import { locationOf, type Mistake } from '../policy/mistakes.js';
import type { FieldPlan, SchemaPlan } from '../policy/plan.js';
import { policyOfHeldRows, strictestOf } from '../policy/selection.js';

export const UNCACHED: Policy = { label: '', maxAge: 0, staleWhileRevalidate: 0, staleIfError: 0 };

export const isServed = ({ coordinate, returns }: FieldPlan, serves: readonly string[]): boolean =>
  serves.includes(coordinate) || serves.includes(returns.name);

/** What a loader takes from the schema, by the coordinates that it serves. */
export class Binding {
  /** The fields whose own policy the loader follows. */
  readonly fields = new Set<FieldPlan>();
  /** The policy everywhere else. */
  readonly fallback: Policy | undefined;
  readonly retention: number;
  /** It serves a private type or field. */
  readonly private: boolean;
  /** The tags of the fields that it serves, for a loader with none of its own. */
  readonly tags: readonly TagTemplate[] = [];
  readonly mistakes: Mistake[] = [];
  /** Fields that hold its rows in a page or a union, and need a stricter policy. */
  private readonly holders = new Map<FieldPlan, Policy>();
  private readonly fallbackIsDefault: boolean;

  constructor(
    plan: SchemaPlan | undefined,
    name: string,
    serves: readonly string[],
    tagged: boolean,
  ) {
    const [first = ''] = serves;
    this.fallback = plan?.policies.get(first);
    this.fallbackIsDefault = plan?.fields.get(first)?.defaulted ?? false;
    this.private = serves.some((coordinate) => plan?.privateCoordinates.has(coordinate));

    for (const field of plan?.fields.values() ?? []) {
      const stricter =
        plan && this.fallback && policyOfHeldRows(plan, field, serves, this.fallback);
      if (stricter) this.holders.set(field, stricter);
      if (isServed(field, serves)) this.fields.add(field);
    }
    const policies = [this.fallback ?? UNCACHED, ...[...this.fields].map(({ policy }) => policy)];
    this.retention = Math.max(...policies.map(retentionOf));

    const [one, ...others] = tagged ? [] : [...this.fields].filter(({ tags }) => tags.length > 0);
    const other = one && others.find((field) => spelling(field) !== spelling(one));
    if (one) this.tags = one.tags;
    if (one && other) {
      this.mistakes.push({
        coordinate: other.coordinate,
        message: `its tags differ from those of ${one.coordinate}, and loader "${name}" serves both; give the loader tags of its own`,
        location: locationOf(other.field),
      });
    }
    const message = `loader "${name}" serves it, but the schema has no such type or field`;
    for (const coordinate of serves) {
      if (plan && !plan.policies.has(coordinate)) this.mistakes.push({ coordinate, message });
    }
  }

  policyIn(scope: FieldScope): Policy {
    if (this.follows(scope)) return scope.policy;
    const held = this.holders.get(scope.field);
    // Entities are rows themselves, so the scope knows which of their properties are selected.
    if (held && this.fallback && scope.field.entities)
      return strictestOf(this.fallback, scope.policy);
    const policy = held ?? this.fallback ?? UNCACHED;
    // A hint that the resolver has set holds for all that it loads.
    const isTightened = scope.policy !== scope.declared && scope.policy.maxAge < policy.maxAge;
    return isTightened ? scope.policy : policy;
  }

  /** A loader that names nothing belongs to whichever field calls it. */
  isPrivateIn(scope: FieldScope | undefined): boolean {
    if (!scope || !this.follows(scope)) return this.private || this.fallbackIsDefault;
    return this.private || scope.field.defaulted || (!this.fallback && scope.private);
  }

  private follows({ field }: FieldScope): boolean {
    return !field.writes && (!this.fallback || this.fields.has(field));
  }
}

/** Every name is filled by the loader's key, so only what stands round the names counts. */
const spelling = ({ tags }: FieldPlan) =>
  tags
    .map(({ literals }) => literals.join('{}'))
    .sort()
    .join();
