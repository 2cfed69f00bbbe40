// A small host on a real Postgres and Redis, with public, private and untagged data.
import { followTable, type CacheOptions, type OperatorOptions } from '../../src/index.js';
import { useServers, watchQueries } from '../engine/world.js';
import { startWatched } from './server.js';

const notes = followTable({ table: 'notes', tags: ['note:{id}'], ignore: ['view_count'] });

const typeDefs = `type Query {
  note(id: ID!): Note
  length(id: ID!): Int @cacheControl(maxAge: 5)
  diary: String @cacheControl(maxAge: 60, scope: PRIVATE)
  search(text: String!): String @cacheControl(maxAge: 60, tags: ["search:{text}"])
}
type Note @cacheControl(maxAge: 60) { body: String }`;

export const NOTE = 'query ($id: ID! = 1) { note(id: $id) { body } }';

export function useHost() {
  const servers = useServers(
    `CREATE TABLE notes (id int PRIMARY KEY, body text, view_count int DEFAULT 0); ${notes.sql}`,
    `DELETE FROM notes; INSERT INTO notes VALUES (1, 'first'), (2, 'second')`,
  );

  async function start(
    options: CacheOptions<any> = {},
    operator?: OperatorOptions,
    approximate = false,
  ) {
    const { db, redis, prefix, clock } = servers;
    const queries = watchQueries(db.sql);
    const resolvers = (cache: any) => {
      const rows = cache.loader({
        name: 'note',
        serves: ['Note'],
        tags: ['note:{key}'],
        approximate,
        load: (ids: string[]) => queries.sql('SELECT * FROM notes WHERE id = ANY($1)', [ids]),
        keyOf: (note: any) => note.id,
      });
      const lengths = cache.loader({
        name: 'length',
        serves: ['Query.length'],
        loadOne: async (id: string) =>
          (await queries.sql('SELECT length(body) FROM notes WHERE id = $1', [id]))[0].length,
      });
      const diaries = cache.loader({
        name: 'diary',
        serves: ['Query.diary'],
        tags: (user: string) => [`${user}:diary`],
        loadOne: async (user: string) => `The confessions of ${user}`,
      });
      return {
        Query: {
          note: (_: unknown, { id }: any, context: any) => rows.load(context, id),
          length: (_: unknown, { id }: any, context: any) => lengths.load(context, id),
          diary: (_: unknown, __: unknown, context: any) => diaries.load(context, context.user),
          search: async (_: unknown, { text }: any) => text,
        },
      };
    };
    const all = {
      sql: db.sql,
      tables: [notes],
      redis: redis.url,
      prefix,
      clock,
      invalidated: ['search:{text}'],
      ...options,
    };
    return { ...(await startWatched({ typeDefs, resolvers }, all, operator)), queries };
  }

  /** A write whose tags are lost. */
  const writeUnseen = (statement: string) =>
    servers.db.sql(
      `${statement}; DELETE FROM frescor_cache.outbox WHERE xid = pg_current_xact_id()`,
    );

  return { servers, start, writeUnseen };
}
