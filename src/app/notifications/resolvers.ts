import { z } from 'zod';
import type { Accounts } from '../accounts/accounts.js';
import { argumentsOf, id } from '../common/input.js';
import { readSlice, toConnection } from '../common/paging.js';
import { timeAt } from '../common/position.js';
import type { FeedLoaders } from '../feed/loaders.js';
import type { Resolvers } from '../generated/resolvers.js';
import type { Services } from '../services.js';
import type { Inboxes } from './inboxes.js';
import { markRead } from './queries.js';

const readIds = argumentsOf({ ids: z.array(id).max(100, 'must have at most 100 items').nullish() });

export function notificationResolvers(
  { db }: Services,
  accounts: Accounts,
  inboxes: Inboxes,
  { posts }: FeedLoaders,
): Resolvers {
  return {
    Query: {
      async notifications(_, args, context) {
        const userId = await accounts.requireViewerId(context);
        const slice = readSlice(args);
        const { notifications } = await inboxes.load(context, userId, slice);
        const edges = notifications.map((node) => ({ cursor: node.position, node }));
        return toConnection(edges, slice);
      },

      async unreadNotificationCount(_, __, context) {
        const inbox = await inboxes.load(context, await accounts.requireViewerId(context));
        return inbox.unreadCount;
      },
    },

    Mutation: {
      async markNotificationsRead(_, args, context) {
        const userId = await accounts.requireWriterId(context);
        const count = await markRead(db, userId, readIds(args).ids);
        if (count > 0) await inboxes.writeThrough(context, [userId]);
        return count;
      },
    },

    Notification: {
      createdAt: ({ position }) => timeAt(position),
      actor: ({ actorId }, _, context) => accounts.requireUser(context, actorId),
      post: ({ postId }, _, context) => (postId ? posts.load(context, postId) : null),
    },
  };
}
