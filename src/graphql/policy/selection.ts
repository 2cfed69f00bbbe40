import {
  isLeafType,
  Kind,
  type FieldNode,
  type GraphQLResolveInfo,
  type SelectionNode,
} from 'graphql';
import type { Policy } from '../../cache/entry.js';
import { childrenOf, type FieldPlan, type SchemaPlan } from './plan.js';

/** The field's value comes out of its parent's, so it is exactly as old. */
function mayComeFromParent(field: FieldPlan): boolean {
  if (!field.hasResolver) return true;
  return isLeafType(field.returns) && !field.served && field.policy.maxAge > 0;
}

/**
 * A plain property with a shorter maxAge than its row, such as a product's stock, shortens the
 * row's life for the requests that select it. Gives undefined for a field with no such property.
 */
export function policyBySelection(
  plan: SchemaPlan,
  field: FieldPlan,
): ((info: GraphQLResolveInfo) => Policy) | undefined {
  const isStricter = (part: FieldPlan) =>
    !part.inherits && part.policy.maxAge < field.policy.maxAge;
  const partsOf = (whole: FieldPlan) => childrenOf(plan, whole).filter(mayComeFromParent);
  const parts = new Set(partsOf(field));
  for (const part of parts) for (const nested of partsOf(part)) parts.add(nested);
  if (![...parts].some(isStricter)) return undefined;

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
      for (const part of partsOf(whole)) {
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
      for (const part of selected) {
        const fromParent = part.kind === 'untried' || part.kind === 'derived';
        if (fromParent && part.policy.maxAge < policy.maxAge) policy = part.policy;
      }
    }
    return policy;
  };
}
