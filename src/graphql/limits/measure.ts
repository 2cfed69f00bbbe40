import {
  getNamedType,
  getNullableType,
  isListType,
  Kind,
  valueFromASTUntyped,
  type DocumentNode,
  type FieldNode,
  type FragmentDefinitionNode,
  type GraphQLField,
  type GraphQLNamedType,
  type GraphQLSchema,
  type GraphQLType,
  type OperationDefinitionNode,
  type SelectionSetNode,
  type ValueNode,
} from 'graphql';

export interface Measures {
  readonly depth: number;
  readonly aliases: number;
  /** The fields in the result, if every list is as long as was asked. */
  readonly cost: number;
  readonly dependsOnVariables: boolean;
}

/** The length of a list that no argument sizes. */
const ASSUMED_LENGTH = 10;
const SIZE_NAMES = ['first', 'last', 'limit', 'take', 'pageSize', 'perPage'];

/** A selection costs `fixed + perItem * n`, where a field further up, such as a connection, gives n. */
interface Tally {
  depth: number;
  aliases: number;
  fixed: number;
  perItem: number;
}

/** Measures a valid operation. Each fragment is read once, however often it is spread. */
export function measure(
  schema: GraphQLSchema,
  document: DocumentNode,
  operation: OperationDefinitionNode,
  variables: Record<string, unknown>,
): Measures {
  const fragments = new Map<string, FragmentDefinitionNode | Tally>();
  for (const node of document.definitions) {
    if (node.kind === Kind.FRAGMENT_DEFINITION) fragments.set(node.name.value, node);
  }
  let values: Record<string, unknown> | undefined;

  function valueOf(node: ValueNode): unknown {
    if (node.kind === Kind.VARIABLE || node.kind === Kind.OBJECT) {
      values ??= withDefaults(operation, variables);
    }
    return valueFromASTUntyped(node, values);
  }

  function sizeOf(field: GraphQLField<unknown, unknown>, node: FieldNode): number | undefined {
    let size = 0;
    for (const { name, type, defaultValue } of field.args) {
      const isSize = SIZE_NAMES.includes(name);
      const isKeys = dimensionsOf(type) > 0 && dimensionsOf(field.type) > 0;
      const inputs = fieldsOf(getNamedType(type));
      const nestedSizes = SIZE_NAMES.filter((inner) => inputs?.[inner]);
      if (!isSize && !isKeys && nestedSizes.length === 0) continue;

      const given = node.arguments?.find((argument) => argument.name.value === name);
      const value = (given && valueOf(given.value)) ?? defaultValue;
      if (isKeys && Array.isArray(value) && value.length > ASSUMED_LENGTH) {
        size = Math.max(size, value.length);
      }
      const nested = nestedSizes.map(
        (inner) =>
          (value as Record<string, unknown> | undefined)?.[inner] ?? inputs?.[inner]?.defaultValue,
      );
      for (const asked of isSize ? [value, ...nested] : nested) {
        // Some sources read a negative size as counting from the end.
        if (typeof asked !== 'object') size = Math.max(size, Math.abs(Number(asked)) || 0);
      }
    }
    return size > 0 ? Math.ceil(size) : undefined;
  }

  function tallyField(parent: GraphQLNamedType | undefined, node: FieldNode): Tally {
    const field = fieldsOf(parent)?.[node.name.value] as GraphQLField<unknown, unknown> | undefined;
    const inner = tallySet(field && getNamedType(field.type), node.selectionSet);
    const aliases = inner.aliases + (node.alias ? 1 : 0);
    const whole = 1 + inner.fixed + inner.perItem * ASSUMED_LENGTH;
    if (!field) {
      // Introspection is as deep as tools need, and its lists are as long as the schema makes them.
      const copies = node.name.value === '__schema' ? ASSUMED_LENGTH : 1;
      return { depth: 1, aliases, fixed: copies * (1 + inner.fixed + inner.perItem), perItem: 0 };
    }

    const depth = inner.depth + 1;
    const size = sizeOf(field, node);
    const dimensions = dimensionsOf(field.type);
    const [fixed, perItem] =
      dimensions > 0
        ? [0, whole * ASSUMED_LENGTH ** (dimensions - 1)]
        : [1 + inner.fixed, inner.perItem];
    return size === undefined
      ? { depth, aliases, fixed, perItem }
      : { depth, aliases, fixed: fixed + (perItem && perItem * size), perItem: 0 };
  }

  function tallyFragment(name: string): Tally {
    const known = fragments.get(name);
    if (known && !('kind' in known)) return known;
    const tally = tallySet(known && typeNamed(known), known?.selectionSet);
    fragments.set(name, tally);
    return tally;
  }

  function typeNamed({ typeCondition }: Partial<Pick<FragmentDefinitionNode, 'typeCondition'>>) {
    const name = typeCondition?.name.value;
    return name && !name.startsWith('__') ? (schema.getType(name) ?? undefined) : undefined;
  }

  function tallySet(type: GraphQLNamedType | undefined, set: SelectionSetNode | undefined): Tally {
    const total = { depth: 0, aliases: 0, fixed: 0, perItem: 0 };
    for (const node of set?.selections ?? []) {
      const part =
        node.kind === Kind.FIELD
          ? tallyField(type, node)
          : node.kind === Kind.FRAGMENT_SPREAD
            ? tallyFragment(node.name.value)
            : tallySet(typeNamed(node) ?? type, node.selectionSet);
      total.depth = Math.max(total.depth, part.depth);
      total.aliases += part.aliases;
      total.fixed += part.fixed;
      total.perItem += part.perItem;
    }
    return total;
  }

  const root = schema.getRootType(operation.operation) ?? undefined;
  const { depth, aliases, fixed, perItem } = tallySet(root, operation.selectionSet);
  const cost = fixed + perItem * ASSUMED_LENGTH;
  return { depth, aliases, cost, dependsOnVariables: values !== undefined };
}

function fieldsOf(
  type: GraphQLNamedType | undefined,
): Record<string, { name: string; defaultValue?: unknown }> | undefined {
  return type && 'getFields' in type ? type.getFields() : undefined;
}

function dimensionsOf(type: GraphQLType): number {
  const nullable = getNullableType(type);
  return isListType(nullable) ? 1 + dimensionsOf(nullable.ofType) : 0;
}

function withDefaults(operation: OperationDefinitionNode, variables: Record<string, unknown>) {
  const values: Record<string, unknown> = Object.create(null);
  for (const { variable, defaultValue } of operation.variableDefinitions ?? []) {
    const name = variable.name.value;
    values[name] = Object.hasOwn(variables, name)
      ? variables[name]
      : defaultValue && valueFromASTUntyped(defaultValue);
  }
  return values;
}
