import { type Slice, sliceSql } from '../common/list-query.js';
import type { Position } from '../common/position.js';
import { Prisma, type PrismaClient } from '../database/prisma.js';

const MAX_UNREAD_COUNT = 1000;

export interface NotificationRow {
  id: string;
  position: Position;
  kind: 'FOLLOW' | 'LIKE' | 'MENTION';
  actorId: string;
  postId: string | null;
  read: boolean;
}

export interface Inbox {
  userId: string;
  unreadCount: number;
  notifications: NotificationRow[];
}

/** The same slice of each user's notifications, with their unread count. */
export function findInboxes(db: PrismaClient, userIds: readonly string[], slice: Slice) {
  return db.$queryRaw<Inbox[]>`
    SELECT recipient::text AS "userId", (
      SELECT count(*)::int FROM (
        SELECT FROM notifications WHERE recipient_id = recipient AND NOT read LIMIT ${MAX_UNREAD_COUNT}
      ) unread
    ) AS "unreadCount", (
      SELECT coalesce(json_agg(json_build_object(
        'id', id::text, 'position', list_position(created_at, id), 'kind', kind,
        'actorId', actor_id::text, 'postId', post_id::text, 'read', read
      ) ORDER BY created_at DESC, id DESC), '[]') FROM (
        SELECT * FROM notifications WHERE recipient_id = recipient AND ${sliceSql(Prisma.sql`id`, slice)}
      ) page
    ) AS notifications
    FROM unnest(${userIds}::bigint[]) recipient`;
}

/** Marks these notifications, or all of them, and returns how many were unread. */
export async function markRead(db: PrismaClient, userId: string, ids?: readonly string[] | null) {
  const { count } = await db.notification.updateMany({
    where: {
      recipientId: BigInt(userId),
      read: false,
      ...(ids && { id: { in: ids.map(BigInt) } }),
    },
    data: { read: true },
  });
  return count;
}
