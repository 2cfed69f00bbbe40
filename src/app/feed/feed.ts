import type { Slice } from '../common/list-query.js';
import { idAt, type Position } from '../common/position.js';
import { byId, present } from '../common/rows.js';
import type { Context } from '../context.js';
import type { Services } from '../services.js';
import { encodeCursor, type FeedCursor } from './cursor.js';
import type { FeedLoaders } from './loaders.js';
import { mergeTimelines, type Timeline } from './merge.js';
import { findPostsBy, type PostRow } from './queries.js';
import type { Candidate } from './ranking-queries.js';
import { fillSlots, type Slot } from './slots.js';

/** How long a feed waits for its trending, recommended and sponsored posts. */
const EXTRAS_BUDGET_MS = 150;

/** How many times a page is refilled to replace deleted posts, before it is sent with fewer. */
const MAX_LAYOUTS = 5;

export type FeedEdge = Slot & { node: PostRow };

export function createFeed({ db, cache }: Services, loaders: FeedLoaders) {
  /**
   * Posts older than the cached timelines come straight from Postgres. The response is still never
   * stale: it depends on those timelines, which a change to an old post invalidates too.
   */
  function merge(timelines: readonly Timeline[], slice: Slice): Promise<Position[]> {
    return mergeTimelines(timelines, slice, (authorIds) => findPostsBy(db, authorIds, slice));
  }

  async function loadTimelines(context: Context, viewerId: string) {
    const followed = await loaders.followedIds.load(context, viewerId);
    const authorIds = [viewerId].concat(followed?.ids ?? []);
    return { authorIds, timelines: present(await loaders.timelines.loadMany(context, authorIds)) };
  }

  async function loadCandidates(
    context: Context,
    load: (context: Context) => Promise<Candidate[]>,
  ) {
    return (await cache.optional(context, EXTRAS_BUDGET_MS, load)) ?? [];
  }

  async function loadPage(context: Context, viewerId: string, start: FeedCursor, size: number) {
    const [{ authorIds, timelines }, trending, recommended, sponsored] = await Promise.all([
      loadTimelines(context, viewerId),
      loadCandidates(context, async (own) => (await loaders.trending.load(own, 'all')).posts),
      loadCandidates(context, (own) => loaders.recommended.load(own, viewerId)),
      loadCandidates(context, (own) => loaders.sponsored.load(own, 'all')),
    ]);
    const authors = new Set(authorIds);
    const byStranger = ({ authorId }: Candidate) => !authors.has(authorId);
    const deleted = new Set<string>();
    const existing = (posts: Candidate[]) => posts.map(byId).filter((id) => !deleted.has(id));
    // A trending post that was shown must not come again if the viewer now follows its author.
    const isHidden = (id: string) => deleted.has(id) || start.extras.includes(id);

    async function nextFollowed(limit: number): Promise<Position[]> {
      const positions = await merge(timelines, { after: start.after, limit });
      const kept = positions.filter((position) => !isHidden(idAt(position)));
      const isEnough = kept.length > size || positions.length < limit;
      return isEnough ? kept : nextFollowed(2 * limit);
    }

    for (let layout = 1; ; layout++) {
      const extras = {
        TRENDING: existing(trending.filter(byStranger)),
        RECOMMENDED: existing(recommended.filter(byStranger)),
        SPONSORED: existing(sponsored),
      };
      const slots = fillSlots(await nextFollowed(size + 1), extras, start, size + 1);
      const posts = await loaders.posts.loadMany(context, slots.map(byId));
      const edges: FeedEdge[] = [];
      for (const [index, slot] of slots.entries()) {
        const node = posts[index];
        if (!node) deleted.add(slot.id);
        else if (index < size) edges.push({ ...slot, node });
      }
      if (posts.includes(null) && layout < MAX_LAYOUTS) continue;

      const last = slots.slice(0, size).at(-1);
      const endCursor = last && encodeCursor(last.next);
      return { edges, pageInfo: { hasNextPage: slots.length > size, endCursor } };
    }
  }

  async function loadPositionsBy(context: Context, authorId: string, slice: Slice) {
    return merge(present([await loaders.timelines.load(context, authorId)]), slice);
  }

  return { loadPage, loadPositionsBy };
}
