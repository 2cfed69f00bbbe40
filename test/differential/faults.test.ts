import { ApolloServer } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { GraphQLError, GraphQLScalarType } from 'graphql';
import { expect, test } from 'vitest';
import { createCache } from '../../src/index.js';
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
  type Row { x: JSON, y: Int }
  type Query {
    echo(where: JSON, pick: Pick, range: Range): JSON
    pet(throws: Boolean): Pet
    checked: Checked
    list: [Int]
    row(late: Boolean): Row
    code: Code
    batches: Int
  }
  type Mutation { echo(where: JSON): JSON }
`;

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
      row: (_: unknown, { late }: any) => ({ x: late ? Promise.resolve(1) : 1, y: 2 }),
      code: () => 1,
      batches: (...[, , , { fieldNodes }]: any[]) =>
        batches.set(fieldNodes, (batches.get(fieldNodes) ?? 0) + 1).get(fieldNodes),
    },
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
  const cached = await start(
    createCache({ logger: { info() {}, warn() {} } }).apolloOptions(schemaOf()),
  );
  for (const variables of [...Array(5).fill(first), ...Array(5).fill(later), first]) {
    expect(await cached(query, variables)).toBe(await plain(query, variables));
  }
});
