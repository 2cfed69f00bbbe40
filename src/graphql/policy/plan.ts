import {
  getNamedType,
  isAbstractType,
  isCompositeType,
  isEnumType,
  isIntrospectionType,
  isObjectType,
  type GraphQLField,
  type GraphQLNamedType,
  type GraphQLObjectType,
  type GraphQLSchema,
} from 'graphql';
import type { Policy } from '../../engine/entry.js';
import { parseTagTemplate, type TagTemplate } from '../../common/tags.js';
import { faultOfNames } from './field-tags.js';
import {
  directiveArguments,
  DURATIONS,
  faultOf,
  hintOf,
  type Definition,
  type Hint,
  type Overrides,
} from './hints.js';
import { locationOf, type Mistake } from './mistakes.js';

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
  /** It has no hint, and its lifetime is `defaultMaxAge`. */
  defaulted: boolean;
  readonly private: boolean;
  readonly tags: readonly TagTemplate[];
  readonly invalidates: readonly TagTemplate[];
  readonly writeBehind: boolean;
  /** A root field of a mutation, or one beneath it that has `@invalidates`. */
  writes: boolean;
  /** A loader names this field, or its type, in `serves`. */
  served: boolean;
  /** Nothing emits one of its tags, so it is not cached. */
  hasDeadTag: boolean;
  /** For a subgraph's `_entities`: the field as it would be if it returned each type alone. */
  readonly entities?: ReadonlyMap<string, FieldPlan>;
}

export interface PlanOptions {
  /** Hints that replace the schema's. */
  overrides?: Overrides;
  /** Seconds for which a response is kept, for its own caller, where its fields have no hint. */
  defaultMaxAge?: number;
}

/** The other fields are plain properties, which the operation's text accounts for. */
export const isWrapped = ({ hasResolver, tags, invalidates }: FieldPlan): boolean =>
  hasResolver || tags.length > 0 || invalidates.length > 0;

export interface SchemaPlan {
  readonly schema: GraphQLSchema;
  readonly isSubgraph: boolean;
  readonly fields: Map<string, FieldPlan>;
  /** The policy of every field and composite type, by coordinate. */
  readonly policies: Map<string, Policy>;
  readonly privateCoordinates: Set<string>;
  /** The values of enums that are objects, and so are known by their identity. */
  readonly enumObjects: Map<string, unknown>;
  readonly mistakes: Mistake[];
}

/** Works out each field's policy by Apollo's rules, and collects what is wrong with the hints. */
export function planSchema(
  schema: GraphQLSchema,
  { overrides = {}, defaultMaxAge = 0 }: PlanOptions = {},
  vary: readonly string[] = [],
): SchemaPlan {
  const plan: SchemaPlan = {
    schema,
    isSubgraph: '_service' in (schema.getQueryType()?.getFields() ?? {}),
    fields: new Map(),
    policies: new Map(),
    privateCoordinates: new Set(),
    enumObjects: enumObjectsOf(schema),
    mistakes: [],
  };
  const report = (coordinate: string, definition: Definition, message: string | undefined) =>
    message && plan.mistakes.push({ coordinate, message, location: locationOf(definition) });
  const types = Object.values(schema.getTypeMap())
    .filter(isCompositeType)
    .filter((type) => !isIntrospectionType(type));
  const roots = [schema.getQueryType(), schema.getMutationType(), schema.getSubscriptionType()];

  const typeHints = new Map<GraphQLNamedType, Hint>();
  for (const type of types) {
    const hint = hintOf(type, overrides[type.name]);
    report(type.name, type, faultOf(hint, 'type'));
    typeHints.set(type, hint);
    if (hint.scope === 'PRIVATE') plan.privateCoordinates.add(type.name);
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
        const promised = declared && hintOf(declared, undefined);
        if (promised)
          report(`${contract.name}.${field.name}`, declared, faultOf(promised, 'field'));
        return (
          promised && [promised, typeHints.get(contract)].some((one) => one?.scope === 'PRIVATE')
        );
      });
      const inherits = hint.maxAge === undefined && mayInherit && !isRoot;
      const defaulted = hint.maxAge === undefined && !inherits && defaultMaxAge > 0;
      const isPrivate =
        hint.scope === 'PRIVATE' ||
        typeHints.get(parent)?.scope === 'PRIVATE' ||
        privateByInterface;
      if (isPrivate) plan.privateCoordinates.add(coordinate);
      const tags = templatesOf(own.tags);
      const invalidates = templatesOf(directiveArguments(field, 'invalidates')?.['tags']);
      report(coordinate, field, faultOfNames(field, tags, vary, isRoot ? 'root' : 'nested'));
      report(coordinate, field, faultOfNames(field, invalidates, vary, 'invalidates'));
      plan.fields.set(coordinate, {
        coordinate,
        parent,
        field,
        returns,
        hasResolver: field.resolve !== undefined,
        isRoot,
        inherits,
        policy: policyOf(coordinate, defaulted ? { ...hint, maxAge: defaultMaxAge } : hint),
        defaulted,
        private: isPrivate,
        tags,
        invalidates,
        writeBehind: directiveArguments(field, 'writeBehind') !== undefined,
        writes: false,
        served: false,
        hasDeadTag: false,
      });
    }
  }

  if (!overrides[ENTITIES]) planEntities(plan, typeHints, defaultMaxAge);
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

