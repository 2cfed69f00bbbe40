import { describe, expect, test } from 'vitest';
import { eventually } from '../support/index.js';
import { seconds, useNotes } from './world.js';

const { servers, update, startEngine } = useNotes();
const untagged = { tagsOf: () => [] };
const startUntagged = () => Promise.all([startEngine({}, untagged), startEngine({}, untagged)]);

describe('staleWhileRevalidate', () => {
  const policy = seconds(10, 60);

  test('serves the old value while one replica refreshes it for all', async () => {
    const [a, b] = await startUntagged();
    await a.read(1, policy);
    await b.read(1, policy);
    await update(1, 'new');
    servers.clock.skip(30_000);
    const hold = a.queries.hold();
    await a.read(1, policy);
    await hold.reached;
    for (const replica of [a, b, a, b]) {
      expect(await replica.request(1, policy)).toMatchObject({ value: 'old', outcome: 'STALE' });
    }
    hold.release();
    for (const replica of [a, b]) {
      await eventually(async () => expect(await replica.read(1, policy)).toBe('new'));
    }
    expect([a.queries.count, b.queries.count]).toEqual([2, 0]);
  });

  test('ends with its window', async () => {
    const [a, b] = await startUntagged();
    await a.read(1, policy);
    await update(1, 'new');
    servers.clock.skip(70_000);
    expect(await Promise.all([a.read(1, policy), b.read(1, policy)])).toEqual(['new', 'new']);
  });

  test('outlives a refresh that fails', async () => {
    const [a] = await startUntagged();
    await a.read(1, policy);
    await update(1, 'new');
    servers.clock.skip(30_000);
    a.queries.failing = true;
    await eventually(async () => {
      expect(await a.read(1, policy)).toBe('old');
      expect(a.queries.count).toBeGreaterThan(2);
    });
    a.queries.failing = false;
    await eventually(async () => expect(await a.read(1, policy)).toBe('new'));
  });
});

describe('staleIfError', () => {
  const policy = seconds(10, 0, 60);

  test('serves an expired value from either tier, only while the source fails', async () => {
    const [a, b] = await startUntagged();
    await a.read(1, policy);
    await update(1, 'new');
    servers.clock.skip(30_000);
    a.queries.failing = b.queries.failing = true;
    for (const replica of [a, b]) {
      expect(await replica.request(1, policy)).toMatchObject({ value: 'old', outcome: 'STALE' });
      expect(await replica.read(1, seconds(10))).toBeInstanceOf(Error);
    }
    a.queries.failing = false;
    expect(await a.read(1, policy)).toBe('new');
  });

  test('never serves a value that is invalidated, or past its window', async () => {
    const [a, b] = await Promise.all([startEngine(), startEngine()]);
    await a.read(1, policy);
    await a.read(2, policy);
    await b.write(1, 'new');
    a.queries.failing = b.queries.failing = true;
    servers.clock.skip(30_000);
    for (const replica of [a, b]) expect(await replica.read(1, policy)).toBeInstanceOf(Error);
    servers.clock.skip(40_000);
    for (const replica of [a, b]) expect(await replica.read(2, policy)).toBeInstanceOf(Error);
  });

  test('is all that answers with neither Redis nor Postgres in reach', async () => {
    const a = await startEngine({ redis: undefined });
    await a.read(1, policy);
    a.queries.failing = a.polls.failing = true;
    servers.clock.skip(1000);
    expect(await a.read(1, seconds(10))).toBeInstanceOf(Error);
    expect(await a.request(1, policy)).toMatchObject({ value: 'old', outcome: 'STALE' });
  });
});

test('a hot key is refreshed early, so no reader waits for it to be rebuilt', async () => {
  const [a, b] = await Promise.all([startEngine(), startEngine()]);
  const policy = seconds(100);
  await a.read(1, policy);
  servers.clock.skip(90_000);
  await a.read(1, policy);
  expect(a.queries.count).toBe(1);

  servers.clock.skip(9000);
  expect((await a.request(1, policy)).outcome).toBe('HIT');
  await eventually(() =>
    expect(a.engine.memory.peek('note:1')?.loadedAt).toBe(servers.clock.now()),
  );
  servers.clock.skip(9000);
  for (const replica of [a, b]) expect((await replica.request(1, policy)).outcome).toBe('HIT');
  expect([a.queries.count, b.queries.count]).toEqual([2, 0]);
});

test.each([
  ['added where tags keep an entry fresh', {}, 105_000],
  ['taken off where the TTL is the bound', untagged, 95_000],
])('jitter is %s, alike on every replica', async (_, source, life) => {
  const [a, b] = await Promise.all([startEngine({}, source), startEngine({}, source)]);
  servers.clock.chance = 0.5;
  await a.read(1, seconds(100));
  servers.clock.chance = 0.9;
  for (const replica of [a, b]) {
    const { reading } = await replica.request(1, seconds(100));
    expect(reading.expiresAt - servers.clock.now()).toBeCloseTo(life, 0);
  }
});

describe('an untagged value', () => {
  const policy = seconds(10);

  test('ages from the start of its query, not from reaching a tier', async () => {
    const [a, b] = await startUntagged();
    const hold = a.queries.hold();
    const slow = a.read(1, policy);
    await hold.reached;
    await update(1, 'new');
    servers.clock.skip(4000);
    hold.release();
    await slow;
    expect(await b.request(1, policy)).toMatchObject({ value: 'old', tier: 'redis' });
    servers.clock.skip(6000);
    expect([await b.read(1, policy), await a.read(1, policy)]).toEqual(['new', 'new']);
  });

  test.each(['this', 'another'])('is not taken from too old a query on %s replica', async (on) => {
    const [a, b] = await startUntagged();
    const hold = a.queries.hold();
    const slow = a.read(1, policy);
    await hold.reached;
    await update(1, 'new');
    servers.clock.skip(15_000);
    const late = on === 'this' ? a : b;
    const waiting = late.read(1, policy);
    await eventually(() => expect(late.engine.reader['flights'].size).toBe(1));
    await late.read(2);
    hold.release();
    expect([await slow, await waiting]).toEqual(['old', 'new']);
  });
});

describe('a cap on an entry', () => {
  const policy = seconds(600, 600, 600);

  test('ends it in every tier, stale windows included', async () => {
    const endsAt = servers.clock.now() + 5000;
    const capped = { ...untagged, capOf: (text: unknown) => (text === 'old' ? endsAt : undefined) };
    const [a, b] = await Promise.all([startEngine({}, capped), startEngine({}, capped)]);
    await a.read(1, policy);
    await update(1, 'new');
    servers.clock.skip(4999);
    expect((await b.request(1, policy)).reading.expiresAt).toBe(endsAt);
    servers.clock.skip(1);
    a.queries.failing = true;
    expect(await a.read(1, policy)).toBeInstanceOf(Error);
    expect(await b.read(1, policy)).toBe('new');
  });

  test('that is not a time does not make it immortal', async () => {
    const a = await startEngine({}, { ...untagged, capOf: () => new Date('soon').getTime() });
    await a.read(1, seconds(10));
    await update(1, 'new');
    servers.clock.skip(10_000);
    expect(await a.read(1, seconds(10))).toBe('new');
  });
});
