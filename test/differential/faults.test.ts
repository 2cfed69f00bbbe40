import { ApolloServer } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { GraphQLError, GraphQLScalarType } from 'graphql';
import { expect, test } from 'vitest';
import { createCache, directives } from '../../src/index.js';
import { defer } from '../support/index.js';

// What a compiler is apt to get wrong, by name. The seeded test finds the other forms.

const typeDefs = `
  scalar JSON
  scalar Code
  input Pick @oneOf { id: ID, name: String }
  input Range { least: Int! }
  interface Pet { name: String }
  type Cat implements Pet { name: String }
  union Checked = Dog
  type Dog { name: String }
  type Row { x: JSON, y: Int, next: Row, missing: Int! }
  type Query {
    echo(where: JSON, pick: Pick, range: Range): JSON
    pet(throws: Boolean): Pet
    checked: Checked
    list: [Int]
    strictList: [[Int]!]
    failsAfter(ticks: Int!): Int
    row(late: Boolean): Row
    code: Code
    batches: Int
  }
  type Mutation { echo(where: JSON): JSON }
`;

const logger = { info() {}, warn() {} };

function schemaOf() {
  const echo = (_: unknown, args: object) => args;
  const batches = new WeakMap<object, number>();
  const serialize = () => {
    throw new GraphQLError('No.', { extensions: { code: 'BAD_CODE' } });
  };
  const resolvers = {
    Code: new GraphQLScalarType({ name: 'Code', serialize }),
    Pet: {
      __resolveType({ throws }: any) {
        if (throws) throw new Error('No type.');
        return Promise.resolve('Cat');
      },
    },
    Dog: { __isTypeOf: async () => true },
    Query: {
      echo,
      pet: async (_: unknown, args: object) => ({ name: 'Tom', ...args }),
      checked: () => ({ name: 'Rex' }),
      list: () => [1, Promise.reject(new Error('No item.')), 3],
      strictList: () => [null, [Promise.reject(new Error('Nobody waits.'))]],
      async failsAfter(_: unknown, { ticks }: any) {
        for (let tick = 0; tick < ticks; tick++) await Promise.resolve();
        throw new Error('Failed.');
      },
      row: (_: unknown, { late }: any) => ({ x: late ? Promise.resolve(1) : 1, y: 2 }),
      code: () => 1,
      batches: (...[, , , { fieldNodes }]: any[]) =>
        batches.set(fieldNodes, (batches.get(fieldNodes) ?? 0) + 1).get(fieldNodes),
    },
    Row: { next: async (row: object) => row },
    Mutation: { echo },
  };
  return makeExecutableSchema({ typeDefs, resolvers });
}

async function start(options: object) {
  const apollo = new ApolloServer({
    ...(options as any),
    includeStacktraceInErrorResponses: false,
  });
  await apollo.start();
  defer(() => apollo.stop());
  return async (query: string, variables: object) => {
    const { http, body } = await apollo.executeOperation({ query, variables });
    return JSON.stringify([http.status, body]);
  };
}

test.each([
  [
    'a variable within JSON',
    'query($o: String) { echo(where: { owner: $o }) }',
    { o: 'a' },
    { o: 'b' },
  ],
  ['the same in a mutation', 'mutation($o: String) { echo(where: [$o]) }', { o: 'a' }, {}],
  [
    'resolveType, async or throwing',
    'query($t: Boolean) { pet(throws: $t) { name } }',
    {},
    { t: true },
  ],
  ['an async isTypeOf', '{ checked { ... on Dog { name } } }', {}, {}],
  [
    'two members of a oneOf',
    'query($p: Pick) { echo(pick: $p) }',
    { p: { id: 1 } },
    { p: { id: 1, name: 'a' } },
  ],
  ['null past a default', 'query($n: Int = 1) { echo(range: { least: $n }) }', {}, { n: null }],
  ['a rejection in a list that has failed', '{ strictList }', {}, {}],
  ['a rejected item', '{ list }', {}, {}],
  [
    'a property that becomes a promise',
    'query($l: Boolean) { row(late: $l) { x } }',
    {},
    { l: true },
  ],
  [
    'the order of fields',
    'query($i: Boolean!) { row { x @include(if: $i) y x } }',
    { i: true },
    { i: false },
  ],
  ["the code of serialize's error", '{ code }', {}, {}],
  ['state that is keyed by info.fieldNodes', '{ batches }', {}, {}],
])('%s', async (_, query, first, later) => {
  const plain = await start({ schema: schemaOf() });
  const cached = await start(createCache({ logger }).apolloOptions(schemaOf()));
  for (const variables of [...Array(5).fill(first), ...Array(5).fill(later), first]) {
    expect(await cached(query, variables)).toBe(await plain(query, variables));
  }
});

test('two errors come in the same order, however close their race', async () => {
  const plain = await start({ schema: schemaOf() });
  const cached = await start(createCache({ logger }).apolloOptions(schemaOf()));
  // The error of `missing` is reported only once `next` has finished.
  const query = 'query($n: Int!) { failsAfter(ticks: $n) row { next { next { y } } missing } }';
  const orders = new Set<string>();
  for (let n = 0; n < 20; n++) {
    const expected = await plain(query, { n });
    expect(await cached(query, { n })).toBe(expected);
    orders.add(expected);
  }
  expect(orders.size).toBe(2);
});

test("a row's method can set a hint, which then holds for the response", async () => {
  const schema = makeExecutableSchema({
    typeDefs: [
      directives,
      'type Query { row: Row @cacheControl(maxAge: 60) } type Row { count: Int }',
    ],
    resolvers: { Query: { row: () => ({ count }) } },
  });
  let calls = 0;
  function count(_: unknown, __: unknown, info: any) {
    info.cacheControl.setCacheHint({ maxAge: 0 });
    return ++calls;
  }
  const cached = await start(createCache({ logger }).apolloOptions(schema));
  for (let run = 1; run <= 5; run++) {
    expect(await cached('{ row { count } }', {})).toContain(`{"count":${run}}`);
  }
});
