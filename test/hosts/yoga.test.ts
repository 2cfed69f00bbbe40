import { json } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import express from 'express';
import Fastify from 'fastify';
import { execute, GraphQLError } from 'graphql';
import { useExecutionCancellation } from 'graphql-yoga';
import pg from 'pg';
import { expect, test } from 'vitest';
import { createCache, useFrescor, type CacheOptions } from '../../src/index.js';
import { signal } from '../engine/world.js';
import { defer, eventually, freePort, startProxy } from '../support/index.js';
import { onYoga, yogaOf } from './fixtures/yoga.js';
import { createLibrary, listen, schemaOf, TABLES, type Library } from './library.js';
import { libraryDatabase, serve } from './world.js';

const BOOKS = '{ books { title } }';
const RATE = '{ rate(currency: "EUR") }';
const SET_RATE = 'mutation { setRate(currency: "EUR", rate: 2) }';

async function start(optionsOf: (library: Library) => object, options: CacheOptions<any> = {}) {
  return serve({ start: (app) => onYoga(app, optionsOf(app)) }, await libraryDatabase(), options);
}

const wrapping = (around: (run: () => unknown) => unknown) => ({
  onExecute: ({ executeFn, setExecuteFn }) => setExecuteFn((args) => around(() => executeFn(args))),
});

test.each(['before', 'after'])(
  'a plugin listed %s it sees each hit, and can refuse one',
  async (place) => {
    const seen: unknown[] = [];
    const gate = {
      onExecute({ args, setResultAndStopExecution }) {
        if (args.contextValue.user === 'banned') {
          setResultAndStopExecution({ errors: [new GraphQLError('Go away')] });
        }
        return {
          onExecuteDone({ result }) {
            seen.push(result.data?.books.length);
            result.data?.books.pop();
          },
        };
      },
    };
    const { ask } = await start(({ cache }) => ({
      plugins: place === 'before' ? [gate, useFrescor(cache!)] : [useFrescor(cache!), gate],
    }));
    await ask(BOOKS);
    for (const token of ['ana', 'bo']) expect((await ask(BOOKS, token)).cache).toBe('HIT');
    expect((await ask(BOOKS, 'banned')).errors).toEqual([{ message: 'Go away' }]);
    expect(seen.slice(0, 3)).toEqual([10, 10, 10]);
  },
);

test.each([
  { place: 'after', hitsSkipPlugins: false, runs: 3, warned: 0 },
  { place: 'before', hitsSkipPlugins: false, runs: 3, warned: 1 },
  { place: 'before', hitsSkipPlugins: true, runs: 1, warned: 0 },
])(
  'a wrapper of execute listed $place it runs $runs times of 3',
  async ({ place, hitsSkipPlugins, ...expected }) => {
    let runs = 0;
    const { ask, warnings } = await start(({ cache }) => {
      const plugins = [useFrescor(cache!, { hitsSkipPlugins }), wrapping((run) => (runs++, run()))];
      return { plugins: place === 'after' ? plugins : plugins.reverse() };
    });
    for (let run = 0; run < 3; run++) await ask(RATE);
    const warned = warnings.filter((line) => line.includes('List useFrescor first')).length;
    expect({ runs, warned }).toEqual(expected);
  },
);

test('a later plugin that replaces execute is reported, and mutations still invalidate', async () => {
  const replacing = { onExecute: ({ setExecuteFn }) => setExecuteFn(execute) };
  const { ask, warnings, db } = await start(({ cache }) => ({
    plugins: [useFrescor(cache!), replacing],
  }));
  expect((await ask(RATE)).data).toEqual({ rate: 1 });
  expect(warnings.join()).toMatch(/listed after useFrescor/);
  await ask(SET_RATE);
  expect(JSON.stringify(await db.sql('SELECT * FROM frescor_cache.outbox'))).toContain('rate:eur');
});

test('with Postgres down at first, the process goes on, and a later request starts the cache', async () => {
  const db = await libraryDatabase();
  const proxy = await startProxy(db.url);
  proxy.refuse();
  const { ask, warnings } = await serve({ start: onYoga }, { ...db, url: proxy.url }, {});
  await eventually(() => expect(warnings.join()).toMatch(/could not start/));
  proxy.restore();
  await ask(BOOKS);
  expect((await ask(BOOKS)).cache).toBe('HIT');
});

test('a server that is disposed of as it starts leaves nothing running, and logs no failure', async () => {
  const db = await libraryDatabase();
  const warnings: string[] = [];
  const logger = { info() {}, warn: (line: string) => void warnings.push(line) };
  const pool = new pg.Pool({ connectionString: db.url, application_name: 'short_lived' });
  const cache = createCache({ pool, tables: TABLES, logger });
  const yoga = yogaOf(createLibrary(db, { pool, statements: [] }, cache));
  await new Promise((resolve) => setImmediate(resolve));
  await yoga.dispose();
  await pool.end();
  const open = `SELECT FROM pg_stat_activity WHERE application_name = 'short_lived'`;
  await eventually(async () => expect(await db.sql(open)).toEqual([]));
  expect(warnings).toEqual([]);
});

