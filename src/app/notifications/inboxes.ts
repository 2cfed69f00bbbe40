import type { Slice } from '../common/list-query.js';
import { TOP } from '../common/position.js';
import { required } from '../common/rows.js';
import type { Context } from '../context.js';
import type { Services } from '../services.js';
import { findInboxes } from './queries.js';

/** The part of an inbox that is written through: it serves first pages of up to 50. */
const LATEST: Slice = { after: TOP, limit: 51 };

export type Inboxes = ReturnType<typeof createInboxes>;

export function createInboxes({ db, cache }: Services) {
  const latest = cache.loader({
    name: 'notifications:inbox',
    serves: ['Query.notifications', 'Query.unreadNotificationCount'],
    scope: 'PUBLIC',
    tags: ['inbox:{key}'],
    load: (userIds: readonly string[]) => findInboxes(db, userIds, LATEST),
    keyOf: (inbox) => inbox.userId,
  });

  const pages = cache.loader({
    name: 'notifications:page',
    serves: ['Query.notifications'],
    scope: 'PUBLIC',
    tags: ['inbox:{user}'],
    loadOne: async (key: Slice & { user: string }) => (await findInboxes(db, [key.user], key))[0],
  });

  return {
    /** An inbox that holds at least this slice. */
    async load(context: Context, user: string, slice = LATEST) {
      const isLatest = slice.after === TOP && slice.limit <= LATEST.limit;
      const inbox = isLatest ? latest.load(context, user) : pages.load(context, { user, ...slice });
      return required(await inbox);
    },

    /** After a commit that changed these inboxes, caches them for their owners' next read. */
    async writeThrough(context: Context, userIds: readonly string[]): Promise<void> {
      // The write stands either way: failing it now would make the client send it twice.
      await Promise.allSettled(userIds.map((userId) => latest.writeThrough(context, userId)));
    },
  };
}
