import { idAt, type Position } from '../common/position.js';
import { type FeedCursor, MAX_EXTRAS } from './cursor.js';

type ExtraSource = 'TRENDING' | 'RECOMMENDED' | 'SPONSORED';

/** Post ids, best first. */
export type Extras = Record<ExtraSource, readonly string[]>;

export interface Slot {
  id: string;
  source: ExtraSource | 'FOLLOWING';
  /** The cursor that goes on after this slot. */
  next: FeedCursor;
}

const CYCLE = 10;
/** The 4th, 7th and 10th of every ten posts. */
const RESERVED: Record<number, ExtraSource> = { 3: 'TRENDING', 6: 'RECOMMENDED', 9: 'SPONSORED' };

/**
 * Fills up to `count` slots. A followed post takes a reserved slot whose source has run out, and
 * trending or recommended posts go on once followed ones have. A feed too short to
 * reach the sponsored slot ends with one sponsored post.
 */
export function fillSlots(
  followed: readonly Position[],
  extras: Extras,
  start: FeedCursor,
  count: number,
): Slot[] {
  const slots: Slot[] = [];
  let cursor = start;
  let followedShown = 0;

  function takeFollowed(): Slot | undefined {
    const after = followed[followedShown++];
    if (!after) return undefined;
    const next = { ...cursor, after, shown: cursor.shown + 1 };
    return { id: idAt(after), source: 'FOLLOWING', next };
  }

  function takeExtra(source: ExtraSource | undefined): Slot | undefined {
    if (!source || cursor.extras.length >= MAX_EXTRAS) return undefined;
    const id = extras[source].find((candidate) => !cursor.extras.includes(candidate));
    if (!id) return undefined;
    const next = { ...cursor, shown: cursor.shown + 1, extras: [...cursor.extras, id] };
    return { id, source, next };
  }

  function takeClosingAdvertisement(): Slot | undefined {
    const hasShownOne = extras.SPONSORED.some((id) => cursor.extras.includes(id));
    return hasShownOne ? undefined : takeExtra('SPONSORED');
  }

  while (slots.length < count) {
    const slot =
      takeExtra(RESERVED[cursor.shown % CYCLE]) ??
      takeFollowed() ??
      takeExtra('TRENDING') ??
      takeExtra('RECOMMENDED') ??
      takeClosingAdvertisement();
    if (!slot) break;
    slots.push(slot);
    cursor = slot.next;
  }
  return slots;
}
