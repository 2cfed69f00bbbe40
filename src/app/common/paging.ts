import { z } from 'zod';
import type { Context } from '../context.js';
import { argumentsOf, between } from './input.js';
import type { Slice } from './list-query.js';
import { idAt, isPosition, type Position, TOP } from './position.js';

const DEFAULT_PAGE_SIZE = 20;
const MAX_PAGE_SIZE = 100;

export const NOT_A_CURSOR = 'must be a cursor that this list gave';

export const pageSize = between(1, MAX_PAGE_SIZE)
  .nullish()
  .transform((first) => first ?? DEFAULT_PAGE_SIZE);

const readPage = argumentsOf({
  first: pageSize,
  after: z
    .string()
    .refine((cursor) => !cursor || isPosition(cursor), NOT_A_CURSOR)
    .nullish(),
});

/** The slice that `first` and `after` ask for, and one row more, which tells if a page follows. */
export function readSlice(args: unknown): Slice {
  const { first, after } = readPage(args);
  return { after: after || TOP, limit: first + 1 };
}

/** Makes a page of the edges of a slice. */
export function toConnection<Edge extends { cursor: string }>(edges: Edge[], { limit }: Slice) {
  const page = edges.slice(0, limit - 1);
  const pageInfo = { hasNextPage: edges.length >= limit, endCursor: page.at(-1)?.cursor };
  return { edges: page, pageInfo };
}

interface Rows<Row> {
  loadMany(context: Context, ids: readonly string[]): Promise<readonly (Row | null)[]>;
}

/** Loads the rows at these positions as a page, and leaves out any that were deleted meanwhile. */
export async function loadConnection<Row>(
  context: Context,
  rows: Rows<Row>,
  positions: readonly Position[],
  slice: Slice,
) {
  const places = positions.map((cursor) => ({ cursor }));
  const { edges, pageInfo } = toConnection(places, slice);
  const nodes = await rows.loadMany(
    context,
    edges.map(({ cursor }) => idAt(cursor)),
  );
  return {
    edges: edges.flatMap(({ cursor }, index) => {
      const node = nodes[index];
      return node ? [{ cursor, node }] : [];
    }),
    pageInfo,
  };
}
