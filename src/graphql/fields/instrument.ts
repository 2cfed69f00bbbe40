import { defaultFieldResolver } from 'graphql';
import type { FieldPlan, SchemaPlan } from '../policy/plan.js';
import { policyBySelection } from '../policy/selection.js';
import type { Runtime } from '../runtime.js';
import { scopeOf } from '../scope.js';
import { cachesItself, resolveCachedField, tagsOf } from './cached-field.js';
import { isThenable, type Resolver } from './resolution.js';
import { resolveWritingField } from './writing-field.js';

/** Wraps, in place, the fields that have a resolver or a policy. Plain properties cost nothing. */
export function instrumentSchema(runtime: Runtime, plan: SchemaPlan): void {
  for (const field of plan.fields.values()) {
    if (field.hasResolver || !field.inherits || field.private || field.tags.length > 0) {
      field.field.resolve = wrap(runtime, plan, field);
    }
  }
}

function wrap(runtime: Runtime, plan: SchemaPlan, field: FieldPlan): Resolver {
  const resolve: Resolver = field.field.resolve ?? defaultFieldResolver;
  const selectedPolicy = field.hasResolver ? policyBySelection(plan, field) : undefined;

  return (parent, args, context, info) => {
    const request = scopeOf(context)?.request;
    if (request?.runtime !== runtime) return resolve(parent, args, context, info);

    const policy = selectedPolicy?.(info) ?? field.policy;
    const scope = request.scopeFor(field, policy);
    (info as { cacheControl?: unknown }).cacheControl = scope;
    if (field.writes && request.isMutation) {
      return resolveWritingField(request, field, { resolve, parent, args, info });
    }
    if (policy.maxAge > 0 && cachesItself(request, field)) {
      return resolveCachedField(scope, field, policy, { resolve, parent, args, info });
    }
    if (field.tags.length > 0) {
      request.reading.extraTags.push(...tagsOf(request, field, { resolve, parent, args, info }));
    }

    const result = resolve(parent, args, scope.context, info);
    if (!isThenable(result)) return result;
    if (result === scope.lastHit?.settled) return scope.lastHit.value;
    scope.awaited = true;
    if (field.kind === 'derived') field.kind = 'fetches';
    return result;
  };
}
