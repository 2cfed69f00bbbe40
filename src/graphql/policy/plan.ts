import {
  getNamedType,
  isAbstractType,
  isCompositeType,
  isIntrospectionType,
  isObjectType,
  type GraphQLField,
  type GraphQLNamedType,
  type GraphQLObjectType,
  type GraphQLSchema,
} from 'graphql';
import type { Policy } from '../../engine/entry.js';
import { parseTagTemplate, type TagTemplate } from '../../common/tags.js';
import { fitsType } from './fits-type.js';
import {
  directiveArguments,
  faultOf,
  hintOf,
  type Definition,
  type Hint,
  type Overrides,
} from './hints.js';
import { locationOf, type Mistake } from './mistakes.js';

/**
 * What a field's resolver has been seen to do. One that `fetches` is cached by itself, one that is
 * `derived` only reshapes its parent, and a `direct` one uses loaders or cannot be shared.
 */
export type ResolverKind = 'untried' | 'fetches' | 'derived' | 'direct';

export interface FieldPlan {
  readonly coordinate: string;
  readonly parent: GraphQLObjectType;
  readonly field: GraphQLField<unknown, unknown>;
  readonly returns: GraphQLNamedType;
  readonly hasResolver: boolean;
  readonly isRoot: boolean;
  /** The field takes its parent's lifetime, so `policy` is the shortest that a parent can have. */
  readonly inherits: boolean;
  policy: Policy;
  readonly private: boolean;
  readonly tags: readonly TagTemplate[];
  readonly invalidates: readonly TagTemplate[];
  readonly writeBehind: boolean;
  /** The resolver may write, so its changes are relayed before the request goes on. */
  writes: boolean;
  /** A loader names this field, or its type, in `serves`. */
  served: boolean;
  kind: ResolverKind;
  /** Whether execution can complete this value with no error, and so whether it may be kept. */
  accepts(value: unknown): boolean;
}

export interface SchemaPlan {
  readonly schema: GraphQLSchema;
  readonly fields: Map<string, FieldPlan>;
  /** The policy of every field and composite type, by coordinate. */
  readonly policies: Map<string, Policy>;
  readonly mistakes: Mistake[];
}

/** Works out each field's policy by Apollo's rules, and collects what is wrong with the hints. */
export function planSchema(schema: GraphQLSchema, overrides: Overrides = {}): SchemaPlan {
  const plan: SchemaPlan = { schema, fields: new Map(), policies: new Map(), mistakes: [] };
  const report = (coordinate: string, definition: Definition, message: string | undefined) =>
    message && plan.mistakes.push({ coordinate, message, location: locationOf(definition) });
  const types = Object.values(schema.getTypeMap())
    .filter(isCompositeType)
    .filter((type) => !isIntrospectionType(type));
  const roots = [schema.getQueryType(), schema.getMutationType(), schema.getSubscriptionType()];
  const isProperty = (coordinate: string) => plan.fields.get(coordinate)?.hasResolver === false;

  const typeHints = new Map<GraphQLNamedType, Hint>();
  for (const type of types) {
    const hint = hintOf(type, overrides[type.name]);
    report(type.name, type, faultOf(hint, 'type'));
    typeHints.set(type, hint);
    plan.policies.set(type.name, policyOf(type.name, hint));
  }

  for (const parent of types.filter(isObjectType)) {
    for (const field of Object.values(parent.getFields())) {
      const coordinate = `${parent.name}.${field.name}`;
      const own = hintOf(field, overrides[coordinate]);
      report(coordinate, field, faultOf(own, 'field'));
      const templatesOf = (tags: unknown = []) => {
        try {
          return (tags as string[]).map(parseTagTemplate);
        } catch (error) {
          report(coordinate, field, (error as Error).message.replace(/\.$/, ''));
          return [];
        }
      };

      const returns = getNamedType(field.type);
      const members = isAbstractType(returns) ? schema.getPossibleTypes(returns) : [];
      const hint = combine(
        own,
        typeHints.get(returns) ?? {},
        members.map((member) => typeHints.get(member) ?? {}),
      );
      const isRoot = roots.includes(parent);
      const mayInherit = !isCompositeType(returns) || hint.inheritMaxAge === true;
      const privateByInterface = parent.getInterfaces().some((contract) => {
        const declared = contract.getFields()[field.name];
        return declared && hintOf(declared, undefined).scope === 'PRIVATE';
      });
      plan.fields.set(coordinate, {
        coordinate,
        parent,
        field,
        returns,
        hasResolver: field.resolve !== undefined,
        isRoot,
        inherits: hint.maxAge === undefined && mayInherit && !isRoot,
        policy: policyOf(coordinate, hint),
        private: hint.scope === 'PRIVATE' || privateByInterface,
        tags: templatesOf(own.tags),
        invalidates: templatesOf(directiveArguments(field, 'invalidates')?.['tags']),
        writeBehind: directiveArguments(field, 'writeBehind') !== undefined,
        writes: false,
        served: false,
        kind: 'untried',
        accepts: (value) => fitsType(value, field.type, isProperty),
      });
    }
  }

  inheritPolicies(plan);
  markWriters(plan);
  for (const {
    coordinate,
    policy,
    field,
    invalidates,
    writeBehind,
    writes,
  } of plan.fields.values()) {
    plan.policies.set(coordinate, policy);
    if (invalidates.length > 0 && (!writes || writeBehind)) {
      report(coordinate, field, 'expected @invalidates on a mutation field without @writeBehind');
    }
  }
  for (const coordinate of Object.keys(overrides)) {
    if (!plan.policies.has(coordinate)) report(coordinate, {}, UNKNOWN_OVERRIDE);
  }
  return plan;
}

