// The one app that every host serves: its data, with the cache or without, and its schema as SDL.
import { EventEmitter, on, once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { GraphQLError } from 'graphql';
import pg from 'pg';
import { followSql } from '../../src/postgres/follow-sql.js';
import { directives, followTable, type Cache } from '../../src/index.js';
import { defer, type Database } from '../support/index.js';

export const TABLES = [
  followTable({ table: 'books', tags: ['book:{id}'] }),
  followTable({ table: 'authors', tags: ['author:{id}'] }),
];

export const SETUP_SQL = `
  CREATE TABLE authors (id int PRIMARY KEY, name text NOT NULL);
  CREATE TABLE books (id int PRIMARY KEY, title text NOT NULL, "authorId" int NOT NULL REFERENCES authors);
  CREATE TABLE rates (currency text PRIMARY KEY, rate int NOT NULL);
  INSERT INTO authors SELECT n, 'Author ' || n FROM generate_series(1, 5) n;
  INSERT INTO books SELECT n, 'Book ' || n, 1 + n % 5 FROM generate_series(1, 10) n;
  INSERT INTO rates VALUES ('EUR', 1);
  ${followSql(['books', 'authors'])} ${TABLES.map(({ sql }) => sql).join('\n')}`;

export type Library = ReturnType<typeof createLibrary>;

/** A pool that notes each of the app's statements that reaches Postgres. */
export function watchedPool(db: Database) {
  const statements: string[] = [];
  const pool = new pg.Pool({ connectionString: db.url }).on('connect', (client: any) => {
    const query = client.query.bind(client);
    client.query = (given: any, ...rest: unknown[]) => {
      const text = given.text ?? given;
      if (/FROM \S*(books|authors)/.test(text)) statements.push(text);
      return query(given, ...rest);
    };
  });
  defer(() => pool.end());
  return { pool, statements };
}

/** It reads in all three ways: by loaders, by resolvers with tags, and through the cache's pool. */
export function createLibrary(
  db: Database,
  watched: ReturnType<typeof watchedPool>,
  cache?: Cache<any>,
) {
  const { statements } = watched;
  const pool = cache?.pool ?? watched.pool;
  const sql = (text: string, values?: unknown[]) => (statements.push(text), db.sql(text, values));
  const events = new EventEmitter();

  function byId(table: string, type: string) {
    const load = (ids: number[]) => sql(`SELECT * FROM ${table} WHERE id = ANY($1)`, [ids]);
    const name = type.toLowerCase();
    const options = { name, serves: [type], tags: [`${name}:{id}`], load };
    const loader = cache?.loader({ ...options, keyOf: (row) => row.id });
    return async (context: object, id: number) =>
      loader ? loader.load(context, id) : ((await load([id]))[0] ?? null);
  }

  return {
    cache,
    db,
    pool,
    statements,
    sql,
    book: byId('books', 'Book'),
    author: byId('authors', 'Author'),
    books: async () => (await pool.query('SELECT * FROM books ORDER BY id')).rows,
    rate: async (currency: string) =>
      (await sql('SELECT rate FROM rates WHERE currency = $1', [currency]))[0]?.rate,
    /** What a guard protects. */
    figure: async () => (await sql('SELECT 42 AS n'))[0].n,
    greet: async (user: string | undefined) =>
      (await sql('SELECT $1::text AS text', [`Hello, ${user ?? 'guest'}`]))[0].text,
    broken(): never {
      throw new GraphQLError('Out of print', { extensions: { code: 'GONE' } });
    },
    rename: async (id: number, title: string) =>
      (await sql('UPDATE books SET title = $2 WHERE id = $1 RETURNING *', [id, title]))[0],
    async setRate(currency: string, rate: number) {
      await sql('UPDATE rates SET rate = $2 WHERE currency = $1', [currency, rate]);
      return rate;
    },
    events,
    shelved: () => on(events, 'shelved'),
  };
}

/** The policy, for the schemas that are built in code. `greeting` and the two figures are public by mistake. */
export const HINTS = {
  row: { maxAge: 300 },
  rate: { maxAge: 300, tags: ['rate:{currency}'] },
  me: { maxAge: 60, scope: 'PRIVATE' },
  public: { maxAge: 60 },
};
export const SET_RATE = { tags: ['rate:{currency}'] };

export const TYPE_DEFS = /* GraphQL */ `
  type Book @cacheControl(maxAge: 300) {
    id: Int!
    title: String!
    author: Author!
  }
  type Author @cacheControl(maxAge: 300) {
    id: Int!
    name: String!
  }
  type Query {
    book(id: Int!): Book
    books: [Book!]!
    rate(currency: String!): Int @cacheControl(maxAge: 300, tags: ["rate:{currency}"])
    me: String @cacheControl(maxAge: 60, scope: PRIVATE)
    greeting: String @cacheControl(maxAge: 60)
    sales: Int @cacheControl(maxAge: 60)
    costs: Int @cacheControl(maxAge: 60)
    broken: String @cacheControl(maxAge: 60)
  }
  type Mutation {
    rename(id: Int!, title: String!): Book
    setRate(currency: String!, rate: Int!): Int @invalidates(tags: ["rate:{currency}"])
  }
`;

export function resolversOf(library: Library): any {
  const guarded = (_: unknown, __: unknown, { user }: any) => {
    if (user !== 'admin') throw new GraphQLError('Staff only');
    return library.figure();
  };
  return {
    Book: { author: (book, _, context) => library.author(context, book.authorId) },
    Query: {
      book: (_, { id }, context) => library.book(context, id),
      books: () => library.books(),
      rate: (_, { currency }) => library.rate(currency),
      me: (_, __, { user }) => library.greet(user),
      greeting: (_, __, { user }) => library.greet(user),
      sales: guarded,
      costs: guarded,
      broken: () => library.broken(),
    },
    Mutation: {
      rename: (_, { id, title }) => library.rename(id, title),
      setRate: (_, { currency, rate }) => library.setRate(currency, rate),
    },
  };
}

/** With subscriptions too, whose event names the books that were shelved. */
export function schemaOf(library: Library) {
  const shelved = {
    subscribe: () => library.shelved(),
    resolve: ([ids], _, context) => ids.map((id: number) => library.book(context, id)),
  };
  const stocked = { subscribe: () => library.shelved(), resolve: () => library.books() };
  return makeExecutableSchema({
    typeDefs: [directives, TYPE_DEFS, 'type Subscription { shelved: [Book], stocked: [Book] }'],
    resolvers: { ...resolversOf(library), Subscription: { shelved, stocked } },
  });
}

export const userOf = (authorization: unknown) =>
  typeof authorization === 'string' ? authorization.replace('Bearer ', '') : undefined;

export async function listen(listener?: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  defer(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/graphql` };
}
