import type { Slice } from '../common/list-query.js';
import { byId, present } from '../common/rows.js';
import { WriteBehind } from '../common/write-behind.js';
import type { Context } from '../context.js';
import type { Services } from '../services.js';
import { cityKey } from './city-key.js';
import {
  addViews,
  EVENTS_PER_PAGE,
  findCities,
  findEvents,
  findEventsBy,
  findListing,
  findViewCounts,
  type ListingKey,
} from './queries.js';

export type Catalog = ReturnType<typeof createCatalog>;

export function createCatalog({ db, cache, logger }: Services) {
  const events = cache.loader({
    name: 'catalog:event',
    serves: ['Event', 'Query.event'],
    scope: 'PUBLIC',
    tags: ['event:{key}'],
    load: (ids: readonly string[]) => findEvents(db, ids),
    keyOf: byId,
  });

  const listings = cache.loader({
    name: 'catalog:events',
    serves: ['Query.events'],
    tags: ({ city }: ListingKey) => [city ? `events-in:${city}` : 'events-all'],
    loadOne: (key: ListingKey) => findListing(db, key),
    expiresAt: (listing) => listing.changesAt,
  });

  const cities = cache.loader({
    name: 'catalog:cities',
    serves: ['Query.cities'],
    tags: ['events-all'],
    loadOne: (_key: 'all') => findCities(db),
    expiresAt: (rows) => rows[0]?.changesAt,
  });

  const eventsBy = cache.loader({
    name: 'catalog:organized',
    serves: ['User.events'],
    tags: ['events-by:{user}'],
    loadOne: (key: Slice & { user: string }) => findEventsBy(db, key.user, key),
  });

  const viewCounts = cache.loader({
    name: 'catalog:views',
    serves: ['Event.viewCount'],
    load: (ids: readonly string[]) => findViewCounts(db, ids),
    keyOf: byId,
  });

  const views = new WriteBehind<number>({
    name: 'view counts',
    logger,
    merge: (buffered, next) => buffered + next,
    save: (batch, batchId) => addViews(db, batchId, batch),
  });

  /** If an event leaves the listing between reading the ids and the rows, the ids are read again. */
  async function loadPage(context: Context, key: ListingKey) {
    const loadItems = async (ids: readonly string[]) =>
      present(await events.loadMany(context, ids)).filter(
        ({ city, startsAt }) =>
          startsAt.getTime() > Date.now() && (!key.city || cityKey(city) === key.city),
      );

    let listing = await listings.load(context, key);
    let items = await loadItems(listing.ids);
    if (items.length < listing.ids.length) {
      listing = await listings.reload(context, key);
      items = await loadItems(listing.ids);
    }
    const { totalCount } = listing;
    return { items, totalCount, hasNextPage: key.page * EVENTS_PER_PAGE < totalCount };
  }

  return { events, cities, eventsBy, viewCounts, views, loadPage };
}
