import { setImmediate as nextTurn } from 'node:timers/promises';
import { makeExecutableSchema } from '@graphql-tools/schema';
import {
  getNullableType,
  GraphQLError,
  GraphQLScalarType,
  isAbstractType,
  isListType,
  isObjectType,
  responsePathAsArray,
  valueFromASTUntyped,
  type GraphQLObjectType,
  type GraphQLOutputType,
  type GraphQLResolveInfo,
  type GraphQLSchema,
} from 'graphql';
import { directives, type createCache } from '../../src/index.js';
import { Random } from './random.js';
import { isRowStyle, OBJECTS, type Design, type Field, type Style } from './schema.js';

const UNITS = { METRE: { metres: 1 }, MILE: { metres: 1609 } };

function parseStamp(value: unknown): Date {
  if (typeof value !== 'number') throw new GraphQLError('A stamp is a number.');
  return new Date(value);
}

const scalars = () => ({
  JSON: new GraphQLScalarType({ name: 'JSON' }),
  Stamp: new GraphQLScalarType({
    name: 'Stamp',
    serialize: (date: any) => date.getTime(),
    parseValue: parseStamp,
    parseLiteral: (node) => parseStamp(valueFromASTUntyped(node)),
  }),
  Code: new GraphQLScalarType({
    name: 'Code',
    serialize(code) {
      if (code === 'nothing') return undefined;
      if (typeof code === 'number') return `code ${code}`;
      throw new GraphQLError('Not a code.', { extensions: { code: 'BAD_CODE' } });
    },
  }),
  Unit: UNITS,
});

/** Shows the order of keys, and tells a missing value from null. */
const describe = (args: object) =>
  JSON.stringify(args, (_, value) => (value === undefined ? 'undefined' : value));

/**
 * A design brought to life. Each value follows from the row, the field, the arguments and perhaps
 * the request, so two apps of one design agree whatever either was asked before.
 */
export class App {
  readonly schema: GraphQLSchema;
  /** The app's functions that were called, in order. */
  calls: string[] = [];
  private waiting = 0;

  constructor(
    private readonly design: Design,
    private readonly cache?: ReturnType<typeof createCache<any>>,
  ) {
    const resolvers: any = { ...scalars(), Node: {}, Either: {} };
    for (const [owner, fields] of Object.entries(design.fields)) {
      const own = fields.filter(({ style }) => !isRowStyle(style));
      resolvers[owner] = Object.fromEntries(own.map((f) => [f.name, this.resolverOf(owner, f)]));
    }
    if (design.typeResolution === 'resolveType') {
      resolvers.Node.__resolveType = resolvers.Either.__resolveType = this.resolveType;
    } else if (design.typeResolution === 'isTypeOf') {
      for (const owner of OBJECTS) resolvers[owner].__isTypeOf = this.isTypeOf(owner);
    }
    this.schema = makeExecutableSchema({ typeDefs: [directives, design.typeDefs], resolvers });
  }

  /** Resolves once the work that a failed request has left running is over. */
  async idle(): Promise<void> {
    do await nextTurn();
    while (this.waiting > 0);
  }

  private note(what: string, info: GraphQLResolveInfo): void {
    const { path, parentType, fieldNodes } = info;
    const place = responsePathAsArray(path).join('.');
    this.calls.push(`${parentType.name} ${what} at ${place} (${fieldNodes.length})`);
  }

  private resolverOf(owner: string, field: Field) {
    const loader =
      field.style === 'loader' &&
      this.cache?.loader({
        name: `${owner}-${field.name}`,
        loadOne: async (key: string) => this.valueOf(owner, field, key),
      });
    return (parent: any, args: any, context: any, info: GraphQLResolveInfo) => {
      const key = `${parent?.id} ${describe(args)} ${read(field, context, info)}`;
      this.note(key, info);
      // Each call must have arguments of its own.
      args.seen = true;
      if (loader) return loader.load(context, key);
      return this.deliver(field.style, key, () => this.valueOf(owner, field, key));
    };
  }

  private readonly resolveType = (row: any, _: unknown, info: GraphQLResolveInfo) => {
    this.note('resolveType', info);
    return this.deliver('varies', `type ${row.id}`, () => {
      const random = new Random(`resolve ${row.id}`);
      if (!random.chance(this.design.faultRate)) return row.kind;
      return random.pick([undefined, 'Missing', 'Size', 'Query', 7, null]) ?? fail(random, row.id);
    });
  };

  private isTypeOf(owner: string) {
    return (row: any, _: unknown, info: GraphQLResolveInfo) => {
      this.note(`isTypeOf ${owner}`, info);
      return this.deliver('varies', `is ${owner} ${row.id}`, () => {
        const random = new Random(`check ${owner} ${row.id}`);
        if (!random.chance(this.design.faultRate / 2)) return row.kind === owner;
        return random.chance(0.5) ? fail(random, row.id) : false;
      });
    };
  }

