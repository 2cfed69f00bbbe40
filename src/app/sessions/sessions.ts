import { LRUCache } from 'lru-cache';
import { WriteBehind } from '../common/write-behind.js';
import type { Context } from '../context.js';
import type { Services } from '../services.js';
import {
  extendSession,
  findSessions,
  saveScrolls,
  type Scroll,
  type SessionRow,
} from './queries.js';

/** How long a scroll position is held outside Postgres: far longer than it waits to be saved. */
const UNSAVED_SCROLL_MS = 5 * 60_000;

/** A session is given a tenth more than its lifetime, so that few of its reads have to write. */
const LIFETIME_SLACK = 1.1;

const NO_SCROLL: Scroll = { position: 0, version: 0 };

export interface SessionSource {
  userId: string;
  row: SessionRow | null;
  /** The position that this very request saved. */
  position?: number;
}

export type Sessions = ReturnType<typeof createSessions>;

function later(a: Scroll = NO_SCROLL, b: Scroll = NO_SCROLL): Scroll {
  return b.version > a.version ? b : a;
}

export function createSessions({ db, cache, settings, logger }: Services) {
  const lifetime = settings.SESSION_TTL;
  const nextExpiry = () => new Date(Date.now() + lifetime * LIFETIME_SLACK);
  const extendAt = (session: SessionRow) => new Date(session.expiresAt.getTime() - lifetime);

  const rows = cache.loader({
    name: 'sessions:session',
    serves: ['Query.session'],
    scope: 'PUBLIC',
    tags: ['session:{key}'],
    load: (userIds: readonly string[]) => findSessions(db, userIds),
    keyOf: (session) => session.userId,
    // A kept response runs no resolver, so it must end when the session is due to be extended.
    expiresAt: extendAt,
  });

  // Until it is saved, a position is read from Redis, or from here if Redis is away.
  const ttl = Math.ceil(Math.min(UNSAVED_SCROLL_MS, lifetime));
  const sharedScrolls = cache.scratch<Scroll>({ name: 'sessions:scroll', maxAge: ttl / 1000 });
  const ownScrolls = new LRUCache<string, Scroll>({ max: 50_000, ttl });
  const scrolls = new WriteBehind<Scroll>({
    name: 'scroll positions',
    logger,
    merge: later,
    save: (batch) => saveScrolls(db, batch, nextExpiry()),
  });

  /** Loads a session, and puts off its expiry. */
  async function use(context: Context, userId: string): Promise<SessionRow | null> {
    const session = await rows.load(context, userId);
    if (session && extendAt(session) <= new Date()) await extendSession(db, userId, nextExpiry());
    return session;
  }

  async function readScroll(context: Context, userId: string, saved?: Scroll): Promise<Scroll> {
    const shared = await sharedScrolls.get(context, userId);
    return later(later(shared, ownScrolls.get(userId)), saved);
  }

  async function writeScroll(context: Context, userId: string, position: number, saved?: Scroll) {
    // The clock alone would misorder two writes through replicas whose clocks differ.
    const previous = await readScroll(context, userId, saved);
    const scroll = { position, version: Math.max(Date.now(), previous.version + 1) };
    ownScrolls.set(userId, scroll);
    scrolls.add(userId, scroll);
    await sharedScrolls.set(context, userId, scroll);
  }

  return { rows, scrolls, nextExpiry, use, readScroll, writeScroll };
}
