import {
  getNullableType,
  isEnumType,
  isInputObjectType,
  isListType,
  isRequiredArgument,
  type GraphQLArgument,
  type GraphQLInputType,
} from 'graphql';

/** Ends a resolver that would walk a stub's endless properties for ever. */
const MAX_READS = 20_000;
const MAX_INPUT_DEPTH = 3;
const FAR_FUTURE = new Date('2200-01-01');

/** Stands for any value that a resolver is given. */
export class Stubs {
  private reads = 0;

  /** A row, a list of one row, the text "1" or a date, as its reader pleases. */
  readonly data: object = new Proxy([], {
    get: (_, name) => {
      if (++this.reads > MAX_READS) throw new Error('it does not end on stand-in data');
      if (name === Symbol.toPrimitive || name === 'toJSON') return () => '1';
      if (name === 'length') return 1;
      // A part of a cursor or an id must not come out empty.
      if (name === 'slice') return () => this.data;
      for (const sample of [[this.data], '1', FAR_FUTURE]) {
        const method: unknown = Reflect.get(Object(sample), name);
        if (typeof method === 'function') return method.bind(sample);
      }
      return name === 'then' || typeof name === 'symbol' ? undefined : this.data;
    },
    has: () => true,
  });

  /** A client, such as an ORM, whose every call succeeds and reaches nothing. */
  readonly service: object = new Proxy(() => {}, {
    get: (_, name) => {
      if (name === 'then') return (resolve: (value: unknown) => void) => resolve(this.data);
      const value: unknown = Reflect.get(this.data, name);
      return typeof name === 'symbol' || name === 'toJSON' ? value : this.service;
    },
    apply: () => this.service,
  });
}

/** The required arguments alone, then with each optional one; with text as digits and as a word. */
export function sampleArguments(args: readonly GraphQLArgument[]): Record<string, unknown>[] {
  if (args.length === 0) return [{}];
  const optional = args.filter((argument) => !isRequiredArgument(argument));
  return ['1', 'sample'].flatMap((text) =>
    [undefined, ...optional].map((extra) =>
      Object.fromEntries(
        args.flatMap((argument) => {
          const isGiven = argument === extra || isRequiredArgument(argument);
          const value = isGiven ? sampleOf(argument.type, text, 0) : argument.defaultValue;
          return value === undefined ? [] : [[argument.name, value]];
        }),
      ),
    ),
  );
}

function sampleOf(given: GraphQLInputType, text: string, depth: number): unknown {
  const type = getNullableType(given);
  if (depth > MAX_INPUT_DEPTH) return undefined;
  if (isListType(type)) return [sampleOf(type.ofType, text, depth)];
  if (isEnumType(type)) return type.getValues()[0]?.value;
  if (isInputObjectType(type)) {
    const fields = Object.values(type.getFields());
    return Object.fromEntries(fields.map((one) => [one.name, sampleOf(one.type, text, depth + 1)]));
  }
  if (type.name === 'Boolean') return true;
  return type.name === 'Int' || type.name === 'Float' ? 1 : text;
}
