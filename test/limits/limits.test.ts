import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApolloServer } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { buildSchema, getIntrospectionQuery, getOperationAST, parse } from 'graphql';
import { describe, expect, it } from 'vitest';
import { readTypeDefs } from '../../src/app/type-defs.js';
import { DocumentStore } from '../../src/graphql/limits/document-store.js';
import { Limits, type LimitOptions } from '../../src/graphql/limits/limits.js';
import { measure } from '../../src/graphql/limits/measure.js';
import { createCache } from '../../src/index.js';
import { defer } from '../support/index.js';

const typeDefs = `
  type Query { node: Node, nodes(ids: [ID!]!): [Node], echo(filter: Filter): Int }
  type Node {
    id: ID
    next: Node
    all: [Node]
    top(first: Int = 20): [Node]
    paged(page: Page): [Node]
    friends(first: Int): Connection
  }
  type Connection { total: Int, edges: [Edge] }
  type Edge { node: Node }
  input Page { limit: Int }
  input Filter { not: Filter }
`;

const times = (count: number, text: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => text(index)).join(' ');
const nested = (depth: number) => `{ node ${'{ next '.repeat(depth - 2)}{ id ${'}'.repeat(depth)}`;
const aliased = (count: number) => `{ ${times(count, (index) => `a${index}: node { id }`)} }`;

