import {
  getNullableType,
  isLeafType,
  isListType,
  isNonNullType,
  isObjectType,
  type GraphQLLeafType,
  type GraphQLOutputType,
} from 'graphql';

/**
 * Whether a value, and the plain properties in it, can be sent as this type. Execution finds text
 * in an Int only after the resolver has returned, too late to keep that error out of the cache.
 */
export function fitsType(
  value: unknown,
  type: GraphQLOutputType,
  isProperty: (coordinate: string) => boolean,
): boolean {
  const seen = new Set<unknown>();
  const fits = (part: unknown, declared: GraphQLOutputType): boolean => {
    if (part === null || part === undefined) return !isNonNullType(declared);
    const expected = getNullableType(declared);
    if (isLeafType(expected)) return serializes(expected, part);
    if (isListType(expected)) {
      return Array.isArray(part)
        ? part.every((item) => fits(item, expected.ofType))
        : part instanceof Object && Symbol.iterator in part;
    }
    if (!isObjectType(expected) || seen.has(part)) return true;
    seen.add(part);
    return Object.values(expected.getFields()).every((field) => {
      if (!isProperty(`${expected.name}.${field.name}`)) return true;
      const property = (part as Record<string, unknown>)[field.name];
      // A resolver may leave out what its clients never select.
      return property === undefined || fits(property, field.type);
    });
  };
  return fits(value, type);
}

function serializes(type: GraphQLLeafType, value: unknown): boolean {
  try {
    return (type.serialize(value) ?? undefined) !== undefined;
  } catch {
    return false;
  }
}