const UNKNOWN_OVERRIDE = 'an override names it, but the schema has no such type or field';

/** A field's hint replaces its type's. Behind an interface or union, the strictest member holds. */
function combine(field: Hint, type: Hint, members: Hint[]): Hint {
  const maxAge = field.maxAge ?? type.maxAge;
  const windowsFrom = field.maxAge === undefined ? type : {};
  return {
    maxAge: maxAge && Math.min(maxAge, ...members.map((member) => member.maxAge ?? Infinity)),
    scope: members.some(({ scope }) => scope === 'PRIVATE')
      ? 'PRIVATE'
      : (field.scope ?? type.scope),
    inheritMaxAge: field.inheritMaxAge || type.inheritMaxAge,
    staleWhileRevalidate: field.staleWhileRevalidate ?? windowsFrom.staleWhileRevalidate,
    staleIfError: field.staleIfError ?? windowsFrom.staleIfError,
  };
}

function policyOf(label: string, hint: Hint): Policy {
  return {
    label,
    maxAge: (hint.maxAge ?? 0) * 1000,
    staleWhileRevalidate: (hint.staleWhileRevalidate ?? 0) * 1000,
    staleIfError: (hint.staleIfError ?? 0) * 1000,
  };
}

/** The fields of the objects that a field can return. */
export function childrenOf({ schema, fields }: SchemaPlan, { returns }: FieldPlan): FieldPlan[] {
  const objects = isAbstractType(returns) ? schema.getPossibleTypes(returns) : [returns];
  return objects
    .filter(isObjectType)
    .flatMap((type) => Object.keys(type.getFields()).map((name) => `${type.name}.${name}`))
    .flatMap((coordinate) => fields.get(coordinate) ?? []);
}

/** The fields that a query can reach through fields that all pass the test. */
export function reachableFields(
  plan: SchemaPlan,
  passes: (field: FieldPlan) => boolean = () => true,
): Set<FieldPlan> {
  const query = plan.schema.getQueryType();
  const roots = [...plan.fields.values()].filter(({ parent }) => parent === query);
  const reached = new Set(roots.filter(passes));
  for (const field of reached) {
    for (const child of childrenOf(plan, field).filter(passes)) reached.add(child);
  }
  return reached;
}

function inheritPolicies(plan: SchemaPlan): void {
  const shortestFirst = [...reachableFields(plan)]
    .filter((field) => !field.inherits)
    .sort((one, other) => one.policy.maxAge - other.policy.maxAge);
  const assigned = new Set<FieldPlan>();
  const passDown = (parent: FieldPlan) => {
    for (const child of childrenOf(plan, parent)) {
      if (!child.inherits || assigned.has(child)) continue;
      assigned.add(child);
      child.policy = { ...parent.policy, label: child.coordinate };
      passDown(child);
    }
  };
  shortestFirst.forEach(passDown);
}

/** Some schemas group their mutations under a namespace, so a write need not be at the root. */
function markWriters(plan: SchemaPlan): void {
  const readable = reachableFields(plan);
  for (const field of plan.fields.values()) {
    const takesInput = field.field.args.length > 0 || field.invalidates.length > 0;
    field.writes =
      field.parent === plan.schema.getMutationType() ||
      (!readable.has(field) && !field.isRoot && field.hasResolver && takesInput);
  }
}
