// The blog example without Frescor. Its argument is the cache: none; tables, which is
// prisma-extension-redis dropping all that read a table whenever that table is written; or replay.
import { ApolloServer } from '@apollo/server';
import { PrismaExtensionRedis, stableHash } from 'prisma-extension-redis';
import { createResolvers, typeDefs } from '../../examples/blog/schema.js';
import { connectRedis, contextOf, createdAt, pool, prisma, TTL_SECONDS } from './blog-database.js';
import { apolloListener, listen } from './mount.js';

const COUNTED_MODELS = new Set(['Post', 'Comment', 'Like']);

function resolversWithTableCache() {
  const lifetime = { ttl: TTL_SECONDS, stale: 0 };
  const config = { ...lifetime, type: 'STRING', auto: { ...lifetime, invalidateOnWrite: true } };
  // The extension knows only the model that a call names. A post with `_count` also reads comments
  // and likes, so those reads, and no others, get keys that a write to any of the three drops.
  async function dropCounts({ model, operation, args, query }) {
    if (/^(find|count)/.test(operation)) {
      if (!args.include?._count) return query(args);
      return query({ ...args, cache: { ...lifetime, key: `counted:${stableHash(args)}` } });
    }
    const result = await query(args);
    if (COUNTED_MODELS.has(model))
      await cached.uncache({ uncacheKeys: ['counted:*'], hasPattern: true });
    return result;
  }
  const cached = prisma
    .$extends({ query: { $allModels: { $allOperations: dropCounts } } })
    .$extends(PrismaExtensionRedis({ config, client: connectRedis() }));
  return [createResolvers(cached), { Post: { createdAt }, Comment: { createdAt } }];
}

/** The most that any cache beneath Prisma could give: each SELECT is sent once, and never again. */
function replayResults() {
  const results = new Map();
  const query = pool.query.bind(pool);
  pool.query = (call, values) => {
    if (!call.text.startsWith('SELECT')) return query(call, values);
    const key = call.text + JSON.stringify(call.values);
    if (!results.has(key)) results.set(key, query(call, values));
    return results.get(key);
  };
}

if (process.argv[2] === 'replay') replayResults();
const resolvers =
  process.argv[2] === 'tables' ? resolversWithTableCache() : createResolvers(prisma);
const apollo = new ApolloServer({ typeDefs, resolvers });
await apollo.start();
listen(apolloListener(apollo, contextOf));
