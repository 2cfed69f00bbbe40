import { setImmediate as nextTurn } from 'node:timers/promises';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { execute, getIntrospectionQuery, getOperationAST, parse } from 'graphql';
import { describe, expect, it } from 'vitest';
import { Executor } from '../../src/graphql/execution/executor.js';
import { Limits } from '../../src/graphql/limits/limits.js';

const typeDefs = `
  type Query { node: Node }
  type Mutation { write: Node }
  type Node {
    id: ID
    text: String
    broken: Int
    stuck: Int
    endless: [Int]
    doomed: [Int]
    ready(first: Int!): [Node]
    loaded(first: Int!): [Node]
    atMostTwo(first: Int): [Node]
  }
`;

function start(cost?: number) {
  const calls = { loads: 0, writes: 0, waiting: 0, mostWaiting: 0 };
  const text = 'x'.repeat(12_800);
  const rows = (length: number) => Array.from({ length }, (_, id) => ({ id, text }));
  const schema = makeExecutableSchema({
    typeDefs,
    resolvers: {
      Query: { node: () => ({}) },
      Mutation: { write: async () => (calls.writes++, {}) },
      Node: {
        broken: () => new Error('Broken.'),
        stuck: () => new Promise(() => {}),
        *endless() {
          while (true) yield 1;
        },
        doomed: () => nextTurn().then(() => [Promise.reject(new Error('Too late.'))]),
        ready: (_, { first }) => rows(first),
        atMostTwo: async () => rows(2),
        async loaded(_, { first }) {
          calls.loads++;
          calls.mostWaiting = Math.max(calls.mostWaiting, ++calls.waiting);
          await nextTurn();
          calls.waiting--;
          return rows(first);
        },
      },
    },
  });
  const executor = new Executor(schema, new Limits({ cost }));
  async function run(query: string) {
    const document = parse(query);
    const prepared = executor.prepare(query, null, document, getOperationAST(document)!);
    return executor.run(prepared, {}, {});
  }
  return { run, calls, schema };
}

const refusal = (limit: number) => ({
  errors: [
    expect.objectContaining({
      extensions: { code: 'QUERY_TOO_COSTLY', limit, http: { status: 400 } },
    }),
  ],
});

it.each([
  ['fields', '{ node { id __typename } }', 3],
  ['list items and their fields', '{ node { loaded(first: 10) { id } } }', 22],
  ['a long string', '{ node { ready(first: 1) { text } } }', 104],
  ['a long alias', `{ node { ${'a'.repeat(1280)}: id } }`, 12],
  ['an error', '{ node { broken } }', 52],
])('counts %s, interpreted and compiled alike', async (_, query, cost) => {
  const [enough, tooLittle] = [start(cost), start(cost - 1)];
  for (let run = 0; run < 4; run++) {
    expect(await enough.run(query)).toHaveProperty('data.node');
    expect(await tooLittle.run(query)).toEqual(refusal(cost - 1));
  }
});

describe('by default', () => {
  it('passes large pages that hold little, and deep menus', async () => {
    const { run } = start();
    const menu = `{ node ${'{ atMostTwo(first: 1000) '.repeat(8)} { id } ${'}'.repeat(9)}`;
    expect((await run(menu)).errors).toBeUndefined();
  });

  it('stops nested pages that are full, after a bounded number of loads', async () => {
    const { run, calls } = start();
    const query = `{ node ${'{ loaded(first: 100) '.repeat(6)} { id } ${'}'.repeat(7)}`;
    expect(await run(query)).toEqual(refusal(500_000));
    const { loads } = calls;
    expect(loads).toBeLessThan(8000);
    while (calls.waiting > 0) await nextTurn();
    expect(calls.loads).toBe(loads);
  });

  it('lets a wide operation wait its turn, and gives the same answer', async () => {
    const { run, calls, schema } = start();
    const query = '{ node { ready(first: 6000) { id loaded(first: 1) { id } } } }';
    const answer = JSON.stringify(await run(query));
    expect(calls.mostWaiting).toBe(5000);
    expect(answer).toBe(JSON.stringify(await execute({ schema, document: parse(query) })));
  });
});

describe('a stopped operation', () => {
  it('is answered without waiting for its other fields', async () => {
    const query = '{ node { stuck loaded(first: 100) { id } } }';
    expect(await start(50).run(query)).toEqual(refusal(50));
  });

  it('ends an endless list', async () => {
    expect(await start(50).run('{ node { endless } }')).toEqual(refusal(50));
  });

  // An unhandled rejection would fail the whole run.
  it('handles the rejections of what arrives afterwards', async () => {
    const query = '{ node { doomed ready(first: 100) { id } } }';
    expect(await start(50).run(query)).toEqual(refusal(50));
    await nextTurn().then(() => nextTurn());
  });

  it('says so if it may have written, and writes no more', async () => {
    const { run, calls } = start(50);
    const { data, errors } = await run(
      'mutation { write { ready(first: 100) { id } } again: write { id } }',
    );
    await nextTurn();
    expect([data, calls.writes]).toEqual([null, 1]);
    expect(errors?.[0].message).toMatch(/not undone/);
    expect(errors?.[0].extensions).toEqual({ code: 'QUERY_TOO_COSTLY', limit: 50 });
  });
});

it('passes introspection under any limit, but not many times over', async () => {
  const { run } = start(10);
  expect((await run(getIntrospectionQuery())).errors).toBeUndefined();
  const copies = Array.from({ length: 8 }, (_, n) => `s${n}: __schema { types { ...FullType } }`);
  const query = getIntrospectionQuery().replace('__schema', `${copies.join(' ')} __schema`);
  expect(await run(query)).toEqual(refusal(10));
});
