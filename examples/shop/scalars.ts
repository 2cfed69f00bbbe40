import { Decimal } from 'decimal.js';
import { GraphQLError, GraphQLScalarType } from 'graphql';

function textScalar<Value extends Decimal | bigint>(
  name: string,
  pattern: RegExp,
  parse: (text: string) => Value,
  print: (value: Value) => string,
) {
  return new GraphQLScalarType({
    name,
    serialize: (value) => print(value as Value),
    parseValue(text) {
      if (typeof text === 'string' && pattern.test(text)) return parse(text);
      throw new GraphQLError(`Expected a ${name} in quotes, but got ${JSON.stringify(text)}.`);
    },
  });
}

export const scalars = {
  Decimal: textScalar(
    'Decimal',
    /^\d+(\.\d+)?$/,
    (text) => new Decimal(text),
    (amount) => amount.toFixed(),
  ),
  BigInt: textScalar('BigInt', /^-?\d+$/, BigInt, String),
};
