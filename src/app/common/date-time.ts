import { GraphQLError, GraphQLScalarType } from 'graphql';

/** Resolvers parse the text (see `instant`): unlike a scalar, they can name the field at fault. */
export const DateTime = new GraphQLScalarType({
  name: 'DateTime',
  serialize(value) {
    if (value instanceof Date) return value.toISOString();
    throw new TypeError(`Expected a Date, received ${typeof value}.`);
  },
  parseValue(value) {
    if (typeof value === 'string') return value;
    throw new GraphQLError('DateTime must be a string, such as "2030-05-01T20:00:00-03:00".');
  },
});
