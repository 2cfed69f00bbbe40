import { Prisma, type PrismaClient } from '../database/prisma.js';
import { idAt, type Position, timeAt } from './position.js';

/** The newest `limit` rows that are older than `after`. */
export type Slice = {
  after: Position;
  limit: number;
};

/** The clauses that cut a slice out of rows ordered by `created_at` and the given id column. */
export function sliceSql(idColumn: Prisma.Sql, { after, limit }: Slice): Prisma.Sql {
  return Prisma.sql`
    (created_at, ${idColumn}) < (${timeAt(after)}::timestamptz, ${idAt(after)}::bigint)
    ORDER BY created_at DESC, ${idColumn} DESC LIMIT ${limit}`;
}

export async function findPositions(
  db: PrismaClient,
  list: { table: Prisma.Sql; id: Prisma.Sql; where: Prisma.Sql },
  slice: Slice,
): Promise<Position[]> {
  const rows = await db.$queryRaw<{ position: Position }[]>`
    SELECT list_position(created_at, ${list.id}) AS position FROM ${list.table}
    WHERE ${list.where} AND ${sliceSql(list.id, slice)}`;
  return rows.map((row) => row.position);
}
