// Apollo Server. Its first argument is the response cache's store: none, memory or redis. A second
// one, http or express, adds the observing plugin and names the framework.
import { ApolloServer } from '@apollo/server';
import responseCachePlugin from '@apollo/server-plugin-response-cache';
import { ApolloServerPluginCacheControlDisabled } from '@apollo/server/plugin/disabled';
import { apolloListener, listen, observer } from './mount.js';
import { connectRedis, createContext, schema, sessionOf, store } from './shared.js';

const framework = process.argv[3];

function redisStore() {
  const redis = connectRedis();
  return {
    get: async (key) => (await redis.get(key)) ?? undefined,
    set: (key, value, { ttl }) => redis.set(key, value, 'EX', ttl),
    delete: (key) => redis.del(key),
  };
}

const responseCache = () =>
  responseCachePlugin({
    cache: store === 'redis' ? redisStore() : undefined,
    sessionId: ({ request }) => sessionOf(request.query, request.http.headers.get('authorization')),
  });

const apollo = new ApolloServer({
  schema,
  plugins: [
    // With no cache to inform, computing cache hints would be wasted work.
    store === 'none' ? ApolloServerPluginCacheControlDisabled() : responseCache(),
    ...(framework ? [observer] : []),
  ],
});
await apollo.start();

const contextOf = ({ headers }) => createContext(headers.authorization);
listen(apolloListener(apollo, contextOf, framework), framework);
