// Eight rules that are easy to miss. Each test forces the history that goes wrong without its rule.
// The clock stands still, so no poll or probe runs unless a test moves it.
import { expect, test, vi } from 'vitest';
import { eventually, startProxy, startRedis } from '../support/index.js';
import { TestClock } from './clock.js';
import { pruneNow, signal, untilRedisIs, useNotes } from './world.js';

const { servers, update, startEngine } = useNotes();

/** A replica with its own time, and a link to Redis that can be cut. */
async function startCuttable(url = servers.redis.url) {
  const proxy = await startProxy(url);
  const clock = new TestClock();
  const replica = await startEngine({ redis: proxy.url, clock });
  async function cutOff() {
    proxy.refuse();
    await untilRedisIs('open', replica.engine);
  }
  return { ...replica, proxy, clock, cutOff };
}

test('a mutation answers only once its row is published, even if another has seen it', async () => {
  const [writer, reader, other] = await Promise.all([startEngine(), startEngine(), startEngine()]);
  await reader.read(1);
  await update(1, 'new');
  const stuck = signal();
  const relaying = vi.spyOn(other.engine.redis!.store, 'deleteTokens').mockReturnValue(stuck.fired);
  const settling = other.engine.freshness.settle();
  await eventually(() => expect(relaying).toHaveBeenCalled());

  await writer.engine.freshness.settle();
  expect(await reader.read(1)).toBe('new');
  stuck.fire();
  await settling;
});

test.each(['with', 'without'])(
  'a read that an invalidation overtook is neither joined nor kept, %s Redis',
  async (redis) => {
    const a = await startEngine(redis === 'with' ? {} : { redis: undefined });
    const hold = a.queries.hold();
    const slow = a.read(1);
    await hold.reached;
    await a.write(1, 'new');
    expect(await a.read(1)).toBe('new');
    hold.release();
    expect(await slow).toBe('old');
    expect(await a.request(1)).toMatchObject({ value: 'new', tier: 'memory' });
  },
);

test('a row that another replica has relayed still reaches one that is cut off', async () => {
  const [a, b] = await Promise.all([startCuttable(), startEngine()]);
  await a.read(1);
  await a.read(2);
  await a.cutOff();
  await b.write(1, 'new');
  await b.engine['outbox']?.prune();
  a.clock.skip(1000);
  expect(await a.read(1)).toBe('new');
  expect((await a.request(2)).tier).toBe('memory');
});

test('a replica that falls behind the pruning drops its memory', async () => {
  const [a, b] = await Promise.all([startCuttable(), startEngine()]);
  await a.read(1);
  await a.cutOff();
  await b.write(1, 'new');
  await pruneNow(servers.db);
  await pruneNow(servers.db);
  a.clock.skip(1000);
  expect(await a.read(1)).toBe('new');
});

test('a quick failover that loses a delete begins a new epoch', async () => {
  const standby = await startRedis();
  const a = await startCuttable();
  await a.read(1);
  for (const key of (await servers.redis.command('KEYS', `${servers.prefix}:*`)) as string[]) {
    const to = ['127.0.0.1', String(standby.port), key, '0', '5000', 'COPY'];
    await servers.redis.command('MIGRATE', ...to);
  }
  await a.write(1, 'new');
  // Once the checkpoint is past the write, no replay would delete its token again.
  const checkpoint = a.polls.hold(/UPDATE frescor_cache.followers/);
  a.clock.advance(2000);
  await checkpoint.reached;
  checkpoint.release();

  const { epoch } = a.engine.redis!.relay;
  a.proxy.retarget(standby.url);
  a.proxy.cut();
  await untilRedisIs('open', a.engine);
  await untilRedisIs('trusted', a.engine);
  expect(await standby.command('GET', `${a.engine.namespace}:v1:note:1`)).toContain('old');
  expect(a.engine.redis?.relay.epoch).not.toBe(epoch);
  expect(await a.read(1)).toBe('new');
});

test('a new connection keeps the epoch only if the server is known to be the same', async () => {
  const a = await startCuttable();
  const { relay } = a.engine.redis!;
  async function epochAfterReconnecting() {
    await a.cutOff();
    a.proxy.restore();
    await untilRedisIs('trusted', a.engine);
    return relay.epoch;
  }
  const { epoch } = relay;
  expect(await epochAfterReconnecting()).toBe(epoch);
  vi.spyOn(relay.link.client, 'info').mockResolvedValue('');
  const nameless = await epochAfterReconnecting();
  expect(nameless).not.toBe(epoch);
  // A server with no name is known by the checkpoint that it holds.
  expect(await epochAfterReconnecting()).toBe(nameless);
  await servers.redis.command('DEL', `${relay.link.namespace}:checkpoint`);
  expect(await epochAfterReconnecting()).not.toBe(nameless);
});

test('a paused replica with no barrier does not answer from memory before it has polled', async () => {
  const a = await startEngine({ redis: undefined });
  await a.read(1);
  await update(1, 'new');
  servers.clock.skip(501);
  expect(await a.read(1)).toBe('new');

  // Nor if it cannot poll at all.
  await update(1, 'newer');
  a.polls.failing = true;
  servers.clock.skip(501);
  expect(await a.read(1)).toBe('newer');
  expect(await a.read(1)).toBe('newer');
});

test('after a failed relay, a replica reads nothing from Redis until the backlog is relayed', async () => {
  const a = await startEngine();
  await a.read(1);
  const { store, relay } = a.engine.redis!;
  const deletes = vi.spyOn(store, 'deleteTokens').mockImplementation((_, budget) => {
    return relay.link.wait(budget, Promise.reject(new Error('Timed out')));
  });
  const lookUps = vi.spyOn(store, 'lookUp');
  await a.write(1, 'new');
  expect(await a.read(1)).toBe('new');

  // Redis answers every other command, and still a probe must not trust it.
  const before = deletes.mock.calls.length;
  await eventually(() => {
    servers.clock.advance(500);
    expect(deletes.mock.calls.length).toBeGreaterThan(before);
  });
  await a.read(2);
  expect(lookUps).not.toHaveBeenCalled();

  deletes.mockRestore();
  await untilRedisIs('trusted', a.engine);
  expect(await (await startEngine()).read(1)).toBe('new');
});

test('when the barrier fails, what was polled but not yet relayed is dropped again', async () => {
  const [a, b] = await Promise.all([startCuttable(), startEngine()]);
  await b.read(1);
  await update(1, 'new');
  a.clock.advance(50);
  await eventually(() => expect(a.engine.redis?.relay.backlog).toBeGreaterThan(0));
  expect(await a.request(1)).toMatchObject({ value: 'old', tier: 'redis' });
  await a.cutOff();
  a.clock.skip(1000);
  expect(await a.read(1)).toBe('new');
});

test('of two writers who write through, the one who stores last does not win', async () => {
  const [first, second] = await Promise.all([startEngine(), startEngine()]);
  await first.write(1, 'first');
  const hold = first.queries.hold();
  const writingThrough = first.read(1);
  await hold.reached;
  await second.write(1, 'second');
  await second.read(1);
  hold.release();
  await writingThrough;
  for (const replica of [first, second, await startEngine()]) {
    expect(await replica.read(1)).toBe('second');
  }
});
