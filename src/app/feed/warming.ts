import { setTimeout as sleep } from 'node:timers/promises';
import type { Accounts } from '../accounts/accounts.js';
import { idAt } from '../common/position.js';
import { present } from '../common/rows.js';
import { NOBODY } from '../context.js';
import type { Services } from '../services.js';
import { findMostFollowed } from './follow-queries.js';
import type { FeedLoaders } from './loaders.js';

const WARMED_AUTHORS = 500;
const POSTS_EACH = 3;
const AUTHORS_A_BATCH = 50;
/** With three queries a batch, this holds warming to 30 queries a second. */
const PAUSE_MS = 100;

/** Loads what most feeds will ask for: the most-followed authors, and their latest posts. */
export function warmPopularAuthors(
  { db, cache }: Services,
  { users }: Accounts,
  feed: FeedLoaders,
) {
  cache.warm(async (run) => {
    const authorIds = await findMostFollowed(db, WARMED_AUTHORS);
    while (authorIds.length > 0) {
      const batch = authorIds.splice(0, AUTHORS_A_BATCH);
      await run(NOBODY, async (context) => {
        const timelines = present(await feed.timelines.loadMany(context, batch));
        const latest = timelines.flatMap(({ positions }) => positions.slice(0, POSTS_EACH));
        await feed.posts.loadMany(context, latest.map(idAt));
        await users.loadMany(context, batch);
      });
      await sleep(PAUSE_MS);
    }
  });
}
