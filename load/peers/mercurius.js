// Mercurius with mercurius-cache and JIT. Its argument is the store: memory or redis.
import Fastify from 'fastify';
import mercurius from 'mercurius';
import cache from 'mercurius-cache';
import { connectRedis, createContext, MEMORY_ENTRIES, port, schema, store } from './shared.js';

const app = Fastify();
app.get('/readyz', () => '');

await app.register(mercurius, {
  schema,
  jit: 1,
  context: (request) => createContext(request.headers.authorization),
});

const references = (events) => events.map(({ id }) => `event:${id}`);

// It reads no directives, so these TTLs repeat the schema's. A feed lives as long as a like count.
await app.register(cache, {
  ttl: 60,
  storage:
    store === 'redis'
      ? { type: 'redis', options: { client: connectRedis(), invalidation: { referencesTTL: 60 } } }
      : { type: 'memory', options: { size: MEMORY_ENTRIES, invalidation: true } },
  policy: {
    Query: {
      event: {
        key: ({ arg }) => arg.id,
        references: ({ arg }) => references([arg]),
      },
      events: {
        ttl: 10,
        key: ({ arg }) => `${arg.city}:${arg.page}`,
        references: (_, __, page) => references(page.items),
      },
      feed: { ttl: 5, key: ({ arg, ctx }) => `${ctx.authorization}:${arg.first}` },
      me: { ttl: 300, key: ({ ctx }) => `${ctx.authorization}` },
    },
    Mutation: {
      updateEvent: { invalidate: (_, arg) => references([arg]) },
    },
  },
});

await app.listen({ port, host: '127.0.0.1' });
