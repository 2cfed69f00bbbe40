import { z } from 'zod';
import type { Accounts } from '../accounts/accounts.js';
import type { Catalog } from '../catalog/catalog.js';
import { argumentsOf, readId } from '../common/input.js';
import { loadConnection, NOT_A_CURSOR, pageSize, readSlice } from '../common/paging.js';
import { byId, countOf, present } from '../common/rows.js';
import type { Context } from '../context.js';
import type { Resolvers } from '../generated/resolvers.js';
import type { Services } from '../services.js';
import { decodeCursor, encodeCursor, START } from './cursor.js';
import { createFeed } from './feed.js';
import { readHashtag } from './input.js';
import type { FeedLoaders } from './loaders.js';
import type { Candidate } from './ranking-queries.js';

const TRENDING_POSTS = 20;

const readFeedPage = argumentsOf({
  first: pageSize,
  after: z
    .string()
    .nullish()
    .transform((cursor, context) => {
      const start = cursor ? decodeCursor(cursor) : START;
      if (!start) context.addIssue(NOT_A_CURSOR);
      return start ?? z.NEVER;
    }),
});

export function feedResolvers(
  services: Services,
  accounts: Accounts,
  { events }: Catalog,
  loaders: FeedLoaders,
): Resolvers {
  const { posts } = loaders;
  const feed = createFeed(services, loaders);

  /** Rankings hold ids, so a deleted post drops out here without a new ranking. */
  const loadRanked = (context: Context, ranked: readonly Candidate[]) =>
    posts.loadMany(context, ranked.map(byId)).then(present);

  const loadFollowedIds = async (context: Context, userId: string) =>
    (await loaders.followedIds.load(context, userId))?.ids ?? [];

  const listFollows =
    (list: FeedLoaders['followers']) =>
    async (user: { id: string }, args: unknown, context: Context) => {
      const slice = readSlice(args);
      const positions = await list.load(context, { user: user.id, ...slice });
      return loadConnection(context, accounts.users, positions, slice);
    };

  return {
    Query: {
      async feed(_, args, context) {
        const viewerId = await accounts.requireViewerId(context);
        const { first, after } = readFeedPage(args);
        return feed.loadPage(context, viewerId, after, first);
      },

      post: (_, args, context) => posts.load(context, readId(args).id),

      async postsByHashtag(_, args, context) {
        const slice = readSlice(args);
        const positions = await loaders.postsTagged.load(context, {
          ...readHashtag(args),
          ...slice,
        });
        return loadConnection(context, posts, positions, slice);
      },

      trending: (_, __, context) => loaders.trending.load(context, 'all'),

      async recommendedPosts(_, __, context) {
        const viewerId = await accounts.requireViewerId(context);
        return loadRanked(context, await loaders.recommended.load(context, viewerId));
      },

      sponsoredPosts: async (_, __, context) =>
        loadRanked(context, await loaders.sponsored.load(context, 'all')),
    },

    FeedEdge: { cursor: ({ next }) => encodeCursor(next) },

    Trending: {
      posts: async (ranking, _, context) =>
        (await loadRanked(context, ranking.posts)).slice(0, TRENDING_POSTS),
    },

    Post: {
      author: ({ authorId }, _, context) => accounts.requireUser(context, authorId),
      event: ({ eventId }, _, context) => (eventId ? events.load(context, eventId) : null),
      likeCount: ({ id }, _, context) => loaders.likeCounts.load(context, id).then(countOf),

      async viewerHasLiked({ id: postId }, _, context) {
        const userId = await accounts.viewerId(context);
        return !!userId && (await loaders.likes.load(context, { userId, postId })) !== null;
      },
    },

    User: {
      async posts({ id }, args, context) {
        const slice = readSlice(args);
        return loadConnection(
          context,
          posts,
          await feed.loadPositionsBy(context, id, slice),
          slice,
        );
      },

      followers: listFollows(loaders.followers),
      following: listFollows(loaders.following),
      followerCount: ({ id }, _, context) => loaders.followerCounts.load(context, id).then(countOf),
      followingCount: async ({ id }, _, context) => (await loadFollowedIds(context, id)).length,

      async viewerFollows({ id }, _, context) {
        const viewerId = await accounts.viewerId(context);
        return !!viewerId && (await loadFollowedIds(context, viewerId)).includes(id);
      },
    },

    Event: {
      async posts({ id }, args, context) {
        const slice = readSlice(args);
        const positions = await loaders.postsAbout.load(context, { event: id, ...slice });
        return loadConnection(context, posts, positions, slice);
      },
    },
  };
}