const ENTITIES = 'Query._entities';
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

/** `_entities` takes no hint. Each call has the policy of the types that it asks for. */
function planEntities(plan: SchemaPlan, hints: Map<GraphQLNamedType, Hint>, defaultMaxAge: number) {
  const { schema, fields, privateCoordinates } = plan;
  const field = fields.get(ENTITIES);
  if (!field || !isAbstractType(field.returns)) return;
  const objects = schema.getPossibleTypes(field.returns);
  const entities = new Map<string, FieldPlan>();
  for (const returns of [...objects, ...objects.flatMap((type) => type.getInterfaces())]) {
    const members = isAbstractType(returns) ? schema.getPossibleTypes(returns) : [];
    const hint = combine(
      {},
      hints.get(returns) ?? {},
      members.map((one) => hints.get(one) ?? {}),
    );
    const defaulted = hint.maxAge === undefined && defaultMaxAge > 0;
    const policy = policyOf(returns.name, { ...hint, maxAge: hint.maxAge ?? defaultMaxAge });
    const isPrivate = hint.scope === 'PRIVATE';
    entities.set(returns.name, { ...field, returns, policy, defaulted, private: isPrivate });
  }
  const longest = (name: (typeof DURATIONS)[number]) =>
    Math.max(0, ...[...entities.values()].map(({ policy }) => policy[name] / 1000));
  const loosest = Object.fromEntries(DURATIONS.map((name) => [name, longest(name)]));
  const policy = policyOf(field.coordinate, loosest);
  fields.set(field.coordinate, { ...field, policy, defaulted: false, private: false, entities });
  privateCoordinates.delete(field.coordinate);
}

function enumObjectsOf(schema: GraphQLSchema): Map<string, unknown> {
  const values = Object.values(schema.getTypeMap())
    .filter(isEnumType)
    .flatMap((type) => type.getValues().map(({ name, value }) => [`${type.name}.${name}`, value]));
  return new Map(values.filter(([, value]) => Object(value) === value) as [string, unknown][]);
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
    .flatMap((field) => [...(field.entities?.values() ?? [field])])
    .sort((one, other) => one.policy.maxAge - other.policy.maxAge);
  const assigned = new Set<FieldPlan>();
  const passDown = (parent: FieldPlan) => {
    for (const child of childrenOf(plan, parent)) {
      if (!child.inherits || assigned.has(child)) continue;
      assigned.add(child);
      child.policy = { ...parent.policy, label: child.coordinate };
      child.defaulted = parent.defaulted;
      passDown(child);
    }
  };
  shortestFirst.forEach(passDown);
}

/** Some schemas group their mutations under a namespace, so a write need not be at the root. */
function markWriters(plan: SchemaPlan): void {
  const readable = reachableFields(plan);
  for (const field of plan.fields.values()) {
    field.writes =
      field.parent === plan.schema.getMutationType() ||
      (!readable.has(field) && !field.isRoot && field.invalidates.length > 0);
  }
}
