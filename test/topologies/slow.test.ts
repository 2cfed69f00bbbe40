import { expect, test, vi } from 'vitest';
import { RedisBudget } from '../../src/redis/budget.js';
import { RedisLink } from '../../src/redis/link.js';
import { parseRedisUrl } from '../../src/index.js';
import { seconds, signal, useNotes } from '../engine/world.js';
import { defer } from '../support/index.js';

const { servers, update, startEngine } = useNotes();

/** How long a request, whose commands each take `replyMs`, waits before Redis is given up on. */
async function msUntilGivenUp(replyMs: number, atOnce = 1, keys = 1) {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const link = new RedisLink(parseRedisUrl(servers.redis.url));
  const budget = new RedisBudget();
  let waited = 0;
  while (link.faults === 0 && waited < 1000) {
    const reply = signal();
    const calls = Array.from({ length: atOnce }, () => link.wait(budget, reply.fired, keys));
    for (let ms = 0; ms < replyMs && link.faults === 0; ms++, waited++) vi.advanceTimersByTime(1);
    reply.fire();
    await Promise.allSettled(calls);
  }
  const givenUp = link.faults > 0;
  link.close();
  vi.useRealTimers();
  return givenUp ? waited : Infinity;
}

test.each([10, 15, 20, 30, 60, 5000])(
  'replies of %i ms cost a request 160 ms at most',
  async (ms) => {
    const waited = await msUntilGivenUp(ms);
    expect(waited).toBeGreaterThanOrEqual(150);
    expect(waited).toBeLessThanOrEqual(160);
    expect(await msUntilGivenUp(ms, 5)).toBe(waited);
  },
);

test('any number of quick replies leaves the breaker closed', async () => {
  expect(await msUntilGivenUp(5)).toBe(Infinity);
});

test('a large batch has time for its work, but not for ever', async () => {
  expect(await msUntilGivenUp(15, 1, 500)).toBe(Infinity);
  expect(await msUntilGivenUp(5000, 1, 500)).toBeLessThanOrEqual(160);
});

/** An engine whose every command takes two ticks, and a way to read notes with a given reading. */
async function startSlowEngine() {
  const { engine, source } = await startEngine({}, { mergeKey: 'note' });
  const { link } = engine.redis!.relay;
  await engine.freshness.barrier();
  let tick = 0;
  const spy = vi.spyOn(link, 'wait').mockImplementation(async (budget, reply) => {
    const value = await reply;
    budget.charge((tick += 2));
    return value;
  });
  defer(() => spy.mockRestore());
  const ticksAfterReading = async (id: number, redisTicks = 0) => {
    const reading = engine.begin({ unsynced: false, redisTicks });
    const want = { key: `note:${id}`, argument: id, policy: seconds(60) };
    await engine.reader.read(source, [want], reading);
    return reading.budget.ticks;
  };
  return { barrier: engine.freshness.barrier, ticksAfterReading };
}

test('a request pays for the barrier that it waits behind, and then for its own', async () => {
  const { barrier } = await startSlowEngine();
  const passages = await Promise.all([barrier(), barrier(), barrier()]);
  expect(passages.map(({ redisTicks }) => redisTicks)).toEqual([2, 4, 4]);
  expect((await barrier()).redisTicks).toBe(2);
});

test('a request pays for the commands of an overdue poll', async () => {
  const { barrier } = await startSlowEngine();
  await update(1, 'new');
  servers.clock.skip(300);
  // The log, the deletion of the tokens, and the append.
  expect((await barrier()).redisTicks).toBe(6);
});

test.each([
  ['joins', 1],
  ['is merged with', 2],
])("a request that %s another's flight pays for it, and for no earlier wait", async (_, id) => {
  const { ticksAfterReading } = await startSlowEngine();
  // The look-up and the lock.
  expect(await Promise.all([ticksAfterReading(1, 10), ticksAfterReading(id)])).toEqual([14, 4]);
});

test("a shared command is given up on when any one waiter's time is up", () => {
  const shared = RedisBudget.patient().shareWith(new RedisBudget()).shareWith(new RedisBudget(27));
  expect([shared.charge(2), shared.charge(3)]).toEqual([false, true]);
});
