import type { Slice } from '../common/list-query.js';
import type { Position } from '../common/position.js';

/** How many of an author's posts are cached: enough for a default page from one author alone. */
export const TIMELINE_LENGTH = 25;

export interface Timeline {
  authorId: string;
  /** Newest first. At full length, the author may have older posts. */
  positions: readonly Position[];
}

/** The slice of several newest-first lists, merged. Most lists cost a single comparison. */
function mergeNewest(lists: readonly (readonly Position[])[], { after, limit }: Slice): Position[] {
  const newest: Position[] = [];
  let oldestKept = '';
  for (const list of lists) {
    for (const position of list) {
      if (position <= oldestKept) break;
      if (position >= after) continue;
      const index = newest.findLastIndex((kept) => kept >= position);
      if (newest[index] === position) continue;
      newest.splice(index + 1, 0, position);
      if (newest.length > limit) newest.pop();
      oldestKept = newest[limit - 1] ?? '';
    }
  }
  return newest;
}

/**
 * A slice of the posts of these timelines' authors. `findPostsBy` is asked only about the authors
 * whose cached timeline ends before the slice does.
 */
export async function mergeTimelines(
  timelines: readonly Timeline[],
  slice: Slice,
  findPostsBy: (authorIds: string[], slice: Slice) => Promise<Position[]>,
): Promise<Position[]> {
  const cached = mergeNewest(
    timelines.map(({ positions }) => positions),
    slice,
  );
  const end = cached[slice.limit - 1] ?? '';
  const exhausted = timelines.filter(
    ({ positions }) => positions.length >= TIMELINE_LENGTH && (positions.at(-1) ?? '') > end,
  );
  if (exhausted.length === 0) return cached;
  const authorIds = exhausted.map(({ authorId }) => authorId);
  return mergeNewest([cached, await findPostsBy(authorIds, slice)], slice);
}
