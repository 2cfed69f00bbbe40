import {
  getDirectiveValues,
  getNamedType,
  getNullableType,
  GraphQLIncludeDirective,
  GraphQLSkipDirective,
  isAbstractType,
  isLeafType,
  isListType,
  isNonNullType,
  isObjectType,
  Kind,
  SchemaMetaFieldDef,
  TypeMetaFieldDef,
  TypeNameMetaFieldDef,
  type FieldNode,
  type FragmentDefinitionNode,
  type GraphQLAbstractType,
  type GraphQLField,
  type GraphQLLeafType,
  type GraphQLObjectType,
  type GraphQLOutputType,
  type GraphQLSchema,
  type NamedTypeNode,
  type ResponsePath,
  type SelectionNode,
  type SelectionSetNode,
} from 'graphql';
import { costOfText, type Prices } from '../limits/cost.js';
import { planArguments, type CoerceArguments, type Values } from './inputs.js';

export type Fragments = Record<string, FragmentDefinitionNode>;

/** An output type, with the questions that completion asks of it answered ahead. */
export type Shape = { readonly nonNull: boolean } & (
  | { readonly kind: 'leaf'; readonly of: GraphQLLeafType }
  | { readonly kind: 'object'; readonly of: GraphQLObjectType }
  | { readonly kind: 'abstract'; readonly of: GraphQLAbstractType }
  | { readonly kind: 'list'; readonly of: Shape }
);

/** One key of a response, on one object type. */
export interface PlannedField {
  /** Its number within the plan. */
  readonly id: number;
  readonly key: string;
  readonly name: string;
  readonly parentType: GraphQLObjectType;
  /** Its `resolve` is read at each call, since plugins wrap resolvers in place at any time. */
  readonly definition: GraphQLField<unknown, unknown>;
  readonly nodes: readonly FieldNode[];
  readonly coerceArguments: CoerceArguments | undefined;
  readonly shape: Shape;
  /** Whether `resolveType` or `isTypeOf` will be given the field's `info`. */
  readonly checksType: boolean;
  /** What each of its values costs. */
  readonly price: number;
  /** Its own selection, for each object type that it has returned so far. */
  readonly selections: Selection[];
}

/** The fields to execute on an object of one type, in the response's order. */
export interface Selection {
  readonly type: GraphQLObjectType;
  readonly fields: readonly PlannedField[];
  readonly cost: number;
  /** On a plain object, the alias `__proto__` would set the prototype. */
  readonly hasProtoKey: boolean;
  compiled:
    | ((execution: object, source: Values, path: ResponsePath | undefined) => unknown)
    | undefined;
}

/** Compiling costs several runs' time, so one-off operations are only interpreted. */
const COMPILE_AT_RUN = 3;

/**
 * What can be worked out about an operation before any data is seen, for one outcome of its `@skip`
 * and `@include` conditions. Each selection is collected when a run first reaches it.
 */
export class Plan {
  /** Whether it has run often enough to be worth compiling. */
  recurs = false;
  private runs = 0;
  private fieldCount = 0;
  private root: Selection | undefined;

  constructor(
    private readonly schema: GraphQLSchema,
    private readonly fragments: Fragments,
    private readonly conditions: Values,
    private readonly prices: Prices,
    private readonly onGrowth: (fields: number) => void,
  ) {}

  /** Called once for each run. */
  rootSelection(type: GraphQLObjectType, set: SelectionSetNode): Selection {
    this.recurs ||= ++this.runs >= COMPILE_AT_RUN;
    return (this.root ??= this.select(type, [set]));
  }

  selectionOf(field: PlannedField, type: GraphQLObjectType): Selection {
    for (const known of field.selections) if (known.type === type) return known;
    const selection = this.select(
      type,
      field.nodes.flatMap((node) => node.selectionSet ?? []),
    );
    field.selections.push(selection);
    return selection;
  }

