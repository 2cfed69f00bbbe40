import { beforeAll, describe, expect, test } from 'vitest';
import { type Client, eventually } from '../support/index.js';
import { EVENT_ROWS, startWorld, uniqueName, type User, type World } from './world.js';

let world: World;
let organizer: User;

beforeAll(async () => {
  world = await startWorld();
  organizer = await world.user();
});

const setPrice = (id: string, priceCents: number) =>
  organizer.a.data('UpdateEvent', { id, input: { priceCents } });
const priceOn = async (client: Client, id: string) =>
  (await client.data('Event', { id })).event.priceCents;
const loadsOf = (id: string) =>
  world.proxy.dataQueries(({ text, values }) => EVENT_ROWS.test(text) && values[0] === id);
// Warming asks who is most followed whenever Redis is first trusted. Here nobody is, so it ends there.
const queriesOfRequests = () =>
  world.proxy.dataQueries(({ text }) => !/ORDER BY .*follower_count/.test(text));
const lifeOf = async (pattern: string) => {
  const keys = (await world.redis.command('KEYS', pattern)) as string[];
  expect(keys).toHaveLength(1);
  return Number(await world.redis.command('PTTL', keys[0]!));
};

describe('freshness', () => {
  test('a price changed on one replica shows at once on another, with readers running', async () => {
    const city = uniqueName('City ');
    const id = await organizer.createEvent({ city });
    const read = async () => {
      const [price, { events }] = await Promise.all([
        priceOn(world.b.client, id),
        world.b.client.data('Events', { city }),
      ]);
      return [price, events.items[0].priceCents];
    };
    let writing = true;
    const readers = Array.from({ length: 3 }, async () => {
      while (writing) await read();
    });
    try {
      for (let price = 1; price <= 40; price++) {
        await setPrice(id, price);
        expect(await read()).toEqual([price, price]);
      }
    } finally {
      writing = false;
      await Promise.all(readers);
    }
  });

  test('a reply held across a write never puts the old price in the cache', async () => {
    for (let round = 0; round < 5; round++) {
      const id = await organizer.createEvent({ priceCents: 1 });
      const hold = world.proxy.holdReply(EVENT_ROWS);
      const slowRead = priceOn(world.b.client, id);
      await hold.reached;
      await setPrice(id, 2);
      hold.release();
      await slowRead;
      expect([await priceOn(world.b.client, id), await priceOn(world.a.client, id)]).toEqual([
        2, 2,
      ]);
    }
  });

  test('an event that moves leaves one listing, enters another, and spares a third', async () => {
    const [from, to, other] = ['From ', 'To ', 'Other '].map(uniqueName);
    const id = await organizer.createEvent({ city: from });
    const list = (city?: string) => world.b.client.request('Events', { city });
    await Promise.all([from, to, other].map(list));
    await organizer.a.data('UpdateEvent', { id, input: { city: to } });
    expect((await list(from)).data.events).toEqual({ totalCount: 0, items: [] });
    expect((await list(to)).data.events.items).toMatchObject([{ id }]);
    expect((await list(other)).cache).toBe('HIT');
  });

  test('a price change reloads the event and not the listing', async () => {
    const city = uniqueName('City ');
    const id = await organizer.createEvent({ city });
    await world.b.client.data('Events', { city });
    await setPrice(id, 7);
    world.proxy.reset();
    expect((await world.b.client.data('Events', { city })).events.items[0].priceCents).toBe(7);
    expect(world.proxy.dataQueries(({ values }) => values.includes(city.toLowerCase()))).toEqual(
      [],
    );
  });

  test('plain SQL shows, and an event leaves its listing when it starts', async () => {
    const list = async () => (await world.b.client.data('Events', { city: 'ilheus' })).events;
    expect((await list()).totalCount).toBe(0);
    await world.db.sql(
      `INSERT INTO events (organizer_id, title, city, starts_at) VALUES ($1, 'Soon', ' ILHÉUS', '2090-01-01')`,
      [organizer.id],
    );
    await eventually(async () => expect((await list()).totalCount).toBe(1));
    // Tried again if the machine is so busy that the second passes before the listing is cached.
    const start = await eventually(async () => {
      const [event] = await world.db.sql(
        `UPDATE events SET starts_at = now() + '1 s' WHERE title = 'Soon' RETURNING starts_at`,
      );
      await world.settle();
      expect((await list()).totalCount).toBe(1);
      return event.starts_at;
    });
    await eventually(() => expect(Date.now()).toBeGreaterThan(start.getTime()));
    expect(await list()).toEqual({ totalCount: 0, items: [] });
  });
});