  /** Gives a value, or throws its error, at once or in one of several later ways. */
  private deliver(style: Style, key: string, make: () => unknown): unknown {
    if (style === 'sync') return make();
    const random = new Random(`deliver ${key}`);
    if (style === 'thenable') {
      // Lazy, as Prisma's are.
      let started: Promise<unknown>;
      // oxlint-disable-next-line unicorn/no-thenable
      return { then: (...next: any[]) => (started ??= Promise.resolve().then(make)).then(...next) };
    }
    if (style === 'slow') {
      this.waiting++;
      return nextTurn()
        .finally(() => this.waiting--)
        .then(make);
    }
    if (style === 'async' || style === 'loader') {
      let promise = Promise.resolve();
      for (let ticks = random.int(0, 6); ticks > 0; ticks--) promise = promise.then();
      return random.chance(0.3) ? (async () => make())() : promise.then(make);
    }
    return this.deliver(random.pick(['sync', 'sync', 'sync', 'async', 'slow']), key, make);
  }

  private valueOf(owner: string, field: Field, key: string): unknown {
    const { type } = (this.schema.getType(owner) as GraphQLObjectType).getFields()[field.name];
    const seed = `${owner}.${field.name} ${key}`;
    const random = new Random(seed);
    if (field.style !== 'property' && random.chance(this.design.faultRate / 2)) fail(random, seed);
    return this.valueOfType(type, seed, field.style);
  }

  private valueOfType(wrapped: GraphQLOutputType, seed: string, style: Style): unknown {
    const random = new Random(`value ${seed}`);
    const type = getNullableType(wrapped);
    if (random.chance(this.design.faultRate)) {
      return random.pick([null, undefined, new Error(`Returned for ${seed}`), 'nothing', 1.5, {}]);
    }
    if (type === wrapped && random.chance(0.1)) return random.pick([null, undefined]);

    if (isListType(type)) {
      const hasPromises = style !== 'property' && random.chance(0.25);
      const items = random.several(0, 3, (index) => {
        const make = () => this.valueOfType(type.ofType, `${seed}[${index}]`, style);
        if (!hasPromises || random.chance(0.3)) return make();
        const fails = random.chance(this.design.faultRate);
        const item = this.deliver(random.pick(['async', 'slow']), `${seed}[${index}]`, () =>
          fails ? fail(new Random(seed), seed) : make(),
        );
        // A row's list may never be asked for.
        return isRowStyle(style) ? handled(item) : item;
      });
      // Only a list that is made for each call can be one that is read just once.
      if (!isRowStyle(style) && style !== 'loader' && random.chance(0.08)) return items.values();
      return random.chance(0.08) ? new Set(items) : items;
    }
    if (isObjectType(type)) return this.rowOf(type.name, random);
    if (isAbstractType(type)) {
      return this.rowOf(random.pick(this.schema.getPossibleTypes(type)).name, random);
    }
    const number = random.int(-5, 99);
    const leaves: Record<string, unknown[]> = {
      Int: [number, number, `${number}`, true],
      Float: [number / 4, number],
      String: [seed, seed, `“${number}” \u{1F600}\n`, number],
      Boolean: [true, false, number],
      ID: [number, `id ${number}`],
      Size: ['SMALL', 'LARGE'],
      Unit: Object.values(UNITS),
      JSON: [{ z: seed, a: [number, null] }, number, [seed], false],
      Stamp: [new Date(number * 1000)],
      Code: [number],
    };
    return random.pick(leaves[type.name]);
  }

  /** There are few ids, so that requests meet the same rows. */
  private rowOf(owner: string, chooser: Random): object {
    const id = `${owner}${chooser.int(1, 6)}`;
    const random = new Random(id);
    const row: any = random.chance(0.1) ? new Row() : {};
    Object.assign(row, { id, kind: owner });
    if (this.design.typeResolution === '__typename') row.__typename = owner;

    for (const field of this.design.fields[owner]) {
      const { name } = field;
      const make = () => this.valueOf(owner, field, id);
      const style =
        field.style === 'varying'
          ? random.pick(['plain', 'plain', 'method', 'promise'])
          : field.style;
      if (style === 'property') row[name] = make();
      else if (style === 'plain')
        row[name] = this.valueOf(owner, { ...field, style: 'property' }, id);
      else if (style === 'promise') row[name] = handled(this.deliver('async', id + name, make));
      else if (style === 'getter')
        Object.defineProperty(row, name, { get: make, enumerable: random.chance(0.5) });
      else if (style === 'method') {
        const resolve = this.resolverOf(owner, { ...field, style: 'varies' });
        row[name] = function (this: unknown, args: any, context: any, info: GraphQLResolveInfo) {
          return resolve(this, args, context, info);
        };
      }
    }
    return row;
  }
}

class Row {}

export class BareContext {}

function read({ reads }: Field, context: any, info: any): unknown {
  if (reads === 'caller') return context.user;
  if (reads === 'vary') return context.locale;
  if (reads === 'undeclared') return context.device;
  if (reads === 'path') return info.path.key;
  if (reads === 'selection') return info.fieldNodes[0].selectionSet?.selections.length;
  if (reads === 'hint') {
    // Without Apollo, there is no cache control.
    if (!(context instanceof BareContext)) info.cacheControl.setCacheHint({ scope: 'PRIVATE' });
    return context.user;
  }
  return '';
}

function handled(value: unknown): unknown {
  if (value instanceof Promise) value.catch(() => {});
  return value;
}

function fail(random: Random, place: string): never {
  const message = `Thrown for ${place}`;
  throw random.pick([
    () => new Error(message),
    () => new Error(message),
    () => new GraphQLError(message, { extensions: { code: 'FORBIDDEN', detail: [1] } }),
    () => new GraphQLError(message, { extensions: { code: 'GONE', http: { status: 410 } } }),
    () => message,
  ])();
}
