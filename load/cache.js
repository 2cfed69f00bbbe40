// Skewed reads of events and listings: k6 run -e RATE=300 load/cache.js
import { demand, LISTING, read, skewed, SOME_EVENTS, steadyRate, strict } from './k6-client.js';

const EVENT_SHARE = 0.8;
const EVENTS_PER_PAGE = 20;
const EVENT = `query Event($id: ID!) {
  event(id: $id) {
    id title description city startsAt priceCents
    organizer { id handle displayName }
  }
}`;

export const options = { ...strict, scenarios: { reads: steadyRate } };

// It reads no event, so that a cold cache stays cold. Seeded events are numbered from 1.
export function setup() {
  const { cities } = demand({ query: '{ cities { name eventCount } }' });
  if (cities.length === 0) throw new Error('There are no upcoming events: run `frescor seed`.');
  return { cities, eventCount: cities.reduce((sum, city) => sum + city.eventCount, 0) };
}

export default function readCatalog({ cities, eventCount }) {
  if (Math.random() < EVENT_SHARE) {
    const id = String(1 + skewed(eventCount));
    read({ query: EVENT, variables: { id } }, `{"event":{"id":"${id}"`);
  } else {
    const city = cities[skewed(cities.length)];
    const fullPages = Math.floor(city.eventCount / EVENTS_PER_PAGE);
    const variables = { city: city.name, page: 1 + skewed(fullPages) };
    read({ query: LISTING, variables }, SOME_EVENTS);
  }
}
