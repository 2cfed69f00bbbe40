import { Prisma, type PrismaClient } from '../database/prisma.js';

export const MAX_DRAFTS = 50;

export interface Scroll {
  position: number;
  /** Of two positions, the one with the greater version is the later. */
  version: number;
}

export interface SessionRow {
  userId: string;
  scroll: Scroll;
  drafts: { key: string; body: string; updatedAt: Date }[];
  expiresAt: Date;
}

/** An expired session may not be deleted yet, and a write must not bring its contents back. */
function unlessExpired(column: Prisma.Sql, empty: Prisma.Sql): Prisma.Sql {
  return Prisma.sql`CASE WHEN sessions.expires_at > now() THEN sessions.${column} ELSE ${empty} END`;
}
const liveDrafts = unlessExpired(Prisma.sql`drafts`, Prisma.sql`'{}'::jsonb`);
const livePosition = unlessExpired(Prisma.sql`scroll_position`, Prisma.sql`0`);

export async function findSessions(
  db: PrismaClient,
  userIds: readonly string[],
): Promise<SessionRow[]> {
  type Stored = Omit<SessionRow, 'drafts'> & { drafts: [string, string, string][] | null };
  const rows = await db.$queryRaw<Stored[]>`
    SELECT user_id::text AS "userId", expires_at AS "expiresAt",
      json_build_object('position', scroll_position, 'version', scroll_version) AS scroll,
      (SELECT json_agg(json_build_array(key, value->'body', value->'updatedAt') ORDER BY key COLLATE "C")
       FROM jsonb_each(drafts)) AS drafts
    FROM sessions WHERE user_id = ANY(${userIds}::bigint[]) AND expires_at > ${new Date()}::timestamptz`;
  return rows.map((row) => ({
    ...row,
    drafts: (row.drafts ?? []).map(([key, body, at]) => ({ key, body, updatedAt: new Date(at) })),
  }));
}

/** False if it would be one draft too many. */
export async function saveDraft(
  db: PrismaClient,
  { userId, expiresAt }: Pick<SessionRow, 'userId' | 'expiresAt'>,
  { key, body }: { key: string; body: string },
): Promise<boolean> {
  const saved = await db.$executeRaw`
    INSERT INTO sessions (user_id, expires_at, drafts)
    VALUES (${userId}::bigint, ${expiresAt}::timestamptz,
      jsonb_build_object(${key}::text, jsonb_build_object('body', ${body}::text, 'updatedAt', now())))
    ON CONFLICT (user_id) DO UPDATE SET
      drafts = ${liveDrafts} || excluded.drafts,
      scroll_position = ${livePosition},
      expires_at = excluded.expires_at
    WHERE (SELECT count(*) FROM jsonb_object_keys(${liveDrafts} || excluded.drafts)) <= ${MAX_DRAFTS}`;
  return saved > 0;
}

export async function deleteDraft(
  db: PrismaClient,
  { userId, expiresAt }: Pick<SessionRow, 'userId' | 'expiresAt'>,
  key: string,
): Promise<void> {
  await db.$executeRaw`
    UPDATE sessions SET drafts = drafts - ${key}::text, expires_at = ${expiresAt}::timestamptz
    WHERE user_id = ${userId}::bigint AND expires_at > now()`;
}

/** Saves positions by user id. A position never replaces a later one, so a retry is harmless. */
export async function saveScrolls(
  db: PrismaClient,
  scrolls: ReadonlyMap<string, Scroll>,
  expiresAt: Date,
): Promise<void> {
  const rows = JSON.stringify([...scrolls].map(([id, scroll]) => ({ id, ...scroll })));
  await db.$executeRaw`
    INSERT INTO sessions (user_id, scroll_position, scroll_version, expires_at)
    SELECT id, position, version, ${expiresAt}::timestamptz
    FROM json_to_recordset(${rows}::text::json) AS scroll (id bigint, position int, version bigint)
    JOIN users USING (id) ORDER BY id
    ON CONFLICT (user_id) DO UPDATE SET
      scroll_position = excluded.scroll_position,
      scroll_version = excluded.scroll_version,
      drafts = ${liveDrafts},
      expires_at = excluded.expires_at
    WHERE sessions.scroll_version < excluded.scroll_version`;
}

export async function extendSession(db: PrismaClient, userId: string, expiresAt: Date) {
  await db.session.updateMany({
    where: { userId: BigInt(userId), expiresAt: { gt: new Date(), lt: expiresAt } },
    data: { expiresAt },
  });
}

export async function deleteExpiredSessions(db: PrismaClient): Promise<void> {
  await db.session.deleteMany({ where: { expiresAt: { lte: new Date() } } });
}
