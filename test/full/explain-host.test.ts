// `frescor explain` on other people's schemas, as files in a folder.
import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { defer, projectRoot, runCli, temporaryFolder } from '../support/index.js';

const built = pathToFileURL(join(projectRoot, 'dist/index.js')).href;
const IMPORTS = `import { readFileSync } from 'node:fs'; import { makeExecutableSchema } from '@graphql-tools/schema'; import { parse, Source } from 'graphql'; import { createCache, directives, followTable } from '${built}';`;

function explainIn(files: Record<string, string | Buffer>, ...args: string[]) {
  const folder = temporaryFolder('host');
  defer(() => folder.remove());
  symlinkSync(join(projectRoot, 'node_modules'), join(folder.path, 'node_modules'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder.path, name)), { recursive: true });
    writeFileSync(join(folder.path, name), content);
  }
  return runCli(['explain', '--module', 'app.mjs', ...args], { cwd: folder.path });
}

const SDL = `type Query {
  "Tells a greeting: (hello) }"
  book(greeting: String): Book
  greeting: String @cacheControl(maxAge: 60)
  rate: Float @cacheControl(maxAge: 60, tags: ["rate"])
}
type Book @cacheControl(maxAge: 300) {
  title: String
  soldCount: Int
  liked: Boolean
}
`;

const faulty = (typeDefs: string) => `${IMPORTS}
const tables = [followTable({ table: 'books', tags: ['Book:{id}'], ignore: ['sold_count'] })];
export const cache = createCache({
  caller: 'user', sql: async () => [], tables,
  overrides: { 'Query.bok': { maxAge: 5 } },
});
const books = cache.loader({ name: 'book', serves: ['Book'], tags: ['book:{key}'], loadOne: async () => ({}) });
cache.loader({
  name: 'review',
  tags: ['book:{key}:reviews'],
  serves: ['Review'],
  loadOne: async () => ({}),
});
const sdl = readFileSync('sdl/books.graphql', 'utf8');
export const schema = makeExecutableSchema({
  typeDefs: [directives, ${typeDefs}],
  resolvers: {
    Query: {
      book: (_, __, context) => books.load(context, 1),
      greeting: (_, __, { user }) => 'Hello ' + user.name,
      rate: async () => 1,
    },
    Book: { liked: async (_, __, context) => (await books.load(context, 1)) && !!context.user },
  },
});`;
const FAULTY = { 'app.mjs': faulty('sdl'), 'sdl/books.graphql': SDL };

describe('--check', () => {
  it.each([
    ['named', `parse(new Source(sdl, 'books.graphql'))`, SDL],
    ['given as text, with a BOM and CRLF', 'sdl', `\uFEFF${SDL.replaceAll('\n', '\r\n')}`],
    ['parsed with no locations', 'parse(sdl, { noLocation: true })', SDL],
  ])('gives the file and line of each mistake in SDL that is %s', async (_, typeDefs, sdl) => {
    const files = { 'app.mjs': faulty(typeDefs), 'sdl/books.graphql': sdl };
    const { code, stdout } = await explainIn(files, '--check');
    expect(stdout.trim().split('\n')).toEqual([
      'app.mjs:5: Query.bok: an override names it, but the schema has no such type or field.',
      'app.mjs:11: Review: loader "review" serves it, but the schema has no such type or field.',
      'sdl/books.graphql:4: Query.greeting: reads the caller (context.user) but is public; add scope: PRIVATE.',
      'sdl/books.graphql:10: Book.liked: reads the caller (context.user) but is public; add scope: PRIVATE.',
      'sdl/books.graphql:5: Query.rate: has the tag "rate", which no followed table and no @invalidates emits.',
      'app.mjs:10: Loader "review": has the tag "book:{key}:reviews", which no followed table and no @invalidates emits.',
      '6 mistakes in the policy of 6 fields.',
    ]);
    expect(code).toBe(1);
  });

  it('accepts the tags that code invalidates, and prints JSON', async () => {
    const flags = ['--invalidated', 'rate', '--invalidated', 'book:{id}:reviews'];
    const { code, stdout } = await explainIn(FAULTY, '--check', '--json', ...flags);
    expect(JSON.parse(stdout).mistakes.map(({ coordinate }: any) => coordinate)).toEqual([
      'Query.bok',
      'Review',
      'Query.greeting',
      'Book.liked',
    ]);
    expect(code).toBe(1);
  });
});

