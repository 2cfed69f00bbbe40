// What every peer serves: Frescor's schema, its Prisma queries and its feed layout, with a
// DataLoader for each request in the place of Frescor's cache.
import { makeExecutableSchema } from '@graphql-tools/schema';
import DataLoader from 'dataloader';
import { GraphQLScalarType } from 'graphql';
import { Redis } from 'ioredis';
import { findTokens, findUsers } from '../../dist/app/accounts/queries.js';
import { cityKey } from '../../dist/app/catalog/city-key.js';
import { findEvents, findListing, updateEvent } from '../../dist/app/catalog/queries.js';
import { hashToken } from '../../dist/app/context.js';
import { openPostgres } from '../../dist/app/database/postgres.js';
import { START } from '../../dist/app/feed/cursor.js';
import { createFeed } from '../../dist/app/feed/feed.js';
import { createFeedLoaders } from '../../dist/app/feed/loaders.js';
import { readSettings } from '../../dist/app/settings.js';
import { readTypeDefs } from '../../dist/app/type-defs.js';

export const port = Number(process.env.PORT);
export const store = process.argv[2];

/** Room for everything that a run reads, so that no peer misses for want of memory. */
export const MEMORY_ENTRIES = 500_000;

export const connectRedis = () => new Redis(process.env.REDIS_URL, { enableAutoPipelining: true });

export const createContext = (authorization) => ({ authorization, loaders: new Map() });

/** Only private queries are keyed by their caller, so signed-in callers share all the rest. */
export const sessionOf = (query, authorization) =>
  authorization && /\b(me|feed)\b/.test(query) ? authorization : null;

const db = openPostgres(readSettings(process.env)).prisma;

/** Has the shape of `cache.loader`, and keeps nothing beyond the request. */
function loader({ load, keyOf = (row) => row.id, loadOne }) {
  if (loadOne) return { load: (_, key) => loadOne(key) };
  async function loadInOrder(keys) {
    const rows = new Map((await load(keys)).map((row) => [keyOf(row), row]));
    return keys.map((key) => rows.get(key) ?? null);
  }
  function of({ loaders }) {
    if (!loaders.has(load)) loaders.set(load, new DataLoader(loadInOrder));
    return loaders.get(load);
  }
  return {
    load: (context, key) => of(context).load(key),
    loadMany: (context, keys) => of(context).loadMany(keys),
  };
}

const services = { db, cache: { loader, optional: (context, _, load) => load(context) } };
const feedLoaders = createFeedLoaders(services);
const feed = createFeed(services, feedLoaders);
const events = loader({ load: (ids) => findEvents(db, ids) });
const users = loader({ load: (ids) => findUsers(db, ids) });

async function viewerId({ authorization }) {
  if (!authorization) return undefined;
  const [token] = await findTokens(db, [hashToken(authorization.slice('Bearer '.length))]);
  return token?.userId;
}

// Root fields return whole trees. That spares every peer a promise for each nested field, and
// lets mercurius-cache, which caches resolvers, answer from one entry.

async function loadEvent(context, id) {
  const event = await events.load(context, id);
  return event && { ...event, organizer: await users.load(context, event.organizerId) };
}

async function completeEdge(context, { source, node }) {
  const [author, likes] = await Promise.all([
    users.load(context, node.authorId),
    feedLoaders.likeCounts.load(context, node.id),
  ]);
  return { source, node: { ...node, author, likeCount: likes.count } };
}

const resolvers = {
  DateTime: new GraphQLScalarType({
    name: 'DateTime',
    // A date that has been through a JSON store is text already.
    serialize: (value) => (typeof value === 'string' ? value : value.toISOString()),
  }),
  Query: {
    event: (_, { id }, context) => loadEvent(context, id),
    async events(_, { city, page }, context) {
      const { ids, totalCount } = await findListing(db, { city: cityKey(city ?? ''), page });
      return { totalCount, items: await Promise.all(ids.map((id) => loadEvent(context, id))) };
    },
    async feed(_, { first }, context) {
      const { edges, pageInfo } = await feed.loadPage(
        context,
        await viewerId(context),
        START,
        first,
      );
      return {
        pageInfo,
        edges: await Promise.all(edges.map((edge) => completeEdge(context, edge))),
      };
    },
    async me(_, __, context) {
      const id = await viewerId(context);
      return id ? users.load(context, id) : null;
    },
  },
  Mutation: {
    updateEvent: async (_, { id, input }, context) =>
      updateEvent(db, { id, organizerId: await viewerId(context) }, input),
  },
};

export const schema = makeExecutableSchema({ typeDefs: readTypeDefs(), resolvers });
