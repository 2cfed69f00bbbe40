import { ApolloServer } from '@apollo/server';
import { ApolloServerPluginLandingPageDisabled } from '@apollo/server/plugin/disabled';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { createCache } from '../index.js';
import { createAccounts } from './accounts/accounts.js';
import { accountResolvers } from './accounts/resolvers.js';
import { createCatalog } from './catalog/catalog.js';
import { catalogResolvers } from './catalog/resolvers.js';
import { DateTime } from './common/date-time.js';
import { maskUnexpectedErrors } from './common/errors.js';
import type { Context } from './context.js';
import type { Database } from './database/database.js';
import { openPostgres } from './database/postgres.js';
import { cdnOptions } from './cdn.js';
import type { Env } from './env.js';
import { createFeedLoaders } from './feed/loaders.js';
import { feedMutations } from './feed/mutations.js';
import { feedResolvers } from './feed/resolvers.js';
import { warmPopularAuthors } from './feed/warming.js';
import { createLogger } from './logger.js';
import { createInboxes } from './notifications/inboxes.js';
import { notificationResolvers } from './notifications/resolvers.js';
import { VERSION } from './package-file.js';
import type { Services } from './services.js';
import { sessionResolvers } from './sessions/resolvers.js';
import { createSessions } from './sessions/sessions.js';
import { policyOverrides, readSettings } from './settings.js';
import { tables } from './tables.js';
import { readTypeDefs } from './type-defs.js';

export type App = ReturnType<typeof createApp>;

/** Builds the cache and the schema, for any server to mount. */
export function createApi(env: Env, givenDatabase?: Database) {
  const settings = readSettings(env);
  const logger = createLogger(settings);
  const database = givenDatabase ?? openPostgres(settings);

  const cache = createCache<Context>({
    redis: settings.REDIS_URL,
    sql: database.controlSql,
    tables,
    caller: 'token',
    services: ['address'],
    prefix: settings.CACHE_PREFIX,
    // A release may change the shape of a query's rows, which the cache cannot see for itself.
    version: VERSION,
    enabled: settings.CACHE_ENABLED,
    stampedeProtection: settings.CACHE_STAMPEDE_PROTECTION,
    memoryBytes: settings.CACHE_MEMORY,
    overrides: policyOverrides(settings),
    logger,
    ...cdnOptions(env),
  });

  const services: Services = { db: database.prisma, cache, settings, logger };
  const accounts = createAccounts(services);
  const catalog = createCatalog(services);
  const feed = createFeedLoaders(services);
  const sessions = createSessions(services);
  const inboxes = createInboxes(services);
  warmPopularAuthors(services, accounts, feed);

  const schema = makeExecutableSchema({
    typeDefs: readTypeDefs(),
    resolvers: [
      { DateTime },
      accountResolvers(services, accounts),
      catalogResolvers(services, accounts, catalog),
      feedResolvers(services, accounts, catalog, feed),
      feedMutations(services, accounts, inboxes, feed),
      sessionResolvers(services, accounts, sessions),
      notificationResolvers(services, accounts, inboxes, feed),
    ],
  });

  /** Saves what was written behind. */
  async function flush(): Promise<void> {
    await Promise.all([catalog.views.flush(), sessions.scrolls.flush()]);
  }

  return { settings, logger, database, cache, schema, flush };
}

/** Mounts the API on Apollo. Nothing connects until `apollo.start()`. */
export function createApp(env: Env, givenDatabase?: Database) {
  const api = createApi(env, givenDatabase);
  const { cache, schema, logger } = api;
  const cacheOptions = cache.apolloOptions(schema);
  const apollo = new ApolloServer<Context>({
    ...cacheOptions,
    plugins: [...cacheOptions.plugins, ApolloServerPluginLandingPageDisabled()],
    formatError: maskUnexpectedErrors(logger),
    logger,
    // These three would otherwise follow NODE_ENV.
    introspection: true,
    includeStacktraceInErrorResponses: false,
    stopOnTerminationSignals: false,
  });

  return { ...api, apollo };
}
