// Each of these forces one history. test/engine/model.test.ts searches for others.
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import type { EngineOptions } from '../../src/engine/engine.js';
import { Acknowledgements } from '../../src/freshness/acknowledgements.js';
import { HELD_MS, Lease, LEASE_MS } from '../../src/freshness/lease.js';
import { RedisBudget } from '../../src/redis/budget.js';
import { flushed, signal, useNotes } from '../engine/world.js';
import { defer, eventually, startProxy } from '../support/index.js';
import { countCommands, pass, StillClock, untilLeased, watch } from './world.js';

const { servers, update, startEngine } = useNotes();

/** A writer, and a reader that holds note 1 and a lease, behind a proxy. */
async function startPair(options: EngineOptions = {}) {
  const clock = new StillClock();
  const proxy = await startProxy(servers.redis.url);
  const writer = await startEngine({ clock, ...options });
  const reader = await startEngine({ clock, redis: proxy.url, ...options });
  // Or the reader would wait for its held replies as it stops.
  defer(proxy.cut);
  clock.skip(LEASE_MS);
  await reader.read(1);
  await untilLeased(reader.engine);
  const leases = `${writer.engine.namespace}:{log}:leases`;
  /** Resolves once the mutation has nothing left to wait for but leases. */
  async function beginSettling(budget?: RedisBudget) {
    const waiting = vi.spyOn(writer.engine.redis!.relay.leases, 'waitForHolders');
    const answer = watch(writer.engine.freshness.settle(budget));
    await eventually(() => expect(waiting).toHaveBeenCalled());
    waiting.mockRestore();
    await flushed(writer.engine);
    return answer;
  }
  const beginWrite = (text: string, budget?: RedisBudget) =>
    update(1, text).then(() => beginSettling(budget));
  return { clock, proxy, writer, reader, leases, beginSettling, beginWrite };
}

test('a write reaches a reader that asks Redis nothing, and no time has to pass', async () => {
  const { writer, reader } = await startPair();
  const admission = reader.engine.freshness.admitNow();
  await writer.write(1, 'new');
  expect(reader.engine.freshness.admitNow()).toBe(admission);
  expect(await reader.serve(1)).toBe('new');
});

test('a silent holder delays one mutation by one lease, and opens no breaker', async () => {
  const { clock, proxy, writer, reader, leases, beginWrite } = await startPair();
  proxy.holdRequests();
  const answer = await beginWrite('new');
  clock.advance(LEASE_MS - 1);
  await flushed(writer.engine);
  expect(answer.done).toBe(false);
  expect(reader.engine.freshness.admitNow()).toBeUndefined();
  clock.advance(1);
  await answer.promise;
  expect(writer.engine.status().redis).toBe('trusted');
  await writer.write(1, 'newer');
  await eventually(async () => expect(await servers.redis.command('HLEN', leases)).toBe(1));
});

test("a later mutation waits for only the rest of a silent holder's lease", async () => {
  const clock = new StillClock();
  const acknowledgements = new Acknowledgements(clock);
  const silent = { holder: 'silent', serial: '1' };
  const append = (nonce: string, serial: string) => {
    acknowledgements.expect(nonce);
    const listings = [silent, { holder: 'lively', serial }];
    const waiting = watch(acknowledgements.wait(nonce, { generation: 'one', listings }));
    acknowledgements.receive(nonce, ['lively']);
    return waiting;
  };
  append('first', '1');
  clock.advance(LEASE_MS - 10);
  const later = append('second', '2');
  clock.advance(9);
  await setImmediate();
  expect(later.done).toBe(false);
  clock.advance(1);
  await setImmediate();
  expect(later.done).toBe(true);
  expect(await later.promise).toEqual([silent]);
});

test('a writer waits for the holders even if another replica relayed its row', async () => {
  const { clock, proxy, writer, reader, beginSettling } = await startPair();
  const other = await startEngine({ clock });
  proxy.hold();
  await update(1, 'new');
  const relayed = once(writer.engine.events, 'invalidated');
  void other.engine.freshness.settle();
  await relayed;
  const answer = await beginSettling();
  expect(reader.engine.freshness.admitNow()).toBeDefined();
  expect(answer.done).toBe(false);
  proxy.release();
  await answer.promise;
  expect(await reader.serve(1)).toBe('new');
  clock.advance(LEASE_MS);
});

test('after the list of leases is lost, a writer waits out one lease', async () => {
  const { clock, proxy, reader, leases, beginWrite } = await startPair();
  proxy.hold();
  await servers.redis.command('DEL', leases);
  const answer = await beginWrite('new');
  expect(reader.engine.freshness.admitNow()).toBeDefined();
  expect(answer.done).toBe(false);
  clock.advance(LEASE_MS);
  await answer.promise;
});

test('a Redis so slow that it leaves no time for a lease opens the breaker', async () => {
  const { clock, proxy, writer, beginWrite } = await startPair();
  proxy.hold();
  const answer = await beginWrite('new', new RedisBudget(20));
  clock.advance(85);
  await answer.promise;
  expect(writer.engine.status().redis).toBe('open');
});

