import { findPositions, type Slice } from '../common/list-query.js';
import { Prisma, type PrismaClient } from '../database/prisma.js';

export const EVENTS_PER_PAGE = 20;
const MAX_CITIES = 500;

export interface EventFields {
  title: string;
  description: string;
  city: string;
  startsAt: Date;
  priceCents: number;
}

export interface EventRow extends EventFields {
  id: string;
  organizerId: string;
}

export type ListingKey = {
  /** A `cityKey`, or empty for every city. */
  city: string;
  page: number;
};

export interface Listing {
  ids: string[];
  totalCount: number;
  /** When the next event starts. It then leaves the listing, which shifts every page. */
  changesAt: Date | null;
}

const select = {
  id: true,
  organizerId: true,
  title: true,
  description: true,
  city: true,
  startsAt: true,
  priceCents: true,
} as const;

function toEvent(row: EventFields & { id: bigint; organizerId: bigint }): EventRow {
  return { ...row, id: String(row.id), organizerId: String(row.organizerId) };
}

export async function findEvents(db: PrismaClient, ids: readonly string[]): Promise<EventRow[]> {
  const rows = await db.event.findMany({ where: { id: { in: ids.map(BigInt) } }, select });
  return rows.map(toEvent);
}

/** One page of upcoming events. */
export async function findListing(db: PrismaClient, { city, page }: ListingKey): Promise<Listing> {
  const inCity = city ? Prisma.sql`AND city_key = ${city}` : Prisma.empty;
  const upcoming = Prisma.sql`FROM events WHERE starts_at > ${new Date()}::timestamptz ${inCity}`;
  const [listing] = await db.$queryRaw<[Listing]>`
    SELECT count(*)::int AS "totalCount", min(starts_at) AS "changesAt", ARRAY(
      SELECT id ${upcoming} ORDER BY starts_at, id
      LIMIT ${EVENTS_PER_PAGE} OFFSET ${(page - 1) * EVENTS_PER_PAGE}
    )::text[] AS ids
    ${upcoming}`;
  return listing;
}

/** A city is named by its commonest spelling. */
export function findCities(db: PrismaClient) {
  return db.$queryRaw<{ name: string; eventCount: number; changesAt: Date }[]>`
    WITH spellings AS (
      SELECT city_key, city, count(*) AS events, min(starts_at) AS soonest
      FROM events WHERE starts_at > ${new Date()}::timestamptz GROUP BY city_key, city
    )
    SELECT (array_agg(city ORDER BY events DESC, city COLLATE "C"))[1] AS name,
      sum(events)::int AS "eventCount", min(min(soonest)) OVER () AS "changesAt"
    FROM spellings GROUP BY city_key ORDER BY sum(events) DESC, city_key LIMIT ${MAX_CITIES}`;
}

export function findEventsBy(db: PrismaClient, organizerId: string, slice: Slice) {
  const where = Prisma.sql`organizer_id = ${organizerId}::bigint`;
  return findPositions(db, { table: Prisma.sql`events`, id: Prisma.sql`id`, where }, slice);
}

export async function insertEvent(
  db: PrismaClient,
  organizerId: string,
  fields: EventFields,
): Promise<EventRow> {
  const data = { ...fields, organizerId: BigInt(organizerId) };
  return toEvent(await db.event.create({ data, select }));
}

/** Undefined if this organizer has no such event. */
export async function updateEvent(
  db: PrismaClient,
  event: Pick<EventRow, 'id' | 'organizerId'>,
  changes: Partial<EventFields>,
): Promise<EventRow | undefined> {
  const [row] = await db.$queryRaw<EventRow[]>`
    UPDATE events SET
      title = coalesce(${changes.title}, title),
      description = coalesce(${changes.description}, description),
      city = coalesce(${changes.city}, city),
      starts_at = coalesce(${changes.startsAt}::timestamptz, starts_at),
      price_cents = coalesce(${changes.priceCents}::int, price_cents)
    WHERE id = ${event.id}::bigint AND organizer_id = ${event.organizerId}::bigint
    RETURNING id::text, organizer_id::text AS "organizerId", title, description, city,
      starts_at AS "startsAt", price_cents AS "priceCents"`;
  return row;
}

/** False if this organizer has no such event. */
export async function deleteEvent(
  db: PrismaClient,
  { id, organizerId }: Pick<EventRow, 'id' | 'organizerId'>,
): Promise<boolean> {
  const where = { id: BigInt(id), organizerId: BigInt(organizerId) };
  return (await db.event.deleteMany({ where })).count > 0;
}

/** Counts stop at the largest GraphQL Int. */
export function findViewCounts(db: PrismaClient, ids: readonly string[]) {
  return db.$queryRaw<{ id: string; count: number }[]>`
    SELECT id::text, least(view_count, 2147483647)::int AS count
    FROM events WHERE id = ANY(${ids}::bigint[])`;
}

/** Adds views by event id, unless this batch was added before. */
export async function addViews(
  db: PrismaClient,
  batchId: string,
  views: ReadonlyMap<string, number>,
): Promise<void> {
  // Locking in id order keeps two replicas' batches from deadlocking.
  await db.$executeRaw`
    WITH batch AS (
      INSERT INTO view_batches (id) VALUES (${batchId}::uuid) ON CONFLICT DO NOTHING RETURNING id
    ), viewed AS (
      SELECT id, views
      FROM events JOIN unnest(${[...views.keys()]}::bigint[], ${[...views.values()]}::int[]) v (id, views) USING (id)
      WHERE EXISTS (SELECT FROM batch) ORDER BY id FOR NO KEY UPDATE OF events
    )
    UPDATE events SET view_count = view_count + views FROM viewed WHERE events.id = viewed.id`;
}

export async function deleteOldViewBatches(db: PrismaClient): Promise<void> {
  await db.$executeRaw`DELETE FROM view_batches WHERE saved_at < now() - interval '7 days'`;
}
