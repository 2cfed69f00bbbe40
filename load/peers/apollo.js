// Apollo Server on bare node:http. Its argument is the response cache's store: none or redis.
import { createServer } from 'node:http';
import { ApolloServer, HeaderMap } from '@apollo/server';
import responseCachePlugin from '@apollo/server-plugin-response-cache';
import { ApolloServerPluginCacheControlDisabled } from '@apollo/server/plugin/disabled';
import { connectRedis, createContext, port, schema, sessionOf, store } from './shared.js';

function responseCache() {
  const redis = connectRedis();
  return responseCachePlugin({
    cache: {
      get: async (key) => (await redis.get(key)) ?? undefined,
      set: (key, value, { ttl }) => redis.set(key, value, 'EX', ttl),
      delete: (key) => redis.del(key),
    },
    sessionId: ({ request }) => sessionOf(request.query, request.http.headers.get('authorization')),
  });
}

const apollo = new ApolloServer({
  schema,
  // With no cache to inform, computing cache hints would be wasted work.
  plugins: [store === 'redis' ? responseCache() : ApolloServerPluginCacheControlDisabled()],
});
await apollo.start();

async function answer({ method, headers }, text, response) {
  const result = await apollo.executeHTTPGraphQLRequest({
    httpGraphQLRequest: {
      method,
      headers: new HeaderMap(Object.entries(headers)),
      search: '',
      body: JSON.parse(text),
    },
    context: () => createContext(headers.authorization),
  });
  response.statusCode = result.status ?? 200;
  for (const [name, value] of result.headers) response.setHeader(name, value);
  response.end(result.body.string);
}

createServer((request, response) => {
  if (request.url === '/readyz') return response.end();
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => void answer(request, Buffer.concat(chunks).toString(), response));
}).listen(port, '127.0.0.1');
