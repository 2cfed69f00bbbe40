// GraphQL Yoga with its response cache and JIT. Its argument is the store: memory or redis.
import { hash } from 'node:crypto';
import { createServer } from 'node:http';
import { useGraphQlJit } from '@envelop/graphql-jit';
import { createRedisCache } from '@envelop/response-cache-redis';
import { createInMemoryCache, useResponseCache } from '@graphql-yoga/plugin-response-cache';
import { createYoga } from 'graphql-yoga';
import {
  connectRedis,
  createContext,
  MEMORY_ENTRIES,
  port,
  schema,
  sessionOf,
  store,
} from './shared.js';

const yoga = createYoga({
  schema,
  context: ({ req }) => createContext(req.headers.authorization),
  healthCheckEndpoint: '/readyz',
  cors: false,
  graphiql: false,
  landingPage: false,
  logging: 'error',
  multipart: false,
  plugins: [
    {
      onParams({ params, context }) {
        context.session = sessionOf(params.query, context.req.headers.authorization);
      },
    },
    useGraphQlJit(),
    // It takes its TTLs from the schema, and invalidates the entities that a mutation returns.
    useResponseCache({
      session: (_, context) => context.session,
      // The default key is hashed through WebCrypto, which is slow on Node.
      buildResponseCacheKey: ({ documentString, variableValues, sessionId }) =>
        hash('sha1', `${documentString}|${JSON.stringify(variableValues)}|${sessionId}`),
      cache:
        store === 'redis'
          ? createRedisCache({ redis: connectRedis() })
          : createInMemoryCache({ max: MEMORY_ENTRIES }),
    }),
  ],
});

createServer((request, response) => void yoga(request, response)).listen(port, '127.0.0.1');
