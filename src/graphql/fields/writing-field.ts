import type { Operation, OperationParts } from '../operation.js';
import { invalidatedTags } from '../policy/field-tags.js';
import { locationOf } from '../policy/mistakes.js';
import type { FieldPlan } from '../policy/plan.js';

/** Runs a field of a mutation, and notes its tags. The host settles them before it answers. */
export async function resolveWritingField(
  { roles, mistakes, writing }: OperationParts,
  { writes, context }: Operation,
  field: FieldPlan,
  args: Record<string, unknown>,
  call: () => unknown,
): Promise<unknown> {
  // Each root field shows everywhere, with all that was written beneath it, before the next begins.
  if (field.isRoot && writes?.unsettled) await writes.settle();
  const entered = writes && !writing.has(writes) && writing.add(writes);
  let result: unknown;
  if (writes) writes.unfailed++;
  try {
    return (result = await call());
  } catch (error) {
    if (writes) writes.unfailed--;
    throw error;
  } finally {
    // A resolver may throw after its commit, so this happens either way.
    if (writes) writes.unsettled = true;
    if (entered) writing.delete(writes);
    for (const template of field.invalidates) {
      const vary = Object.fromEntries(roles.vary.map((name) => [name, Reflect.get(context, name)]));
      const tags = invalidatedTags(template, args, result, vary);
      writes?.add(tags);
      const isEmptyBatch = Object.values(args).some((arg) => Array.isArray(arg) && !arg.length);
      if (tags.length > 0 || !result || isEmptyBatch) continue;
      mistakes.report({
        coordinate: field.coordinate,
        message: `could not invalidate "${template.source}", since neither its arguments nor its result filled that; return the row that it changed`,
        location: locationOf(field.field),
      });
    }
  }
}
