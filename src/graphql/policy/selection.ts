import {
  isLeafType,
  Kind,
  type FieldNode,
  type GraphQLResolveInfo,
  type SelectionNode,
} from 'graphql';
import type { Policy } from '../../engine/entry.js';
import { childrenOf, type FieldPlan, type SchemaPlan } from './plan.js';

/** The field's value may come out of its parent's, and is then exactly as old. */
function mayComeFromParent(field: FieldPlan): boolean {
  if (!field.hasResolver) return true;
  return isLeafType(field.returns) && !field.served && field.policy.maxAge > 0;
}

const partsOf = (plan: SchemaPlan, whole: FieldPlan) =>
  childrenOf(plan, whole).filter(mayComeFromParent);

/** A policy under which no value is older than either of these allows; `one` itself if it will do. */
export function strictestOf(one: Policy, other: Policy): Policy {
  if (one === other) return one;
  const maxAge = Math.min(one.maxAge, other.maxAge);
  const windowOf = (name: 'staleWhileRevalidate' | 'staleIfError') =>
    Math.min(one[name], other.maxAge + other[name] - maxAge);
  const staleWhileRevalidate = windowOf('staleWhileRevalidate');
  const staleIfError = windowOf('staleIfError');
  const strictest = { label: other.label, maxAge, staleWhileRevalidate, staleIfError };
  return [one, other].find((policy) => isSameLifetime(policy, strictest)) ?? strictest;
}

/** `_entities` is as strict as the types that this call asks for. */
export function policyOfEntities(
  entities: ReadonlyMap<string, FieldPlan>,
  { representations }: { representations?: ({ __typename?: string } | null)[] },
  policy: Policy,
): { policy: Policy; private: boolean } {
  let isPrivate = false;
  for (const name of new Set(representations?.map((one) => one?.__typename))) {
    const entity = entities.get(name ?? '');
    policy = strictestOf(entity?.policy ?? { ...policy, maxAge: 0 }, policy);
    isPrivate ||= !entity || entity.private || entity.defaulted;
  }
  return { policy, private: isPrivate };
}

export const isSameLifetime = (one: Policy, other: Policy): boolean =>
  one.maxAge === other.maxAge &&
  one.staleWhileRevalidate === other.staleWhileRevalidate &&
  one.staleIfError === other.staleIfError;

/**
 * A plain property with a shorter maxAge than its row, such as a product's stock, shortens the
 * row's life for the requests that select it. Gives undefined for a field with no such property.
 */
export function policyBySelection(
  plan: SchemaPlan,
  field: FieldPlan,
): ((info: GraphQLResolveInfo) => Policy) | undefined {
  const isStricter = (part: FieldPlan) =>
    !part.inherits && strictestOf(field.policy, part.policy) !== field.policy;
  if (![...partsWithin(plan, [field])].some(isStricter)) return undefined;

  const collect = (
    whole: FieldPlan,
    selections: readonly SelectionNode[] = [],
    info: GraphQLResolveInfo,
  ): FieldPlan[] => {
    const found = new Set<FieldPlan>();
    const pending = new Set(selections);
    for (const node of pending) {
      if (node.kind !== Kind.FIELD) {
        const fragment =
          node.kind === Kind.INLINE_FRAGMENT ? node : info.fragments[node.name.value];
        for (const inner of fragment?.selectionSet.selections ?? []) pending.add(inner);
        continue;
      }
      for (const part of partsOf(plan, whole)) {
        if (part.field.name !== node.name.value) continue;
        if (isStricter(part)) found.add(part);
        for (const nested of collect(part, node.selectionSet?.selections, info)) found.add(nested);
      }
    }
    return [...found];
  };

  const selectedByNode = new WeakMap<FieldNode, FieldPlan[]>();
  return (info) => {
    let { policy } = field;
    for (const node of info.fieldNodes) {
      let selected = selectedByNode.get(node);
      if (!selected) {
        selected = collect(field, node.selectionSet?.selections, info);
        selectedByNode.set(node, selected);
      }
      for (const part of selected) policy = strictestOf(policy, part.policy);
    }
    return policy;
  };
}

/**
 * The policy for a loader's rows in a field that holds them without being served by it: a page or
 * a union. It is as strict as any of their properties, selected or not. Undefined if none is stricter.
 */
export function policyOfHeldRows(
  plan: SchemaPlan,
  field: FieldPlan,
  rowTypes: readonly string[],
  policy: Policy,
): Policy | undefined {
  const ofRows = [...partsWithin(plan, [field])].filter(({ parent }) =>
    rowTypes.includes(parent.name),
  );
  const stricter = [...ofRows, ...partsWithin(plan, ofRows)].filter(
    (part) => !part.inherits && strictestOf(policy, part.policy) !== policy,
  );
  if (stricter.length === 0) return undefined;
  return stricter.reduce((strictest, part) => strictestOf(strictest, part.policy), policy);
}

/** The fields, at any depth, whose values come out of these fields' own. */
function partsWithin(plan: SchemaPlan, wholes: readonly FieldPlan[]): Set<FieldPlan> {
  const parts = new Set(wholes.flatMap((whole) => partsOf(plan, whole)));
  for (const part of parts) for (const nested of partsOf(plan, part)) parts.add(nested);
  return parts;
}
