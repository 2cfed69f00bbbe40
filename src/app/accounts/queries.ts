import type { PrismaClient } from '../database/prisma.js';

export interface UserRow {
  id: string;
  handle: string;
  displayName: string;
  bio: string | null;
  avatarUrl: string | null;
  createdAt: Date;
}

export interface TokenRow {
  hash: string;
  userId: string;
  expiresAt: Date;
}

/** Rows are cached and shared, so the password hash is never among their columns. */
const select = {
  id: true,
  handle: true,
  displayName: true,
  bio: true,
  avatarUrl: true,
  createdAt: true,
} as const;

function toUser(row: Omit<UserRow, 'id'> & { id: bigint }): UserRow {
  return { ...row, id: String(row.id) };
}

export async function findUsers(db: PrismaClient, ids: readonly string[]): Promise<UserRow[]> {
  const rows = await db.user.findMany({ where: { id: { in: ids.map(BigInt) } }, select });
  return rows.map(toUser);
}

export async function findHandles(db: PrismaClient, handles: readonly string[]) {
  const rows = await db.user.findMany({
    where: { handle: { in: [...handles] } },
    select: { id: true, handle: true },
  });
  return rows.map(({ id, handle }) => ({ id: String(id), handle }));
}

export async function findAccount(db: PrismaClient, handle: string) {
  const row = await db.user.findUnique({
    where: { handle },
    select: { ...select, passwordHash: true },
  });
  if (!row) return undefined;
  const { passwordHash, ...user } = row;
  return { passwordHash, user: toUser(user) };
}

/** Creates an account together with its first token. Undefined if the handle is taken. */
export async function insertAccount(
  db: PrismaClient,
  account: { handle: string; displayName: string; passwordHash: string },
  token: Omit<TokenRow, 'userId'>,
): Promise<UserRow | undefined> {
  const [user] = await db.$queryRaw<UserRow[]>`
    WITH account AS (
      INSERT INTO users (handle, display_name, password_hash)
      VALUES (${account.handle}, ${account.displayName}, ${account.passwordHash})
      ON CONFLICT (handle) DO NOTHING RETURNING *
    ), token AS (
      INSERT INTO tokens (hash, user_id, expires_at)
      SELECT ${token.hash}, id, ${token.expiresAt}::timestamptz FROM account
    )
    SELECT id::text, handle, display_name AS "displayName", bio, avatar_url AS "avatarUrl",
      created_at AS "createdAt"
    FROM account`;
  return user;
}

export async function updateUser(
  db: PrismaClient,
  id: string,
  data: Partial<Pick<UserRow, 'displayName' | 'bio' | 'avatarUrl'>>,
): Promise<UserRow> {
  return toUser(await db.user.update({ where: { id: BigInt(id) }, data, select }));
}

export async function findTokens(db: PrismaClient, hashes: readonly string[]): Promise<TokenRow[]> {
  const rows = await db.token.findMany({
    where: { hash: { in: [...hashes] }, expiresAt: { gt: new Date() } },
  });
  return rows.map((row) => ({ ...row, userId: String(row.userId) }));
}

export async function insertToken(db: PrismaClient, token: TokenRow): Promise<void> {
  await db.token.create({ data: { ...token, userId: BigInt(token.userId) } });
}

export async function deleteToken(db: PrismaClient, hash: string): Promise<boolean> {
  const { count } = await db.token.deleteMany({ where: { hash, expiresAt: { gt: new Date() } } });
  return count > 0;
}

export async function deleteExpiredTokens(db: PrismaClient): Promise<void> {
  await db.token.deleteMany({ where: { expiresAt: { lte: new Date() } } });
}
