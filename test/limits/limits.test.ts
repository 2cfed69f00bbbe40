import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApolloServer } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { getIntrospectionQuery, parse } from 'graphql';
import { describe, expect, it } from 'vitest';
import { readTypeDefs } from '../../src/app/type-defs.js';
import { Executor } from '../../src/graphql/execution/executor.js';
import { DocumentStore } from '../../src/graphql/limits/document-store.js';
import { Limits, type LimitOptions } from '../../src/graphql/limits/limits.js';
import { measure } from '../../src/graphql/limits/measure.js';
import { createCache } from '../../src/index.js';
import { defer } from '../support/index.js';

const typeDefs = `
  type Query { node: Node, echo(filter: Filter): Int }
  type Node {
    id: ID
    next: Node
    all: [Node]
  }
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
  it('passes: full introspection, whatever the limits of depth and cost', async () => {
    const { post } = await serve({ depth: 2, cost: 10 });
    const query = getIntrospectionQuery({
      specifiedByUrl: true,
      directiveIsRepeatable: true,
      schemaDescription: true,
      inputValueDeprecation: true,
      oneOf: true,
    });
    expect(await post({ query })).toMatchObject(ACCEPTED);
  });

  it('passes: every example, sent as one document', () => {
    const schema = makeExecutableSchema({ typeDefs: readTypeDefs() });
    const query = readFileSync('examples/operations.graphql', 'utf8');
    const limits = new Limits(undefined);
    const executor = new Executor(schema, limits);
    limits.checkBody({ query });
    const document = parse(query, limits.apolloOptions().parseOptions);
    const operations = document.definitions.filter((node) => 'operation' in node);
    expect(operations.length).toBeGreaterThan(30);
    for (const operation of operations) {
      const { measures } = executor.prepare(query, operation.name?.value, document, operation);
      expect(limits.judge(measures)).toBeUndefined();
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
      'selections that fragments multiply',
      {
        query: `{ node { ...f0 } } fragment f12 on Node { id }
          ${times(12, (i) => `fragment f${i} on Node { next { ...f${i + 1} } all { ...f${i + 1} } }`)}`,
      },
      'QUERY_TOO_LARGE',
      /written out, and the limit is 10000/,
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

  it('set the cost, which is counted on every run', async () => {
    const { post } = await serve({ cost: 3 });
    const query =
      'query($more: Boolean!) { node { id next { id } all @include(if: $more) { id } } }';
    for (let run = 0; run < 5; run++) {
      expect(await post({ query, variables: { more: false } })).toMatchObject(ACCEPTED);
      expect(await post({ query, variables: { more: true } })).toMatchObject({
        status: 400,
        code: 'QUERY_TOO_COSTLY',
      });
    }
  });

  it.each([{ depth: 0 }, { cost: NaN }, { batch: '5' }, { maxDepth: 5 }])('refuse %o', (limits) => {
    expect(() => createCache({ limits: limits as any })).toThrow(Object.keys(limits)[0]);
  });
});

it('measures a fragment bomb without expanding it', () => {
  const text = times(40, (i) => `fragment f${i} on Query { ...f${i + 1} ...f${i + 1} }`);
  const [operation, ...fragments]: any = parse(
    `{ ...f0 } ${text} fragment f40 on Query { a: echo }`,
  ).definitions;
  const byName = Object.fromEntries(fragments.map((node: any) => [node.name.value, node]));
  expect(measure(operation, byName)).toMatchObject({ depth: 1, aliases: 2 ** 40 });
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
