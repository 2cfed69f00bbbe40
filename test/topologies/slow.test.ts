import { expect, test, vi } from 'vitest';
import { RedisBudget, RedisLink } from '../../src/cache/redis/link.js';
import { parseRedisUrl } from '../../src/index.js';
import { signal, useNotes } from '../cache/world.js';
import { defer } from '../support/index.js';

const { servers, update, startEngine } = useNotes();

/** How long a request, whose commands each take `replyMs`, waits before Redis is given up on. */
async function msUntilGivenUp(replyMs: number, atOnce = 1) {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const link = new RedisLink(parseRedisUrl(servers.redis.url));
  const budget = new RedisBudget();
  let waited = 0;
  while (link.faults === 0 && waited < 1000) {
    const reply = signal();
    const calls = Array.from({ length: atOnce }, () => link.wait(budget, reply.fired));
    for (let ms = 0; ms < replyMs && link.faults === 0; ms++, waited++) vi.advanceTimersByTime(1);
    reply.fire();
    await Promise.allSettled(calls);
  }
  const givenUp = link.faults > 0;
  link.close();
  vi.useRealTimers();
  return givenUp ? waited : Infinity;
}

test.each([20, 30, 60, 5000])('replies of %i ms cost a request 160 ms at most', async (ms) => {
  const waited = await msUntilGivenUp(ms);
  expect(waited).toBeGreaterThanOrEqual(150);
  expect(waited).toBeLessThanOrEqual(160);
  expect(await msUntilGivenUp(ms, 5)).toBe(waited);
});

test('any number of quick replies leaves the breaker closed', async () => {
  expect(await msUntilGivenUp(5)).toBe(Infinity);
});

test("the Redis commands of an overdue poll count against the waiting request's time", async () => {
  const { engine } = await startEngine();
  const { link } = engine.redis!.relay;
  const spy = vi.spyOn(link, 'wait').mockImplementation((budget, reply) => {
    budget.ticks++;
    return reply;
  });
  defer(() => spy.mockRestore());
  await engine.coherence.barrier();
  const usual = await engine.coherence.barrier();

  await update(1, 'new');
  servers.clock.skip(300);
  expect((await engine.coherence.barrier()).redisTicks).toBeGreaterThan(usual.redisTicks);
});
