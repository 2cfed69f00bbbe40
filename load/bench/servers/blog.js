// The blog example with Frescor. Its argument is the step: pool, for the three lines alone, or
// responses, which adds `caller`, `defaultMaxAge` and the handler.
import { ApolloServer } from '@apollo/server';
import { makeExecutableSchema } from '@graphql-tools/schema';
import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { createCache } from '../../../dist/index.js';
import { userOf } from '../../../examples/blog/auth.js';
import { PrismaClient } from '../../../examples/blog/generated/client.js';
import { createResolvers, typeDefs } from '../../../examples/blog/schema.js';
import { apolloListener, listen } from '../../peers/mount.js';

const keepsResponses = process.argv[2] === 'responses';
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const cache = createCache({
  redis: process.env.REDIS_URL,
  pool,
  ...(keepsResponses && { caller: 'user', defaultMaxAge: 300 }),
});
const prisma = new PrismaClient({ adapter: new PrismaPg(cache.pool) });
const schema = makeExecutableSchema({ typeDefs, resolvers: createResolvers(prisma) });
const apollo = new ApolloServer(
  keepsResponses ? cache.apolloOptions(schema) : { schema, plugins: [cache.plugin] },
);
await apollo.start();

const context = ({ headers }) => ({ user: userOf(headers.authorization) });
listen(keepsResponses ? cache.handler(apollo, { context }) : apolloListener(apollo, context));
