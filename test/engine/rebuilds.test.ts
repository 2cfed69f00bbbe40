import { describe, expect, test, vi } from 'vitest';
import type { Engine } from '../../src/engine/engine.js';
import { eventually } from '../support/index.js';
import { flushed, seconds, useNotes } from './world.js';

const { servers, startEngine } = useNotes();
const startPair = () => Promise.all([startEngine(), startEngine()]);
const lock = ({ namespace }: Engine) => `${namespace}:lock:{${namespace}:v1:note:1}`;

test('a key costs one query when cold, expired or invalidated, however many want it', async () => {
  const replicas = await Promise.all([startEngine(), startEngine(), startEngine()]);
  async function stampede(expected: string) {
    const reads = replicas.flatMap((replica) =>
      Array.from({ length: 30 }, () => replica.read(1, seconds(60))),
    );
    expect(new Set(await Promise.all(reads))).toEqual(new Set([expected]));
    return replicas.reduce((sum, { queries }) => sum + queries.count, 0);
  }
  expect(await stampede('old')).toBe(1);
  servers.clock.skip(60_000);
  expect(await stampede('old')).toBe(2);
  await replicas[0].write(1, 'new');
  expect(await stampede('new')).toBe(3);
});

describe('the lock', () => {
  /** The first replica holds the lock with a query that has run but not answered. */
  async function holdLock() {
    const [a, b] = await startPair();
    const hold = a.queries.hold();
    const slow = a.read(1);
    await hold.reached;
    return { a, b, slow, release: hold.release };
  }

  test('is renewed while its query runs, and the others wait for that query', async () => {
    const { a, b, slow, release } = await holdLock();
    const waiting = b.request(1);
    await servers.redis.command('PEXPIRE', lock(a.engine), '600000');
    await eventually(async () => {
      expect(await servers.redis.command('PTTL', lock(a.engine))).toBeLessThanOrEqual(2000);
    });
    release();
    await slow;
    expect(await waiting).toMatchObject({ value: 'old', tier: 'flight' });
    expect([a.queries.count, b.queries.count]).toEqual([1, 0]);
    expect(await servers.redis.command('EXISTS', lock(a.engine))).toBe(0);
  });

  test('is taken over once it lapses, and its old holder stores and releases nothing', async () => {
    const { a, b, slow, release } = await holdLock();
    const second = b.queries.hold();
    const waiting = b.read(1);
    await servers.redis.command('PEXPIRE', lock(a.engine), '0');
    await second.reached;
    release();
    await slow;
    await flushed(a.engine);
    expect(await servers.redis.command('EXISTS', lock(a.engine))).toBe(1);
    expect(await servers.redis.command('EXISTS', `${a.engine.namespace}:v1:note:1`)).toBe(0);
    second.release();
    expect(await waiting).toBe('old');
  });

  test('does not hold back a reader who comes after a write', async () => {
    const { b } = await holdLock();
    await b.write(1, 'new');
    expect(await b.read(1)).toBe('new');
  });

  test('is released at once when its query fails', async () => {
    const [a, b] = await startPair();
    a.queries.failing = true;
    expect(await a.read(1)).toBeInstanceOf(Error);
    await flushed(a.engine);
    expect(await servers.redis.command('EXISTS', lock(a.engine))).toBe(0);
    expect(await b.read(1)).toBe('old');
  });

  test('is not waited for without end', async () => {
    const { b } = await holdLock();
    const attempts = vi.spyOn(b.engine.redis!.store, 'lock');
    const waiting = b.read(1);
    await eventually(() => expect(attempts).toHaveBeenCalled());
    servers.clock.skip(31_000);
    expect(await waiting).toMatchObject({ extensions: { code: 'OVERLOADED' } });
  });
});

test('a query that never answers does not hold its key for ever', async () => {
  const a = await startEngine();
  const hold = a.queries.hold();
  const stuck = a.read(1);
  await hold.reached;
  servers.clock.skip(31_000);
  expect(await stuck).toEqual(new Error('"note" gave no answer in 30 s.'));
  expect(await a.read(1)).toBe('old');
});

test('a huge batch is one query, and reaches Redis in commands of 500 keys', async () => {
  const [a, b] = await startPair();
  const ids = Array.from({ length: 1200 }, (_, n) => n);
  const wants = ids.map((id) => ({ key: `note:${id}`, argument: id, policy: seconds(60) }));
  const readAll = async ({ engine, source }: typeof a) =>
    engine.reader.read(source, wants, engine.begin(await engine.freshness.barrier()));
  const commands = vi.spyOn(a.engine.redis!.relay.link, 'bySlot');

  const values = await readAll(a);
  expect(await readAll(b)).toEqual(values);
  expect([a.queries.count, b.queries.count]).toEqual([1, 0]);
  // The tokens of 500 notes come with that of their table.
  expect(Math.max(...commands.mock.calls.map(([items]) => items.length))).toBe(501);
});
