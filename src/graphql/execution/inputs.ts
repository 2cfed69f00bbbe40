import {
  getArgumentValues,
  getNullableType,
  getVariableValues,
  isEnumType,
  isNonNullType,
  Kind,
  specifiedScalarTypes,
  typeFromAST,
  valueFromAST,
  type FieldNode,
  type GraphQLArgument,
  type GraphQLField,
  type GraphQLScalarType,
  type GraphQLSchema,
  type OperationDefinitionNode,
  type ValueNode,
} from 'graphql';

// Each function here takes a short way for the common, valid input. Anything else goes to
// graphql-js, so that every rule of coercion and every message is its own.

export type Values = Record<string, unknown>;

export type CoerceVariables = (given: Values) => ReturnType<typeof getVariableValues>;

/** The default of graphql-js. */
const MAX_COERCION_ERRORS = 50;

export function planVariables(
  schema: GraphQLSchema,
  { variableDefinitions: definitions = [] }: OperationDefinitionNode,
): CoerceVariables {
  const coerceInFull: CoerceVariables = (given) =>
    getVariableValues(schema, definitions, given, { maxErrors: MAX_COERCION_ERRORS });

  const variables: {
    name: string;
    scalar: GraphQLScalarType;
    required: boolean;
    fallback: unknown;
  }[] = [];
  for (const { variable, type: typeNode, defaultValue } of definitions) {
    const name = variable.name.value;
    const type = typeFromAST(schema, typeNode);
    const scalar = getNullableType(type);
    if (!isBuiltIn(scalar) || name === '__proto__') return coerceInFull;
    const fallback = valueFromAST(defaultValue, scalar);
    variables.push({ name, scalar, required: isNonNullType(type), fallback });
  }

  return (given) => {
    const coerced: Values = {};
    for (const { name, scalar, required, fallback } of variables) {
      if (!Object.hasOwn(given, name)) {
        if (fallback !== undefined) coerced[name] = fallback;
        else if (required) return coerceInFull(given);
        continue;
      }
      const value = given[name];
      if (value == null && required) return coerceInFull(given);
      try {
        coerced[name] = value == null ? null : scalar.parseValue(value);
      } catch {
        return coerceInFull(given);
      }
    }
    return { coerced };
  };
}

/** Gives a new object for each call, since a resolver may change its arguments. */
export type CoerceArguments = (variables: Values) => Values;

const INVALID = Symbol('invalid');

export function planArguments(
  field: GraphQLField<unknown, unknown>,
  node: FieldNode,
): CoerceArguments {
  const planned = field.args.map((argument) => {
    const given = node.arguments?.find(({ name }) => name.value === argument.name);
    return { name: argument.name, valueOf: planArgument(argument, given?.value) };
  });
  return (variables) => {
    const args: Values = {};
    for (const { name, valueOf } of planned) {
      const value = valueOf(variables);
      if (value === INVALID) return getArgumentValues(field, node, variables);
      if (value !== undefined) args[name] = value;
    }
    return args;
  };
}

/** The function gives undefined for an argument that is left out. */
function planArgument(
  { type, defaultValue }: GraphQLArgument,
  node: ValueNode | undefined,
): (variables: Values) => unknown {
  const required = isNonNullType(type);
  const whenAbsent = defaultValue === undefined && required ? INVALID : defaultValue;
  if (!node) return () => whenAbsent;

  if (node.kind === Kind.VARIABLE) {
    const name = node.name.value;
    return (variables) => {
      if (!Object.hasOwn(variables, name)) return whenAbsent;
      const value = variables[name];
      return value === undefined || (value === null && required) ? INVALID : value;
    };
  }

  const parse = (variables?: Values) => {
    const value = valueFromAST(node, type, variables);
    return value === undefined ? INVALID : value;
  };
  // A list, an input object or a custom scalar must be made anew for each call.
  const nullable = getNullableType(type);
  if (!isBuiltIn(nullable) && !isEnumType(nullable)) return parse;
  const constant = parse();
  return () => constant;
}

/** By identity, since a schema may put a scalar of its own under a built-in name. */
const isBuiltIn = (type: unknown): type is GraphQLScalarType =>
  specifiedScalarTypes.includes(type as GraphQLScalarType);