describe('operations', () => {
  it('are read from several files, however saved, and picked by name', async () => {
    const files = {
      ...FAULTY,
      'pages.graphql': '\uFEFFquery Page {\r\n\tbook { ...Card }\r\n}\r\nquery Other { rate }',
      'card {1}.graphql': 'fragment Card on Book { name: title soldCount }',
    };
    const { stdout } = await explainIn(files, 'pages.graphql', 'card {1}.graphql', ' Page');
    const rows = stdout.split('\n').map((line) => line.trim().split(/ {2,}/).slice(0, 4));
    expect(rows).toEqual(
      expect.arrayContaining([
        ['query Page: the response is kept for 300 s, for all callers.'],
        ['name', '300 s', 'public', 'none'],
        // The trigger ignores this column.
        ['soldCount', '300 s', 'public', '330 s'],
      ]),
    );
    expect(stdout).not.toContain('Other');
  });

  it.each([
    [['typo.graphql'], /Cannot query field "titel".*typo\.graphql:2:3/s],
    [['wide.graphql'], /wide\.graphql is not UTF-8/],
    [['sdl'], /Give the file that holds/],
    [['typo.graphql', 'Page'], /No operation is named Page\. There are: Typo\./],
    [['--field', 'Book.titel'], /expected a type or field/],
  ])('are refused with the cause: %j', async (args, message) => {
    const files = {
      ...FAULTY,
      'typo.graphql': 'query Typo { book {\n  titel } }',
      'wide.graphql': Buffer.from('\uFEFF{ rate }', 'utf16le'),
    };
    expect(await explainIn(files, ...args)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });
});

describe('with no database', () => {
  async function watchPort() {
    const seen = { connections: 0, url: '' };
    const server = createServer((socket) => (seen.connections++, socket.destroy()));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    defer(() => void server.close());
    seen.url = `postgres://nobody@127.0.0.1:${(server.address() as AddressInfo).port}/none`;
    return seen;
  }

  it('explains the shop, whose resolvers hold a pool, and connects to nothing', async () => {
    const seen = await watchPort();
    const query = '{ product(id: 1) { price } search(text: "a") { ... on Book { price } } }';
    const module = ['--module', 'examples/shop/explained.ts'];
    const { stdout } = await runCli(
      ['explain', query, ...module, '--field', 'Product.price', '--json'],
      { cwd: projectRoot, nodeArgs: ['--import=tsx'], env: { DATABASE_URL: seen.url } },
    );
    const { operations, mistakes, unseen } = JSON.parse(stdout);
    const byRow = { tags: ['product:{shop}:{id}'], staleness: { origin: 0, unreported: 330 } };
    expect(operations[0].fields).toMatchObject([
      { coordinate: 'Book.price', ...byRow },
      { coordinate: 'Download.price', ...byRow },
      { path: ['search', 'price'], tags: ['catalog:{shop}'], staleness: { unreported: 66 } },
    ]);
    expect(unseen).toContainEqual({
      coordinate: 'Query.search',
      reason: 'it waits for a source of its own',
    });
    expect(mistakes).toEqual([]);
    expect(seen.connections).toBe(0);
  });

  it('says so if a module connects as it is imported', async () => {
    const seen = await watchPort();
    const app = `import pg from 'pg'; await new pg.Client('${seen.url}').connect();`;
    const { code, stderr } = await explainIn({ 'app.mjs': app });
    expect(stderr).toContain('app.mjs waits for a connection');
    expect([code, seen.connections]).toEqual([1, 0]);
  });
});