  private select(type: GraphQLObjectType, sets: readonly SelectionSetNode[]): Selection {
    const collected = this.collectFields(type, sets);
    const fields = [...collected].flatMap(([key, nodes]) => this.planField(type, key, nodes) ?? []);
    const cost = fields.reduce((sum, { key, price }) => sum + price + costOfText(key), 0);
    this.onGrowth(1 + fields.length);
    return { type, fields, cost, hasProtoKey: collected.has('__proto__'), compiled: undefined };
  }

  /** The specification's CollectFields. */
  private collectFields(type: GraphQLObjectType, sets: readonly SelectionSetNode[]) {
    const collected = new Map<string, [FieldNode, ...FieldNode[]]>();
    const visited = new Set<string>();
    const collect = ({ selections }: SelectionSetNode) => {
      for (const node of selections) {
        if (node.kind === Kind.FRAGMENT_SPREAD && visited.has(node.name.value)) continue;
        if (!this.isIncluded(node)) continue;
        if (node.kind === Kind.FIELD) {
          const key = (node.alias ?? node.name).value;
          const nodes = collected.get(key);
          if (nodes) nodes.push(node);
          else collected.set(key, [node]);
        } else if (node.kind === Kind.INLINE_FRAGMENT) {
          if (this.applies(node.typeCondition, type)) collect(node.selectionSet);
        } else {
          visited.add(node.name.value);
          const fragment = this.fragments[node.name.value];
          if (fragment && this.applies(fragment.typeCondition, type)) {
            collect(fragment.selectionSet);
          }
        }
      }
    };
    sets.forEach(collect);
    return collected;
  }

  private isIncluded(node: SelectionNode): boolean {
    return (
      getDirectiveValues(GraphQLSkipDirective, node, this.conditions)?.['if'] !== true &&
      getDirectiveValues(GraphQLIncludeDirective, node, this.conditions)?.['if'] !== false
    );
  }

  private applies(condition: NamedTypeNode | undefined, type: GraphQLObjectType): boolean {
    if (!condition) return true;
    const named = this.schema.getType(condition.name.value);
    return named === type || (isAbstractType(named) && this.schema.isSubType(named, type));
  }

  private planField(
    parentType: GraphQLObjectType,
    key: string,
    nodes: readonly [FieldNode, ...FieldNode[]],
  ): PlannedField | undefined {
    const definition = this.definitionOf(parentType, nodes[0].name.value);
    if (!definition) return undefined;
    const named = getNamedType(definition.type);
    return {
      id: this.fieldCount++,
      key,
      name: definition.name,
      parentType,
      definition,
      nodes,
      coerceArguments: definition.args.length > 0 ? planArguments(definition, nodes[0]) : undefined,
      shape: shapeOf(definition.type),
      checksType: isObjectType(named) ? Boolean(named.isTypeOf) : isAbstractType(named),
      price: this.prices.ofFieldIn(parentType),
      selections: [],
    };
  }

  private definitionOf(type: GraphQLObjectType, name: string) {
    if (name === TypeNameMetaFieldDef.name) return TypeNameMetaFieldDef;
    if (type === this.schema.getQueryType()) {
      if (name === SchemaMetaFieldDef.name) return SchemaMetaFieldDef;
      if (name === TypeMetaFieldDef.name) return TypeMetaFieldDef;
    }
    return type.getFields()[name];
  }
}

export const pathOf = (
  { key, parentType }: PlannedField,
  prev: ResponsePath | undefined,
): ResponsePath => ({ prev, key, typename: parentType.name });

const shapes = new WeakMap<GraphQLOutputType, Shape>();

function shapeOf(type: GraphQLOutputType): Shape {
  let shape = shapes.get(type);
  if (shape) return shape;
  const nonNull = isNonNullType(type);
  const of = getNullableType(type);
  if (isListType(of)) shape = { nonNull, kind: 'list', of: shapeOf(of.ofType) };
  else if (isLeafType(of)) shape = { nonNull, kind: 'leaf', of };
  else if (isObjectType(of)) shape = { nonNull, kind: 'object', of };
  else shape = { nonNull, kind: 'abstract', of };
  shapes.set(type, shape);
  return shape;
}