describe('database load', () => {
  test('200 requests for one cold event on three replicas cost one query', async () => {
    const replicas = [world.a, world.b, await world.replica()];
    const id = await organizer.createEvent();
    world.proxy.reset();
    const answers = await Promise.all(
      Array.from({ length: 200 }, (_, n) =>
        replicas[n % 3]!.client.request('query ($id: ID!) { event(id: $id) { id } }', { id }),
      ),
    );
    expect(answers.filter(({ data }) => data.event.id === id)).toHaveLength(200);
    expect(loadsOf(id)).toHaveLength(1);
    expect(answers.filter(({ cache }) => cache === 'HIT')).toHaveLength(199);
  });

  test('20 cold events with 20 organizers cost three queries, and none on the next replica', async () => {
    await world.db.sql(
      `WITH hosts AS (
         INSERT INTO users (handle, display_name) SELECT 'host' || n, 'Host' FROM generate_series(1, 20) n RETURNING id
       ) INSERT INTO events (organizer_id, title, city, starts_at) SELECT id, 'Show', 'Natal', '2090-01-01' FROM hosts`,
    );
    await world.settle();
    world.proxy.reset();
    const cold = await world.a.client.request('Events', { city: 'Natal' });
    const warm = await world.b.client.request('Events', { city: 'Natal' });
    expect(new Set(cold.data.events.items.map((item: any) => item.organizer.id)).size).toBe(20);
    expect([cold.cache, warm.cache]).toEqual(['MISS', 'HIT']);
    expect(warm.data).toEqual(cold.data);
    expect(queriesOfRequests()).toHaveLength(3);
  });

  test('an update costs one statement', async () => {
    const id = await organizer.createEvent();
    world.proxy.reset();
    await setPrice(id, 5);
    expect(queriesOfRequests()).toHaveLength(1);
  });
});

describe('settings', () => {
  test('an event lives 60 s and a listing 10 s, give or take the jitter', async () => {
    const id = await organizer.createEvent({ city: 'Olinda' });
    await world.a.client.data('Events', { city: 'Olinda' });
    expect(await lifeOf(`*catalog:event:${id}`)).toSatisfy(
      (ms: number) => ms > 50_000 && ms <= 66_000,
    );
    expect(await lifeOf('*catalog:events:city=olinda:page=1')).toBeLessThanOrEqual(11_000);
  });

  test('lifetimes and the prefix can be set', async () => {
    const { client } = await world.replica({
      CACHE_PREFIX: 'tuned',
      CACHE_TTL_EVENT: '10m',
      CACHE_TTL_LIST: '20m',
      CACHE_OVERRIDES: 'User=30m, Query.cities=5m',
    });
    const id = await organizer.createEvent({ city: 'Paraty' });
    await client.data('Events', { city: 'Paraty' });
    const patterns = [`catalog:event:${id}`, 'city=paraty:page=1', `accounts:user:${organizer.id}`];
    const lives = await Promise.all(patterns.map((pattern) => lifeOf(`tuned:*${pattern}`)));
    expect(lives.map((ms) => Math.round(ms / 630_000))).toEqual([1, 2, 3]);
  });

  test('a replica with the cache off always queries, and its writes show on the others', async () => {
    const off = (await world.replica({ CACHE_ENABLED: 'false' })).client.as(organizer.token);
    const id = await organizer.createEvent({ priceCents: 1 });
    world.proxy.reset();
    for (const _ of [1, 2]) expect((await off.request('Event', { id })).cache).toBe('BYPASS');
    expect(loadsOf(id)).toHaveLength(2);
    await priceOn(world.b.client, id);
    await off.data('UpdateEvent', { id, input: { priceCents: 2 } });
    await eventually(async () => expect(await priceOn(world.b.client, id)).toBe(2));
  });

  test('without stampede protection, each request for a cold event queries', async () => {
    const { client } = await world.replica({ CACHE_STAMPEDE_PROTECTION: 'false' });
    const id = await organizer.createEvent();
    const hold = world.proxy.holdReply(EVENT_ROWS);
    const first = priceOn(client, id);
    await hold.reached;
    await priceOn(client, id);
    hold.release();
    await first;
    expect(loadsOf(id)).toHaveLength(2);
  });
});

describe('Redis', () => {
  test('FLUSHALL empties the memory of either replica', async () => {
    const id = await organizer.createEvent();
    for (const { client } of [world.a, world.b]) {
      await eventually(async () =>
        expect((await client.request('Event', { id })).cache).toBe('HIT'),
      );
      await world.flush();
      expect((await client.request('Event', { id })).cache).toBe('MISS');
    }
  });

  test('frozen, it fails no request, and replicas stay ready', async () => {
    const [warm, cold] = [await organizer.createEvent(), await organizer.createEvent()];
    await priceOn(world.b.client, warm);
    world.redis.freeze();
    try {
      const reads = Array.from({ length: 100 }, (_, n) =>
        priceOn(world.b.client, n % 2 ? warm : cold),
      );
      expect(await Promise.all(reads)).toEqual(Array(100).fill(100));
      await setPrice(warm, 3);
      expect(await priceOn(world.a.client, warm)).toBe(3);
      await eventually(async () => expect(await priceOn(world.b.client, warm)).toBe(3));
      expect((await fetch(`${world.b.origin}/readyz`)).status).toBe(200);
    } finally {
      world.redis.resume();
    }
  });
});
