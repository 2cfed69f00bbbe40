import {
  isScalarType,
  isSpecifiedScalarType,
  type GraphQLError,
  type GraphQLSchema,
} from 'graphql';
import { isObject } from './context/services.js';

/** How graphql-js words a value that does not fit its type. */
const MISFIT =
  /cannot represent|^Cannot return null for|^Expected (Iterable|value of type|`)|^Abstract type|^Runtime Object type/;

const thrownBySerialize = new WeakSet<object>();

/** Notes the errors of custom scalars, which can be worded in any way. */
export function watchScalars(schema: GraphQLSchema): void {
  for (const type of Object.values(schema.getTypeMap()).filter(isScalarType)) {
    const { serialize } = type;
    if (isSpecifiedScalarType(type)) continue;
    type.serialize = (value) => {
      try {
        return serialize.call(type, value);
      } catch (error) {
        if (isObject(error)) thrownBySerialize.add(error);
        throw error;
      }
    };
  }
}

/** Whether a resolver gave a value that could not be sent, such as text for an Int. */
export function isBadValue(error: GraphQLError): boolean {
  return MISFIT.test(error.message) || thrownBySerialize.has(error.originalError ?? error);
}
