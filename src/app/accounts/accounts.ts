import { refusal } from '../common/errors.js';
import { byId } from '../common/rows.js';
import type { Context } from '../context.js';
import type { Services } from '../services.js';
import { findHandles, findTokens, findUsers } from './queries.js';
import { createRateLimits } from './rate-limits.js';

export type Accounts = ReturnType<typeof createAccounts>;

/** Users, and who among them is calling. */
export function createAccounts(services: Services) {
  const { db, cache } = services;
  const limits = createRateLimits(services);

  const users = cache.loader({
    name: 'accounts:user',
    serves: ['User'],
    scope: 'PUBLIC',
    tags: ['user:{key}'],
    load: (ids: readonly string[]) => findUsers(db, ids),
    keyOf: byId,
  });

  const handles = cache.loader({
    name: 'accounts:handle',
    serves: ['Query.userByHandle'],
    tags: ['handle:{key}'],
    load: (keys: readonly string[]) => findHandles(db, keys),
    keyOf: (row) => row.handle,
  });

  const tokens = cache.loader({
    name: 'accounts:token',
    serves: ['Query.me'],
    scope: 'PUBLIC',
    tags: ['token:{key}'],
    load: (hashes: readonly string[]) => findTokens(db, hashes),
    keyOf: (row) => row.hash,
    expiresAt: (row) => row.expiresAt,
  });

  /** The caller's id, if they are signed in. */
  async function viewerId(context: Context): Promise<string | undefined> {
    if (!context.token) return undefined;
    return (await tokens.load(context, context.token))?.userId;
  }

  async function requireViewerId(context: Context): Promise<string> {
    const id = await viewerId(context);
    if (id) return id;
    throw refusal('UNAUTHENTICATED', 'Sign in, and send "Authorization: Bearer <token>".');
  }

  /** The id of a mutation's caller, who must be signed in and within the write rate. */
  async function requireWriterId(context: Context): Promise<string> {
    // A mutation reads from Postgres, but `cache.run` lets it check the token in the cache.
    const id = await cache.run(context, requireViewerId);
    await limits.write(`user:${id}`);
    return id;
  }

  // A foreign key vouches for the row, and execution need not wait for a promise of the loader's own.
  const requireUser = (context: Context, id: string) =>
    users.load(context, id) as Promise<NonNullable<Awaited<ReturnType<typeof users.load>>>>;

  return { users, handles, limits, requireUser, viewerId, requireViewerId, requireWriterId };
}
