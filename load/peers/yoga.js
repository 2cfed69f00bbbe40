// GraphQL Yoga with its in-memory response cache and JIT.
import { hash } from 'node:crypto';
import { useGraphQlJit } from '@envelop/graphql-jit';
import { createInMemoryCache, useResponseCache } from '@graphql-yoga/plugin-response-cache';
import { createYoga } from 'graphql-yoga';
import { listen, YOGA_OPTIONS } from './mount.js';
import { createContext, MEMORY_ENTRIES, schema, sessionOf } from './shared.js';

const yoga = createYoga({
  ...YOGA_OPTIONS,
  schema,
  context: ({ req }) => createContext(req.headers.authorization),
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
      cache: createInMemoryCache({ max: MEMORY_ENTRIES }),
    }),
  ],
});

listen(yoga);