async function serve(limits?: LimitOptions) {
  const resolved = { count: 0 };
  const node = () => (resolved.count++, { id: 1 });
  const schema = makeExecutableSchema({ typeDefs, resolvers: { Query: { node } } });
  const cache = createCache({ limits });
  const apollo = new ApolloServer({
    ...cache.apolloOptions(schema),
    allowBatchedHttpRequests: true,
    stopOnTerminationSignals: false,
  });
  await apollo.start();
  const server = createServer(cache.handler(apollo));
  await new Promise<void>((listening) => server.listen(0, '127.0.0.1', listening));
  defer(async () => {
    server.close().closeAllConnections();
    await apollo.stop();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const headers = { 'content-type': 'application/json' };
  async function read(response: Response) {
    const body: any = await response.json();
    const [error] = body.errors ?? [];
    return { status: response.status, code: error?.extensions.code, message: error?.message };
  }
  const post = (body: unknown) =>
    fetch(url, {
      method: 'POST',
      headers,
      body: typeof body === 'string' ? body : JSON.stringify(body),
    }).then(read);
  const get = (query: string) => fetch(`${url}?query=${query}`, { headers }).then(read);
  return { apollo, post, get, resolved };
}

const ACCEPTED = { status: 200, code: undefined };

describe('what real clients send', () => {
  it('passes: full introspection, whatever the depth limit', async () => {
    const { post } = await serve({ depth: 2 });
    const query = getIntrospectionQuery({
      specifiedByUrl: true,
      directiveIsRepeatable: true,
      schemaDescription: true,
      inputValueDeprecation: true,
      oneOf: true,
    });
    expect(await post({ query })).toMatchObject(ACCEPTED);
  });

  it('passes: every example, at the largest page size, sent as one document', () => {
    const schema = makeExecutableSchema({ typeDefs: readTypeDefs() });
    const query = readFileSync('examples/operations.graphql', 'utf8');
    const limits = new Limits(undefined);
    limits.checkBody({ query });
    const document = parse(query, limits.apolloOptions().parseOptions);
    const operations = document.definitions.filter((node) => 'operation' in node);
    expect(operations.length).toBeGreaterThan(30);
    for (const operation of operations) {
      expect(limits.guard(schema, document, operation as any)({ first: 100 })).toBeUndefined();
    }
  });
});

describe('a request past a limit', () => {
  const bomb = `{ ...f0 } ${times(60, (i) => `fragment f${i} on Query { ...f${i + 1} ...f${i + 1} }`)}
    fragment f60 on Query { node { id } }`;
  const chain = `{ ...f0 } ${times(1200, (i) => `fragment f${i} on Query { ...f${i + 1} }`)}
    fragment f1200 on Query { node { id } }`;
  const deepFilter = `${'{"not":'.repeat(20_000)}null${'}'.repeat(20_000)}`;
  const INVALID = 'GRAPHQL_VALIDATION_FAILED';

  it.each([
    ['tokens', { query: `{ ${'a '.repeat(10_000)}}` }, 'QUERY_TOO_LARGE', /10000 tokens/],
    ['comments', { query: `${'#\n'.repeat(10_001)}{ echo }` }, 'GRAPHQL_PARSE_FAILED', /comments/],
    ['nested fields', { query: nested(3000) }, 'QUERY_TOO_DEEP', /128 levels/],
    ['nested values', { query: `{ echo(filter: ${'['.repeat(9000)}` }, 'QUERY_TOO_DEEP', /128/],
    [
      'nested variables',
      `{"query":"query($f: Filter) { echo(filter: $f) }","variables":{"f":${deepFilter}}}`,
      'QUERY_TOO_DEEP',
      /JSON/,
    ],
    ['a chain of fragments', { query: chain }, INVALID, /128 levels/],
    ['a cycle of fragments', { query: '{ ...f } fragment f on Query { ...f }' }, INVALID, /itself/],
    ['a fragment bomb', { query: bomb }, INVALID, /fragment reuse/],
    ['overlapping fields', { query: `{ ${'node { id } '.repeat(2400)}}` }, INVALID, /aborted/],
    ['depth', { query: nested(21) }, 'QUERY_TOO_DEEP', /21 fields deep, and the limit is 20/],
    ['aliases', { query: aliased(201) }, 'TOO_MANY_ALIASES', /201 aliases/],
    [
      'aliases that a fragment multiplies',
      {
        query: `{ ${times(20, (i) => `a${i}: node { ...f }`)} }
          fragment f on Node { ${times(20, (i) => `b${i}: id`)} }`,
      },
      'TOO_MANY_ALIASES',
      /420 aliases/,
    ],
    [
      'cost',
      { query: '{ node { top(first: 500) { top(first: 500) { id } } } }' },
      'QUERY_TOO_COSTLY',
      /500501 fields/,
    ],
    [
      'introspection, many times over',
      {
        query: getIntrospectionQuery().replace(
          /__schema/,
          (field) => `${times(60, (i) => `s${i}: __schema { types { ...FullType } }`)} ${field}`,
        ),
      },
      'QUERY_TOO_COSTLY',
      /limit is 100000/,
    ],
    ['batch', Array(21).fill({ query: '{ node { id } }' }), 'BATCH_TOO_LARGE', /21 operations/],
  ])('is refused before anything runs: %s', async (_, body, code, message) => {
    const { post, resolved } = await serve();
    expect(await post(body)).toEqual({
      status: 400,
      code,
      message: expect.stringMatching(message),
    });
    expect(resolved.count).toBe(0);
    expect(await post({ query: '{ node { id } }' })).toMatchObject(ACCEPTED);
  });

  it('is the first one past it', async () => {
    const { post } = await serve();
    expect(await post({ query: nested(20) })).toMatchObject(ACCEPTED);
    expect(await post({ query: aliased(200) })).toMatchObject(ACCEPTED);
    expect(await post(Array(20).fill({ query: '{ node { id } }' }))).toMatchObject(ACCEPTED);

    const padded = (bytes: number) => '{"query":"{ echo }"}'.padEnd(bytes);
    expect(await post(padded(256 * 1024))).toMatchObject(ACCEPTED);
    expect(await post(padded(256 * 1024 + 1))).toMatchObject({
      status: 413,
      code: 'BODY_TOO_LARGE',
    });
  });

  it('is refused by its variables, once the operation is known and compiled too', async () => {
    const { post } = await serve();
    const query = 'query($n: Int) { node { top(first: $n) { top(first: $n) { id } } } }';
    for (let run = 0; run < 5; run++) {
      expect(await post({ query, variables: { n: 100 } })).toMatchObject(ACCEPTED);
      expect(await post({ query, variables: { n: 1000 } })).toMatchObject({
        status: 400,
        code: 'QUERY_TOO_COSTLY',
      });
    }
  });

  it('is refused over GET', async () => {
    const { get } = await serve();
    expect(await get(nested(21))).toMatchObject({ status: 400, code: 'QUERY_TOO_DEEP' });
    expect(await get(`{echo(filter:${'['.repeat(9000)}`)).toMatchObject({
      status: 400,
      code: 'QUERY_TOO_DEEP',
    });
  });

  it('is refused without the handler, in any Apollo integration', async () => {
    const { apollo } = await serve();
    for (const [query, message] of [
      [nested(21), /21 fields deep/],
      [nested(500), /128 levels/],
      [`{ ${'a '.repeat(10_000)}}`, /10000 tokens/],
    ] as const) {
      const { http, body }: any = await apollo.executeOperation({ query });
      expect(http.status).toBe(400);
      expect(body.singleResult.errors[0].message).toMatch(message);
    }
  });
});

describe('options', () => {
  it('move or lift a limit', async () => {
    const { post } = await serve({ depth: Infinity, aliases: 1 });
    expect(await post({ query: nested(100) })).toMatchObject(ACCEPTED);
    expect(await post({ query: aliased(2) })).toMatchObject({ code: 'TOO_MANY_ALIASES' });
  });

  it.each([{ depth: 0 }, { cost: NaN }, { batch: '5' }, { maxDepth: 5 }])('refuse %o', (limits) => {
    expect(() => createCache({ limits: limits as any })).toThrow(Object.keys(limits)[0]);
  });
});

describe('cost', () => {
  const schema = buildSchema(typeDefs);
  const costOf = (query: string, variables = {}) => {
    const document = parse(query);
    return measure(schema, document, getOperationAST(document)!, variables).cost;
  };

  it.each([
    ['{ node { id } }', {}, 2],
    ['{ node { all { id } } }', {}, 21],
    ['{ node { top { id } } }', {}, 41],
    ['{ node { top(first: null) { id } } }', {}, 41],
    ['{ node { top(first: 3) { id } } }', {}, 7],
    ['{ node { top(first: -300) { id } } }', {}, 601],
    ['{ node { friends(first: 50) { total edges { node { id } } } } }', {}, 153],
    [
      '{ node { friends(first: 50) { ...e } } } fragment e on Connection { edges { node { id } } }',
      {},
      152,
    ],
    ['query($n: Int = 70) { node { top(first: $n) { id } } }', {}, 141],
    ['query($n: Int = 70) { node { top(first: $n) { id } } }', { n: 5 }, 11],
    ['query($n: Int) { node { paged(page: { limit: $n }) { id } } }', { n: 500 }, 1001],
    ['query($p: Page) { node { paged(page: $p) { id } } }', { p: { limit: 500 } }, 1001],
    ['query($ids: [ID!]!) { nodes(ids: $ids) { id } }', { ids: Array(300).fill(1) }, 600],
    ['query($n: Int) { node { top(first: $n) { id } } }', { n: { toString: 1 } }, 21],
  ])('of %s with %j', (query, variables, cost) => {
    expect(costOf(query, variables)).toBe(cost);
  });

  it('counts a fragment bomb without expanding it', () => {
    const fragments = times(80, (i) => `fragment f${i} on Query { ...f${i + 1} ...f${i + 1} }`);
    expect(costOf(`{ ...f0 } ${fragments} fragment f80 on Query { echo }`)).toBe(2 ** 80);
  });
});

it('keeps hot documents, and its bound, through a flood of one-off ones', async () => {
  const store = new DocumentStore();
  const hot = parse('{ node { id } }');
  await store.set('hot', hot);
  await store.get('hot');
  const large = parse(`{ ${'a '.repeat(2000)}}`);
  for (let index = 0; index < 200; index++) await store.set(`once ${index}`, large);

  expect(await store.get('hot')).toBe(hot);
  expect(await store.get('once 0')).toBeUndefined();
  expect(await store.get('once 199')).toBe(large);
  expect(store.bytes).toBeLessThanOrEqual(32 * 2 ** 20);
});