test("a mutation settles after a later plugin's commit", async () => {
  const server = await start(({ cache, db }) => {
    const committing = {
      async onExecutionResult({ result }) {
        if (result.data?.setRate) await db.sql(`UPDATE books SET title = 'Committed'`);
      },
    };
    return { plugins: [useFrescor(cache!), committing] };
  });
  for (let run = 0; run < 2; run++) await server.ask(BOOKS);
  await server.ask(SET_RATE);
  expect((await server.ask(BOOKS)).data.books[0].title).toBe('Committed');
});

test('a mutation whose client has gone still invalidates', async () => {
  const [reached, released, abandoned] = [signal(), signal(), signal()];
  const { ask, url } = await start((library) => {
    const { setRate, cache } = library;
    library.setRate = async (...args) => (reached.fire(), await released.fired, setRate(...args));
    const noting = {
      onExecute: ({ args }) => args.signal.addEventListener('abort', abandoned.fire),
    };
    return { plugins: [useFrescor(cache!), useExecutionCancellation(), noting] };
  });
  const leaving = new AbortController();
  const init = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    signal: leaving.signal,
  };
  const sent = fetch(url, { ...init, body: JSON.stringify({ query: SET_RATE }) }).catch(() => {});
  await reached.fired;
  leaving.abort();
  await Promise.all([sent, abandoned.fired]);
  expect((await ask(RATE)).data).toEqual({ rate: 1 });
  released.fire();
  await eventually(async () => expect((await ask(RATE)).data).toEqual({ rate: 2 }));
});

test("a second schema gets none of the first one's answers, and its mutations invalidate", async () => {
  const { ask, warnings } = await start((library) => {
    const [first, second] = [schemaOf(library), schemaOf({ ...library, rate: async () => -1 })];
    return { schema: ({ request }) => (request.headers.has('authorization') ? second : first) };
  });
  for (let run = 0; run < 3; run++) {
    expect((await ask(RATE)).data).toEqual({ rate: 1 });
    expect((await ask(RATE, 'other')).data).toEqual({ rate: -1 });
  }
  expect((await ask(RATE)).cache).toBe('HIT');
  await ask(SET_RATE, 'other');
  expect((await ask(RATE)).data).toEqual({ rate: 2 });
  expect(warnings.filter((line) => line.includes('A second schema'))).toHaveLength(1);
});

const onExpress = (parser: any) => async (yoga: any) =>
  (await listen(express().use(parser).use(yoga))).url;

async function onFastify(yoga: any) {
  const fastify = Fastify().all('/graphql', (req, reply) =>
    yoga.handleNodeRequestAndResponse(req, reply, { req, reply }),
  );
  defer(() => fastify.close());
  return `${await fastify.listen({ host: '127.0.0.1', port: await freePort() })}/graphql`;
}

const parsingBy = (parse: (request: Request) => Promise<unknown>) => ({
  onRequestParse: ({ setRequestParser }) => setRequestParser(parse),
});

const MOUNTS: Record<
  string,
  { mount?(yoga: any): Promise<string>; plugin?: object; fetchAPI?: object }
> = {
  'node:http': {},
  'express.json()': { mount: onExpress(express.json()) },
  'express.raw()': { mount: onExpress(express.raw({ type: '*/*' })) },
  Fastify: { mount: onFastify },
  'a parser of text': { plugin: parsingBy(async (request) => JSON.parse(await request.text())) },
  'a parser of the stream': { plugin: parsingBy((request) => json(request.body as any)) },
  'a plugin that reads a clone': {
    fetchAPI: globalThis,
    plugin: {
      onRequestParse: ({ request }) =>
        request
          .clone()
          .text()
          .then(() => {}),
    },
  },
};

test.each(Object.keys(MOUNTS))(
  'with %s, every kind of body gets the answer that it gets with no cache',
  async (name) => {
    const db = await libraryDatabase();
    const { mount = async (yoga) => (await listen(yoga)).url, plugin, fetchAPI } = MOUNTS[name]!;
    const host = {
      start(app: Library) {
        const plugins = [app.cache && useFrescor(app.cache), plugin].filter(Boolean);
        return mount(yogaOf(app, { batching: true, maxRequestBodySize: 200, plugins, fetchAPI }));
      },
    };
    const [oracle, cached] = [await serve(host, db), await serve(host, db, {})];
    const query = JSON.stringify({ query: RATE });
    const tooLong = query + ' '.repeat(200);
    const requests = [
      ...[query, `[${query},${query}]`, `\uFEFF${query}`, '{"query":', 'null', '', tooLong].map(
        (body) => () => ({ body }),
      ),
      ...[query, tooLong].map((text) => () => ({
        body: new Blob([text]).stream(),
        duplex: 'half',
      })),
      () => ({ body: gzipSync(query), headers: { 'content-encoding': 'gzip' } }),
      () => ({ body: RATE, headers: { 'content-type': 'application/graphql' } }),
    ];
    const statuses = new Set();
    for (const make of [...requests, ...requests]) {
      const [expected, answer] = await Promise.all(
        [oracle, cached].map(async ({ url }) => {
          const init: any = make();
          const headers = { 'content-type': 'application/json', ...init.headers };
          const response = await fetch(url, { method: 'POST', ...init, headers });
          return [response.status, await response.text()];
        }),
      );
      expect(answer).toEqual(expected);
      statuses.add(answer![0]);
    }
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400, 413]));
  },
);

test('anything but a cache is refused', () => {
  expect(() => useFrescor(undefined as any)).toThrow(
    'Expected the cache that createCache returns.',
  );
});
