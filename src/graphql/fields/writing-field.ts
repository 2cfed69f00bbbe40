import type { FieldPlan } from '../policy/plan.js';
import type { CacheRequest } from '../operation.js';
import { Scope } from '../scope.js';
import { fillTags, type Resolution } from './resolution.js';

/** A mutation reads from the source, and does not answer until its writes show everywhere. */
export async function resolveWritingField(
  request: CacheRequest,
  field: FieldPlan,
  { resolve, parent, args, info }: Resolution,
): Promise<unknown> {
  const scope = new Scope(request, field, field.policy, !field.writeBehind);
  scope.writing = true;
  let result: unknown;
  try {
    return (result = await resolve(parent, args, scope.context, info));
  } finally {
    scope.writing = false;
    // A resolver may throw after its commit, so this happens either way.
    if (field.writeBehind) request.clearLoaders();
    else {
      const holders = [args, ...Object.values(args).filter((arg) => typeof arg === 'object')];
      // The arguments can name the old value and the result the new one; both are invalidated.
      const before = fillTags(field.invalidates, request, [...holders, result]);
      const after = fillTags(field.invalidates, request, [result, ...holders]);
      await request.settle([...new Set([...before, ...after])]);
    }
  }
}
