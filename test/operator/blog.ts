// A host whose resolvers run plain SQL through the pool, with no tags anywhere.
import pg from 'pg';
import type { CacheOptions } from '../../src/index.js';
import { followSql } from '../../src/postgres/follow-sql.js';
import { defer, freshDatabase, type Database } from '../support/index.js';
import { startWatched } from './server.js';

export const EMAIL = 'marguerite@example.com';

const typeDefs = `type Query {
  name(email: String!): String
  title(id: Int!): String @cacheControl(maxAge: 60)
  bestAuthor: String @cacheControl(maxAge: 60)
  luck: Float
}`;

export async function blogDatabase(followed = true) {
  const db = await freshDatabase();
  await db.sql(`CREATE TABLE users (id int PRIMARY KEY, email text UNIQUE, name text);
    CREATE TABLE posts (id int PRIMARY KEY, title text);
    INSERT INTO users VALUES (1, '${EMAIL}', 'M.');
    INSERT INTO posts VALUES (1, 'First'), (2, 'Second')`);
  if (followed) await db.sql(followSql());
  return db;
}

export function startBlog(db: Database, options: CacheOptions<any> = {}) {
  const pool = new pg.Pool({ connectionString: db.url });
  defer(() => pool.end());
  const resolvers = (cache: any) => {
    const value = async (text: string, values?: unknown[]) =>
      Object.values((await cache.pool.query(text, values)).rows[0] ?? {})[0];
    return {
      Query: {
        name: (_: unknown, { email }: any) =>
          value('SELECT name FROM users WHERE email = $1', [email]),
        title: (_: unknown, { id }: any) => value('SELECT title FROM posts WHERE id = $1', [id]),
        bestAuthor: () => value(`SELECT id FROM users WHERE email = '${EMAIL}' -- ${EMAIL}`),
        luck: () => value(`SELECT random(), '${EMAIL}'`),
      },
    };
  };
  return startWatched({ typeDefs, resolvers }, { pool, ...options });
}
