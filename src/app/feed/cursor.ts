import { isPosition, type Position, TOP } from '../common/position.js';

/** One scroll through a feed shows no more trending, recommended and sponsored posts than this. */
export const MAX_EXTRAS = 40;

/** All that the next page needs to know of the pages before it. */
export interface FeedCursor {
  /** The last followed post shown. */
  after: Position;
  /** How many posts were shown, so that every tenth is sponsored whatever the page size. */
  shown: number;
  /** The ids of the other posts shown, so that none comes twice when rankings change. */
  extras: readonly string[];
}

export const START: FeedCursor = { after: TOP, shown: 0, extras: [] };

const ENCODED = new RegExp(`^\\w{28}-\\d{1,9}(-\\d{1,19}){0,${MAX_EXTRAS}}$`);

export function encodeCursor({ after, shown, extras }: FeedCursor): string {
  return [after, shown, ...extras].join('-');
}

export function decodeCursor(text: string): FeedCursor | undefined {
  if (!ENCODED.test(text)) return undefined;
  const [after = '', shown, ...extras] = text.split('-');
  return isPosition(after) ? { after, shown: Number(shown), extras } : undefined;
}
