import { ApolloServer } from '@apollo/server';
import { startStandaloneServer } from '@apollo/server/standalone';
import { PrismaPg } from '@prisma/adapter-pg';
import { createCache } from 'frescor';
import pg from 'pg';
import { userOf } from './auth.js';
import { PrismaClient } from './generated/client.js';
import { createResolvers, typeDefs, type Context } from './schema.js';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });

// These three lines are all that knows of the cache.
const cache = createCache<Context>({ redis: process.env.REDIS_URL, pool });
const prisma = new PrismaClient({ adapter: new PrismaPg(cache.pool) });
const server = new ApolloServer<Context>({
  typeDefs,
  resolvers: createResolvers(prisma),
  plugins: [cache.plugin],
});

const { url } = await startStandaloneServer(server, {
  listen: { host: '127.0.0.1', port: Number(process.env.PORT ?? 4200) },
  context: async ({ req }) => ({ user: userOf(req.headers.authorization) }),
});
console.log(`Serving ${url}`);
