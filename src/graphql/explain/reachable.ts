import { childrenOf, type FieldPlan, type SchemaPlan } from '../policy/plan.js';

/** The fields that a query can reach through fields that all pass the test. */
export function reachableFields(
  plan: SchemaPlan,
  passes: (field: FieldPlan) => boolean,
): Set<FieldPlan> {
  const query = plan.schema.getQueryType();
  const roots = [...plan.fields.values()].filter(({ parent }) => parent === query);
  const reached = new Set(roots.filter(passes));
  for (const field of reached) {
    for (const child of childrenOf(plan, field).filter(passes)) reached.add(child);
  }
  return reached;
}
