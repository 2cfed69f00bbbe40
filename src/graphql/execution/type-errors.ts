import {
  getNamedType,
  GraphQLError,
  isObjectType,
  type GraphQLAbstractType,
  type GraphQLObjectType,
  type GraphQLSchema,
} from 'graphql';
import { inspect } from 'graphql/jsutils/inspect.js';
import type { PlannedField } from './plan.js';

// The errors for a value that does not fit its type. Clients see these messages, so they match those
// of graphql-js to the letter.

const coordinateOf = ({ parentType, name }: PlannedField) => `${parentType.name}.${name}`;

export const nullError = (field: PlannedField) =>
  new Error(`Cannot return null for non-nullable field ${coordinateOf(field)}.`);

export const notIterableError = (field: PlannedField) =>
  new GraphQLError(`Expected Iterable, but did not find one for field "${coordinateOf(field)}".`);

export const serializeError = (field: PlannedField, value: unknown, serialized: unknown) =>
  new Error(
    `Expected \`${getNamedType(field.definition.type).name}.serialize(${inspect(value)})\` to return non-nullable value, returned: ${inspect(serialized)}`,
  );

export const wrongTypeError = ({ nodes }: PlannedField, type: GraphQLObjectType, value: unknown) =>
  new GraphQLError(`Expected value of type "${type.name}" but got: ${inspect(value)}.`, { nodes });

/** The object type that `resolveType` has named for `value`. Throws if it cannot be that. */
export function runtimeTypeOf(
  schema: GraphQLSchema,
  field: PlannedField,
  abstract: GraphQLAbstractType,
  name: unknown,
  value: unknown,
): GraphQLObjectType {
  const type = typeof name === 'string' ? schema.getType(name) : undefined;
  if (isObjectType(type) && schema.isSubType(abstract, type)) return type;

  const subject = `Abstract type "${abstract.name}"`;
  const unresolved = `${subject} must resolve to an Object type at runtime for field "${coordinateOf(field)}"`;
  let message: string;
  if (name == null) {
    message = `${unresolved}. Either the "${abstract.name}" type should provide a "resolveType" function or each possible type should provide an "isTypeOf" function.`;
  } else if (isObjectType(name)) {
    message =
      'Support for returning GraphQLObjectType from resolveType was removed in graphql-js@16.0.0 please return type name instead.';
  } else if (typeof name !== 'string') {
    message = `${unresolved} with value ${inspect(value)}, received "${inspect(name)}".`;
  } else if (!type) {
    message = `${subject} was resolved to a type "${name}" that does not exist inside the schema.`;
  } else if (!isObjectType(type)) {
    message = `${subject} was resolved to a non-object type "${name}".`;
  } else {
    message = `Runtime Object type "${name}" is not a possible type for "${abstract.name}".`;
  }
  throw new GraphQLError(message, { nodes: field.nodes });
}
