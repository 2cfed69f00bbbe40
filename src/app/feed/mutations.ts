import type { Accounts } from '../accounts/accounts.js';
import { notFound, refusal } from '../common/errors.js';
import { readId } from '../common/input.js';
import type { Context } from '../context.js';
import type { Resolvers } from '../generated/resolvers.js';
import type { Inboxes } from '../notifications/inboxes.js';
import type { Services } from '../services.js';
import { deleteFollow, insertFollow, MAX_FOLLOWING } from './follow-queries.js';
import { readNewPost, readUserId } from './input.js';
import type { FeedLoaders } from './loaders.js';
import { deleteLike, deletePost, insertLike, insertPost } from './queries.js';

export function feedMutations(
  { db }: Services,
  accounts: Accounts,
  inboxes: Inboxes,
  { posts }: FeedLoaders,
): Resolvers {
  async function readFollow(context: Context, args: unknown) {
    const followerId = await accounts.requireWriterId(context);
    const followee = await accounts.users.load(context, readUserId(args).userId);
    if (!followee) throw notFound('user', 'userId');
    return { followee, follow: { followerId, followeeId: followee.id } };
  }

  return {
    Mutation: {
      async createPost(_, args, context) {
        const authorId = await accounts.requireWriterId(context);
        const { body: content, eventId } = readNewPost(args).input;
        const post = await insertPost(db, { ...content, authorId, eventId });
        if (!post) throw notFound('event', 'eventId');
        await inboxes.writeThrough(context, post.notified);
        return post;
      },

      async deletePost(_, args, context) {
        const authorId = await accounts.requireWriterId(context);
        const { id } = readId(args);
        if (await deletePost(db, { id, authorId })) return true;
        if (!(await posts.load(context, id))) return false;
        throw refusal('FORBIDDEN', 'Only its author may delete a post.');
      },

      async likePost(_, args, context) {
        const userId = await accounts.requireWriterId(context);
        const post = await insertLike(db, { userId, postId: readId(args).id });
        if (!post) throw notFound('post', 'id');
        await inboxes.writeThrough(context, post.notified);
        return post;
      },

      async unlikePost(_, args, context) {
        const userId = await accounts.requireWriterId(context);
        const post = await deleteLike(db, { userId, postId: readId(args).id });
        if (!post) throw notFound('post', 'id');
        return post;
      },

      async follow(_, args, context) {
        const { followee, follow } = await readFollow(context, args);
        const field = 'userId';
        if (follow.followerId === follow.followeeId) {
          throw refusal('BAD_USER_INPUT', `${field} must be somebody else's.`, { field });
        }
        const { hasRoom, notified } = await insertFollow(db, follow);
        if (!hasRoom) {
          throw refusal('LIMIT_EXCEEDED', `At most ${MAX_FOLLOWING} users can be followed.`, {
            field,
          });
        }
        await inboxes.writeThrough(context, notified);
        return followee;
      },

      async unfollow(_, args, context) {
        const { followee, follow } = await readFollow(context, args);
        await deleteFollow(db, follow);
        return followee;
      },
    },
  };
}
