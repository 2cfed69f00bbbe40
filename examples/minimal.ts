// The least that caches a table: DATABASE_URL=postgres://… npx tsx examples/minimal.ts
import { ApolloServer } from '@apollo/server';
import { startStandaloneServer } from '@apollo/server/standalone';
import { createCache, directives, followTable, outboxSql } from 'frescor';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const sql = async (text: string, values?: unknown[]) => (await pool.query(text, values)).rows;
await sql(`CREATE TABLE IF NOT EXISTS books AS SELECT 1 AS id, 'A demo book' AS title`);

const typeDefs = `
  type Query { book(id: Int!): Book }
  type Book @cacheControl(maxAge: 300) { id: Int!, title: String! }
`;

const table = followTable({ table: 'books', tags: ['book:{id}'] });
await sql(outboxSql + table.sql); // in a real app, a migration
const cache = createCache({ redis: process.env.REDIS_URL, sql, tables: [table] });
const books = cache.loader({
  name: 'book',
  serves: ['Book'],
  tags: ['book:{id}'],
  load: (ids: number[]) => sql('SELECT * FROM books WHERE id = ANY($1)', [ids]),
  keyOf: (book) => book.id,
});
const server = new ApolloServer({
  typeDefs: [directives, typeDefs],
  resolvers: { Query: { book: (_, { id }, context) => books.load(context, id) } },
  plugins: [cache.plugin],
});

const listen = { host: '127.0.0.1', port: Number(process.env.PORT ?? 4100) };
console.log(`Serving ${(await startStandaloneServer(server, { listen })).url}`);
