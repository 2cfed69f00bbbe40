// What docs/library.md and docs/migrating.md tell a host to expect.
import { ApolloServer, type ApolloServerPlugin } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { PrismaPg } from '@prisma/adapter-pg';
import {
  createCache,
  directives,
  dropOutboxSql,
  followTable,
  outboxSql,
  type CacheOptions,
} from 'frescor';
import { expect, test } from 'vitest';
import { PrismaClient } from '../../src/app/database/prisma.js';
import { createClient, defer, eventually, freshDatabase } from '../support/index.js';
import { onNodeHttp, type Host } from './integrations.js';

const TYPE_DEFS = `
  type Query { book(id: ID!): Book }
  type Book @cacheControl(maxAge: 300) { title: String }`;
const BOOK = '{ book(id: 7) { title } }';

/** A host whose context is the JSON in a header, as its own authentication might have made it. */
function createHost(options: CacheOptions<any> = {}) {
  const warnings: string[] = [];
  const cache = createCache<any>({
    logger: { info() {}, warn: (line) => warnings.push(line) },
    ...options,
  });
  const schemaWith = (book: (...args: any[]) => unknown, typeDefs = TYPE_DEFS) =>
    makeExecutableSchema({ typeDefs: [directives, typeDefs], resolvers: { Query: { book } } });
  async function serve(schema: Host['schema'], more: Partial<Host> = {}) {
    const context: Host['context'] = ({ headers }) =>
      JSON.parse(String(headers['x-context'] ?? '{}'));
    const url = await onNodeHttp({ cache, schema, context, ...more });
    return (given: object = {}, query = BOOK) =>
      createClient(url, { headers: { 'x-context': JSON.stringify(given) } }).request(query);
  }
  return { cache, warnings, schemaWith, serve };
}

test.each([
  { hitsSkipPlugins: false, seen: ['a', 'a', 'a', 'b', 'b'] },
  { hitsSkipPlugins: true, seen: ['a', 'b'] },
])(
  'with hitsSkipPlugins $hitsSkipPlugins, a plugin sees $seen',
  async ({ hitsSkipPlugins, seen }) => {
    const callers: string[] = [];
    const plugin: ApolloServerPlugin<any> = {
      requestDidStart: async ({ contextValue }) => void callers.push(contextValue.user),
    };
    const { schemaWith, serve } = createHost({ caller: 'user' });
    const read = await serve(
      schemaWith(async () => ({ title: 'A' })),
      { plugins: [plugin], hitsSkipPlugins },
    );
    for (const user of 'aaabb') expect((await read({ user })).data.book.title).toBe('A');
    expect(callers).toEqual(seen);
  },
);

test('a user with another role is another caller', async () => {
  const { schemaWith, serve } = createHost({ caller: 'user' });
  const typeDefs = TYPE_DEFS.replace('300', '300, scope: PRIVATE');
  const read = await serve(
    schemaWith(async (_, __, { user }) => (user.staff ? { title: 'Secret' } : null), typeDefs),
  );
  await read({ user: { id: 1, staff: true } });
  expect(await read({ user: { id: 1, staff: true } })).toMatchObject({
    cache: 'HIT',
    data: { book: { title: 'Secret' } },
  });
  expect((await read({ user: { id: 1, staff: false } })).data).toEqual({ book: null });
});

test("replacing the cache's plugins is refused, with the fix", async () => {
  const { cache, schemaWith } = createHost();
  const logged: unknown[] = [];
  const log = (line: unknown) => logged.push(line);
  const logger = { debug: log, info: log, warn: log, error: log };
  const apollo = new ApolloServer({
    ...cache.apolloOptions(schemaWith(() => null)),
    plugins: [],
    logger,
  });
  defer(() => apollo.stop());
  const { body } = await apollo.executeOperation({ query: BOOK });
  expect(JSON.stringify([body, logged])).toContain('apolloOptions(schema, plugins)');
});

test('a tag that nothing would ever invalidate is refused', async () => {
  const { cache, schemaWith, serve } = createHost({ vary: 'shop' });
  const books = cache.loader({
    name: 'book',
    tags: ['book:{shop_id}:{id}'],
    loadOne: async () => ({}),
  });
  const read = await serve(schemaWith((_, { id }, context) => books.load(context, id)));
  expect((await read({ shop: 'north' })).errors?.[0].message).toContain('"shop_id"');
});

test('a tag made by a function is invalidated, whatever its case', async () => {
  const { cache, schemaWith, serve } = createHost();
  const book = { title: 'Old' };
  const books = cache.loader({
    name: 'book',
    tags: (id: string) => [`Book:${id}`],
    loadOne: async () => ({ ...book }),
  });
  const typeDefs = `${TYPE_DEFS} type Mutation { edit: Int @invalidates(tags: ["Book:7"]) }`;
  const read = await serve(schemaWith((_, { id }, context) => books.load(context, id), typeDefs));
  await read();
  expect((await read()).cache).toBe('HIT');
  book.title = 'New';
  await read({}, 'mutation { edit }');
  expect((await read()).data.book.title).toBe('New');
});

test('a key that is spelled unlike its row is reported', async () => {
  const { cache, warnings, schemaWith, serve } = createHost();
  const load = async (ids: string[]) => ids.map((id) => ({ id: Number(id) }));
  const books = cache.loader({ name: 'book', load, keyOf: (book) => book.id });
  const read = await serve(schemaWith((_, { id }, context) => books.load(context, id)));
  await read({}, '{ book(id: "007") { title } }');
  expect(warnings.join('\n')).toMatch(/Loader "book".*leading zeros/);
});

test('an instance of an unlisted class keeps its methods, and is reported', async () => {
  class Entity {
    title() {
      return 'From a method';
    }
  }
  const { warnings, schemaWith, serve } = createHost();
  const read = await serve(schemaWith(async () => new Entity()));
  for (let turn = 0; turn < 5; turn++) expect((await read()).data.book.title).toBe('From a method');
  expect(warnings.join('\n')).toMatch(/Query\.book.*types/);
});

test('the outbox works through Prisma, and its SQL can be taken out again', async () => {
  const database = await freshDatabase();
  const table = followTable({ table: 'books', tags: ['book:{id}'] });
  await database.sql(
    `CREATE TABLE books AS SELECT 7 AS id, 'Old' AS title; ${outboxSql} ${table.sql}`,
  );
  const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: database.url }) });
  defer(() => prisma.$disconnect());
  const { cache, schemaWith, serve } = createHost({
    sql: (text, values) => prisma.$queryRawUnsafe(text, ...values),
    tables: [table],
  });
  const typeDefs = TYPE_DEFS.replace(
    '): Book',
    '): Book @cacheControl(maxAge: 3600, tags: ["book:{id}"])',
  );
  const read = await serve(
    schemaWith(async () => (await database.sql('SELECT * FROM books'))[0], typeDefs),
  );
  await read();
  expect((await read()).cache).toBe('HIT');
  await database.sql(`UPDATE books SET title = 'New'`);
  await eventually(async () => expect((await read()).data.book.title).toBe('New'));
  await cache.invalidate(['book:7']);
  expect((await read()).cache).toBe('MISS');

  await database.sql(`${table.dropSql} ${dropOutboxSql} UPDATE books SET title = 'Unfollowed'`);
  const leftovers = `SELECT relname FROM pg_class WHERE relname LIKE 'frescor%'
    UNION SELECT proname FROM pg_proc WHERE proname LIKE 'frescor%'`;
  expect(await database.sql(leftovers)).toEqual([]);
});
