import type { Accounts } from '../accounts/accounts.js';
import { notFound, refusal } from '../common/errors.js';
import { readId } from '../common/input.js';
import { loadConnection, readSlice } from '../common/paging.js';
import { countOf } from '../common/rows.js';
import type { Context } from '../context.js';
import type { Resolvers } from '../generated/resolvers.js';
import type { Services } from '../services.js';
import type { Catalog } from './catalog.js';
import { readEventChanges, readListing, readNewEvent } from './input.js';
import { deleteEvent, insertEvent, updateEvent } from './queries.js';

export function catalogResolvers(
  { db }: Services,
  accounts: Accounts,
  catalog: Catalog,
): Resolvers {
  const { events } = catalog;

  /** Called only when a write matched no row, so that a successful one costs a single statement. */
  async function refuseIfAnothers(context: Context, id: string) {
    if (await events.load(context, id)) {
      throw refusal('FORBIDDEN', 'Only its organizer may change an event.');
    }
  }

  return {
    Query: {
      event: (_, args, context) => events.load(context, readId(args).id),
      events: (_, args, context) => catalog.loadPage(context, readListing(args)),
      cities: (_, __, context) => catalog.cities.load(context, 'all'),
    },

    Mutation: {
      async createEvent(_, args, context) {
        const organizerId = await accounts.requireWriterId(context);
        const { description = '', ...fields } = readNewEvent(args).input;
        return insertEvent(db, organizerId, { ...fields, description });
      },

      async updateEvent(_, args, context) {
        const organizerId = await accounts.requireWriterId(context);
        const { id, input } = readEventChanges(args);
        const event = await updateEvent(db, { id, organizerId }, input);
        if (event) return event;
        await refuseIfAnothers(context, id);
        throw notFound('event', 'id');
      },

      async deleteEvent(_, args, context) {
        const organizerId = await accounts.requireWriterId(context);
        const { id } = readId(args);
        if (await deleteEvent(db, { id, organizerId })) return true;
        await refuseIfAnothers(context, id);
        return false;
      },

      async recordEventView(_, args, context) {
        const event = await events.load(context, readId(args).id);
        if (event) catalog.views.add(event.id, 1);
        return event !== null;
      },
    },

    Event: {
      organizer: (event, _, context) => accounts.requireUser(context, event.organizerId),
      viewCount: (event, _, context) => catalog.viewCounts.load(context, event.id).then(countOf),
    },

    User: {
      async events(user, args, context) {
        const slice = readSlice(args);
        const positions = await catalog.eventsBy.load(context, { user: user.id, ...slice });
        return loadConnection(context, events, positions, slice);
      },
    },
  };
}
