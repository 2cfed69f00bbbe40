import { defaultFieldResolver } from 'graphql';
import { watchScalars } from '../bad-values.js';
import type { Operation } from '../operation.js';
import type { Operations } from '../operations.js';
import { tagFiller } from '../policy/field-tags.js';
import { locationOf } from '../policy/mistakes.js';
import { isWrapped, type FieldPlan, type SchemaPlan } from '../policy/plan.js';
import { policyBySelection, policyOfEntities } from '../policy/selection.js';
import { CachedField } from './cached-field.js';
import type { FieldScope } from './scope.js';
import type { Resolver } from './scopes.js';
import { resolveWritingField } from './writing-field.js';

/** Wraps, in place, the fields that have a resolver or tags. Plain properties cost nothing. */
export function instrumentSchema(operations: Operations, plan: SchemaPlan): void {
  const { codec } = operations.engine;
  for (const [name, value] of plan.enumObjects) codec.addConstant(name, value);
  watchScalars(plan.schema);
  for (const field of plan.fields.values()) {
    if (isWrapped(field)) install(operations, plan, field);
  }
}

/** For a schema that is not cached, so that its mutations still settle and invalidate. */
export function instrumentMutations(operations: Operations, plan: SchemaPlan): void {
  for (const field of plan.fields.values()) {
    // Schemas can share a type, whose fields are then wrapped already.
    const isNew = !wrappers.has(field.field.resolve ?? defaultFieldResolver);
    if (field.writes && isNew && isWrapped(field)) install(operations, plan, field);
  }
}

const wrappers = new WeakSet<Resolver>();

function install(operations: Operations, plan: SchemaPlan, field: FieldPlan): void {
  wrappers.add((field.field.resolve = wrap(operations, plan, field)));
}

function wrap(operations: Operations, plan: SchemaPlan, field: FieldPlan): Resolver {
  const resolve: Resolver = field.field.resolve ?? defaultFieldResolver;
  const selectedPolicy = field.hasResolver ? policyBySelection(plan, field) : undefined;
  const cached = CachedField.of(operations, field);
  const fillTags = tagFiller(field.field, field.tags, operations.roles.vary);

  /** Undefined if the call could not be invalidated, and so must not be cached. */
  function tagsOf(operation: Operation, scope: FieldScope, args: object, parent: unknown) {
    const { readSet, context } = operation;
    const tags = fillTags(args, parent, context);
    if (Array.isArray(tags) && !field.hasDeadTag) {
      for (const tag of tags) (scope.tags ??= new Set()).add(tag);
      readSet.addTags(operations.engine.withTableTags(tags));
      return tags;
    }
    if (!Array.isArray(tags)) {
      operations.mistakes.report({
        coordinate: field.coordinate,
        message: `is not cached when nothing fills its tag "${tags.source}", as with an argument left out; make that required, or use a loader with a tags function`,
        location: locationOf(field.field),
      });
    }
    scope.setCacheHint({ maxAge: 0 });
    return undefined;
  }

  return (parent, args, context, info) => {
    const operation = operations.of(context);
    if (!operation) {
      const isMutation = field.writes && info.operation?.operation === 'mutation';
      if (!isMutation || field.writeBehind) return resolve(parent, args, context, info);
      // No host will settle this mutation, as when a script executes it, so its field does.
      const own = operations.detached((context as object | undefined) ?? {}, 'mutation');
      const call = () => resolve(parent, args, context, info);
      return resolveWritingField(operations, own, field, args, call).finally(() => own.settle());
    }

    const { fields } = operation;
    const policy = selectedPolicy?.(info) ?? field.policy;
    const entities = field.entities && policyOfEntities(field.entities, args, policy);
    const scope = fields.enter(field, entities?.policy ?? policy, info.fieldNodes[0]);
    if (entities?.private) scope.setCacheHint({ scope: 'PRIVATE' });
    (info as { cacheControl?: unknown }).cacheControl = scope;
    if (field.writes && operation.writes) {
      const call = () => fields.call(scope, resolve, parent, args, info);
      return resolveWritingField(operations, operation, field, args, call);
    }
    const hasTags = field.tags.length > 0 && operation.usesCache;
    const tags = hasTags ? tagsOf(operation, scope, args, parent) : NO_TAGS;
    if (tags && cached?.mayServe(operation, scope)) {
      return cached.resolve(operation, scope, tags, { resolve, parent, args, info });
    }
    return fields.call(scope, resolve, parent, args, info);
  };
}

const NO_TAGS: readonly string[] = [];