test('a replica that stops gives up its lease', async () => {
  const { writer, reader, leases } = await startPair();
  await reader.engine.stop();
  await eventually(async () => expect(await servers.redis.command('HLEN', leases)).toBe(1));
  await writer.write(1, 'new');
});

test('a replica whose subscription dies in silence gives up its lease, and subscribes again', async () => {
  const { clock, writer, reader, beginWrite } = await startPair();
  const { leases } = reader.engine.redis!.relay;
  const deaf = vi.spyOn(leases['pushes'] as any, 'receive').mockReturnValue(undefined);
  const answer = await beginWrite('new');
  await eventually(async () => {
    await pass(clock, 50, () => reader.engine.freshness.admitNow());
    expect(leases.possible).toBe(false);
  });
  await answer.promise;
  deaf.mockRestore();
  await eventually(async () => {
    await pass(clock, 50, () => reader.engine.freshness.admitNow());
    expect(leases.possible).toBe(true);
  });
  await untilLeased(reader.engine);
  await writer.write(1, 'newer');
  expect(await reader.serve(1)).toBe('newer');
});

describe('a lease', () => {
  function granted() {
    const time = { wall: 5000, monotonic: 70 };
    const clock = { now: () => time.wall, monotonic: () => time.monotonic };
    const lease = new Lease('replica', clock as never);
    const renewal = lease.request();
    return { time, lease, renewal, holds: () => lease.holds(time.wall) };
  }

  test.each(['wall', 'monotonic'] as const)('ends by the %s clock alone', (name) => {
    const { time, lease, renewal, holds } = granted();
    time[name] += HELD_MS - 1;
    expect(holds()).toBe(false);
    lease.grant(renewal);
    expect(holds()).toBe(true);
    time[name] += 1;
    expect(holds()).toBe(false);
  });

  test('is not brought back by the reply to a request made before it ended', () => {
    const { lease, renewal, holds } = granted();
    lease.end();
    expect(lease.request().holder).not.toBe(renewal.holder);
    lease.grant(renewal);
    expect(holds()).toBe(false);
  });
});

describe('load', () => {
  test('a replica that is serving sends Redis under 50 commands a second, whatever its hits', async () => {
    const clock = new StillClock();
    const { engine } = await startEngine({ clock });
    await untilLeased(engine);
    const commands = await countCommands(servers.redis, () =>
      pass(clock, 3000, () => engine.freshness.admitNow()),
    );
    expect(commands).toBeGreaterThan(0);
    expect(commands).toBeLessThan(3 * 50);
  });

  test('an idle one sends each server under one a second, and is fresh at its next request', async () => {
    const clock = new StillClock();
    const { engine, polls, serve } = await startEngine({ clock });
    await serve(1);
    await eventually(async () => {
      await pass(clock, 1000);
      expect(engine.redis!.relay.leases.wanted).toBe(false);
    });
    await pass(clock, 2000);
    polls.count = 0;
    expect(await countCommands(servers.redis, () => pass(clock, 20_000))).toBeLessThan(20);
    expect(polls.count).toBeGreaterThan(0);
    expect(polls.count).toBeLessThan(20);
    await update(1, 'new');
    clock.skip(250);
    expect(await serve(1)).toBe('new');
  });
});

describe('catching up', () => {
  test('many loads share one poll, and wait for no lease', async () => {
    const { clock, proxy, writer } = await startPair();
    proxy.hold();
    await update(1, 'new');
    const dependent = { tags: ['note:1'], currentAt: writer.engine.invalidations.sequence };
    const poll = vi.spyOn(writer.engine['outbox']!, 'read');
    const all = Promise.all(Array.from({ length: 50 }, () => writer.engine.freshness.catchUp()));
    await eventually(() => expect(writer.engine.redis!.relay.backlog).toBe(1));
    const polls = poll.mock.calls.length;
    clock.advance(15);
    expect(await all).not.toContain(false);
    expect(polls).toBe(1);
    expect(writer.engine.invalidations.isCurrent(dependent)).toBe(false);
  });

  test('with Redis alone, a write is in the log by the time that its tokens are gone', async () => {
    const { writer, reader } = await startPair({ sql: undefined, tables: [] });
    const { store } = writer.engine.redis!;
    const dependent = { tags: ['note:1'], currentAt: reader.engine.invalidations.sequence };
    const [deleted, released] = [signal(), signal()];
    const deleteTokens = store.deleteTokens.bind(store);
    vi.spyOn(store, 'deleteTokens').mockImplementation(async (tags, budget) => {
      await deleteTokens(tags, budget);
      deleted.fire();
      await released.fired;
    });
    const invalidating = writer.engine.freshness.invalidate(['note:1']);
    await deleted.fired;
    expect(await reader.engine.freshness.catchUp()).toBe(true);
    expect(reader.engine.invalidations.isCurrent(dependent)).toBe(false);
    released.fire();
    await invalidating;
  });
});
