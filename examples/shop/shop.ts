import { readFileSync } from 'node:fs';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { Decimal } from 'decimal.js';
import { createCache, directives } from 'frescor';
import { parse, Source } from 'graphql';
import type { Context } from './context.js';
import { openDatabase, tables } from './database.js';
import { createLoaders } from './loaders.js';
import { createResolvers } from './resolvers.js';
import { scalars } from './scalars.js';

const sdl = readFileSync(new URL('schema.graphql', import.meta.url), 'utf8');

/** The cache and the schema. Nothing connects until Apollo starts. */
export function createShop({ DATABASE_URL, REDIS_URL }: NodeJS.ProcessEnv) {
  const database = openDatabase(DATABASE_URL);
  // A pool of its own, so that slow queries never hold up invalidation.
  const outbox = openDatabase(DATABASE_URL, 2);

  const cache = createCache<Context>({
    redis: REDIS_URL,
    sql: outbox.query,
    tables,
    prefix: 'shop',
    caller: 'session',
    vary: 'shop',
    types: { Decimal },
  });

  const schema = makeExecutableSchema({
    // With a named source, a mistake in the policy is reported with its file and line.
    typeDefs: [directives, parse(new Source(sdl, 'schema.graphql'))],
    resolvers: [scalars, createResolvers(database, createLoaders(cache, database))],
  });

  return { cache, schema, database, close: () => Promise.all([database.close(), outbox.close()]) };
}
