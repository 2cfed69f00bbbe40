import { beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { Outbox } from '../../src/postgres/outbox.js';
import { createCache } from '../../src/index.js';
import { Keys } from '../../src/cdn/keys.js';
import { EVERYTHING } from '../../src/common/tags.js';
import { worstStalenessMs } from '../../src/cdn/timing.js';

import { operatorOf, TOKEN } from '../operator/server.js';
import { createClient, type Database, eventually } from '../support/index.js';
import { listen, shopDatabase, startShop, tables } from './shop.js';
import { startCloudflare, startFastly, startFrontDoor } from './stand-ins.js';

const keyOf = (tag: string) => new Keys('frescor').toPurge(tag)[0]!;
const assets = { user: '/avatars' };

let db: Database;
let time = 0;
const now = () => time;

beforeAll(async () => {
  db = await shopDatabase();
});
beforeEach(async () => {
  time = 0;
  await db.sql(
    'DELETE FROM frescor_cache.followers; UPDATE frescor_cache.pruning SET pruned_through = NULL',
  );
});

const change = (...tags: string[]) => new Outbox(db.sql, 'test').write(tags);
const numbered = (family: string, count: number) =>
  Array.from({ length: count }, (_, index) => `${family}:${index}`);
const gapsOf = (times: number[]) => times.slice(1).map((at, index) => at - times[index]!);
const expireLease = () =>
  db.sql(`UPDATE frescor_cache.followers SET checkpoint = '{"until": 0}' WHERE identity = 'lease'`);

/** One replica's purger, which moves only when the test steps it. */
async function replica(cdn: any, sql = db.sql) {
  const logs: string[] = [];
  const log = (line: string) => void logs.push(line);
  const clock = { ...systemClock, now };
  const cache = createCache({ cdn, sql, tables, clock, logger: { info: log, warn: log } });
  const purger = cache.caching.purgers[0]!;
  await purger.step();
  return Object.assign(purger, { logs });
}

async function pass(ms: number, purgers: { step(): Promise<void> }[], stepMs = 250) {
  for (const end = time + ms; time < end; time += stepMs) {
    for (const purger of purgers) await purger.step();
  }
}

describe('purging', () => {
  test('a change is purged once the replicas are fresh, and again for responses in flight', async () => {
    const fastly = await startFastly(now);
    const purger = await replica(fastly.options);
    time = 1000;
    await db.sql('UPDATE products SET price = price + 1 WHERE id = 1');
    await pass(9000, [purger]);
    expect(fastly.calls.map(({ at }) => at)).toEqual([1250, 6000]);
    for (const { keys } of fastly.calls) expect(keys).toContain(keyOf('product:1'));
    expect(fastly.purged()).not.toContain(keyOf(EVERYTHING));
  });

  test('many changes go in batches that the provider accepts', async () => {
    const cloudflare = await startCloudflare(now);
    const purger = await replica({ ...cloudflare.options, plan: 'pro' });
    const tags = numbered('product', 250);
    await change(...tags);
    await pass(3000, [purger]);
    expect(cloudflare.calls.map(({ keys }) => keys.length)).toEqual([100, 100, 51]);
    expect(cloudflare.purged()).toEqual(expect.arrayContaining(tags.map(keyOf)));
  });

  test("steady writes keep to Fastly's hourly number of keys", async () => {
    const fastly = await startFastly(now);
    const purger = await replica(fastly.options);
    for (let second = 0; second < 40; second++) {
      await change(...numbered(`product:${second}`, 60));
      await pass(1000, [purger], 1000);
    }
    const last = fastly.calls.pop()!;
    expect(fastly.purged().length).toBeGreaterThan(200);
    expect(fastly.purged().length / last.at).toBeLessThan(100_000 / 3_600_000);
  });

  test("three replicas together keep to Cloudflare's free rate, and to the stated bound", async () => {
    const cloudflare = await startCloudflare(now);
    const purgers = [];
    for (let count = 0; count < 3; count++) purgers.push(await replica(cloudflare.options));
    for (let second = 0; second < 80; second++) {
      if (second < 60) await change(`product:${second}`);
      // The holder of the lease leaves, just after a call.
      if (second === 26) await purgers.shift()!.stop();
      await pass(1000, purgers, 1000);
    }
    // Only the new holder's first call is early, which Cloudflare's burst of 25 allows.
    expect(gapsOf(cloudflare.attempts).filter((gap) => gap < 12_000)).toHaveLength(1);
    for (let second = 0; second < 60; second++) {
      const key = keyOf(`product:${second}`);
      const repeat = cloudflare.calls.find(
        ({ at, keys }) => at >= (second + 5) * 1000 && keys.includes(key),
      );
      expect(repeat!.at - second * 1000).toBeLessThanOrEqual(worstStalenessMs(cloudflare.options));
    }
  });

  test('a backlog too long for the rate limit purges its table, or else everything', async () => {
    const cloudflare = await startCloudflare(now);
    const purger = await replica({ ...cloudflare.options, assets });
    await change('user:7', ...numbered('product', 500));
    await pass(2000, [purger], 1000);
    expect(cloudflare.calls).toHaveLength(1);
    expect(cloudflare.purged()).toEqual(
      expect.arrayContaining([keyOf('table:products'), keyOf('user:7'), '/avatars/7/']),
    );
    expect(cloudflare.purged()).not.toContain(keyOf(EVERYTHING));

    await change(...numbered('elsewhere', 500));
    await pass(12_000, [purger], 1000);
    expect(cloudflare.calls[1]!.keys).toEqual(
      expect.arrayContaining([keyOf(EVERYTHING), '/avatars/']),
    );
  });

  test('a failed call is retried, no sooner than Retry-After, and logged once', async () => {
    const cloudflare = await startCloudflare(now);
    const purger = await replica({ ...cloudflare.options, plan: 'pro' });
    cloudflare.faults.push([429, {}, { 'retry-after': '7' }], [500, {}], [200, { success: false }]);
    await change('product:1');
    await pass(12_000, [purger]);
    expect(gapsOf(cloudflare.attempts).slice(0, 3)).toEqual([7000, 500, 1000]);
    expect(cloudflare.calls[0]!.keys).toContain(keyOf('product:1'));
    expect(purger.logs).toEqual([
      expect.stringMatching(/do not reach Cloudflare zone zone1.*HTTP 429/),
      'Purges reach Cloudflare zone zone1 again.',
    ]);
  });

  test('every replica knows that purges fail, whichever holds the lease', async () => {
    const fastly = await startFastly(now);
    const purgers = [await replica(fastly.options), await replica(fastly.options)];
    fastly.faults.push(...Array.from({ length: 100 }, (): any => [401, { msg: 'Token expired' }]));
    await change('product:1');
    await pass(2000, purgers);
    expect(purgers.map(({ failing }) => failing)).toEqual([true, true]);

    await purgers.shift()!.stop();
    purgers.push(await replica(fastly.options));
    expect(purgers.map(({ failing }) => failing)).toEqual([true, true]);
    fastly.faults.length = 0;
    await pass(4000, purgers);
    expect(purgers.map(({ failing }) => failing)).toEqual([false, false]);
    expect(fastly.purged()).toContain(keyOf('product:1'));
  });

  test('a redirect is not followed with the token', async () => {
    const [fastly, elsewhere] = [await startFastly(now), await startFastly(now)];
    const purger = await replica(fastly.options);
    fastly.faults.push([307, {}, { location: `${elsewhere.options.apiUrl}/service/SVC1/purge` }]);
    await change('product:1');
    await pass(2000, [purger]);
    expect(elsewhere.attempts).toEqual([]);
    expect(fastly.purged()).toContain(keyOf('product:1'));
  });

  test("a server that answers 200 without Frescor's rules does not count as purged", async () => {
    const { origin } = await listen((_, response) => response.end());
    const purger = await replica({ provider: 'varnish', urls: [origin], token: 'token' });
    await change('product:1');
    await pass(500, [purger]);
    expect(purger.logs).toEqual([expect.stringContaining('not as frescor.vcl does')]);
  });

  test('when a replica dies, the next sends what was owed and no more', async () => {
    const fastly = await startFastly(now);
    const [first, second] = [await replica(fastly.options), await replica(fastly.options)];
    await change('product:done');
    await pass(8000, [first, second]);
    await change('product:half-done');
    await pass(2000, [first, second]);
    expect(fastly.calls.splice(0)).toHaveLength(3);

    await change('product:unseen');
    await pass(3000, [second]);
    expect(fastly.calls).toEqual([]);
    await expireLease();
    await pass(3000, [second]);
    const products = fastly.purged().filter((key) => !key.includes('.any.'));
    expect(products.sort()).toEqual([keyOf('product:half-done'), keyOf('product:unseen')].sort());
  });

  test('a replica that cannot reach the CDN hands over to one that can', async () => {
    const fastly = await startFastly(now);
    const dead = await listen((request) => request.socket.destroy());
    const cutOff = await replica({ ...fastly.options, apiUrl: dead.origin });
    const other = await replica(fastly.options);
    await change('product:1');
    await pass(3000, [cutOff, other]);
    expect(cutOff.failures).toBe(2);
    expect(fastly.purged()).toContain(keyOf('product:1'));
  });

  test('a lone replica takes its lease back, and sends what it owes', async () => {
    let away = true;
    const received: string[] = [];
    const { origin } = await listen(({ socket, headers }, response) => {
      if (away) return void socket.destroy();
      received.push(...String(headers['xkey-purge']).split(' '));
      response.setHeader('xkey-purged', 1).end();
    });
    const purger = await replica({ provider: 'varnish', urls: [origin], token: 'token' });
    await change('product:1');
    await pass(10_000, [purger], 500);
    away = false;
    await pass(6000, [purger], 500);
    expect(received).toContain(keyOf('product:1'));
    expect(purger.logs).toHaveLength(2);
  });

  test('a query that never answers does not stop the purging', async () => {
    const fastly = await startFastly(now);
    let hangs = false;
    const sql: typeof db.sql = (...query) => (hangs ? new Promise(() => {}) : db.sql(...query));
    const purger = await replica(fastly.options, sql);
    await change('product:1');
    hangs = true;
    vi.useFakeTimers({ toFake: ['setTimeout'] });
    const stuck = purger.step();
    vi.advanceTimersByTime(5000);
    vi.useRealTimers();
    await expect(stuck).rejects.toThrow('no answer');
    hangs = false;
    await pass(500, [purger]);
    expect(fastly.purged()).toContain(keyOf('product:1'));
  });

  test('a replica that wakes after losing its lease calls nobody', async () => {
    const fastly = await startFastly(now);
    const [paused, other] = [await replica(fastly.options), await replica(fastly.options)];
    await change('product:1');
    await paused.step();
    time += 11_000;
    await expireLease();
    await other.step();
    await pass(3000, [paused]);
    expect(fastly.attempts).toEqual([]);
  });

  test('changes that were pruned unsent purge everything', async () => {
    const fastly = await startFastly(now);
    await (await replica(fastly.options)).stop();
    await change('product:1');
    for (let round = 0; round < 2; round++) {
      await db.sql(`UPDATE frescor_cache.pruning SET taken_at = now() - interval '61 s'`);
      await new Outbox(db.sql, 'test').prune();
    }
    // Pruning was hurried by backdating, so the checkpoint is backdated with it.
    await db.sql(`UPDATE frescor_cache.followers SET checkpoint = jsonb_set(checkpoint, '{at}',
      to_jsonb((checkpoint -> 'at')::numeric - 122)) WHERE identity = 'cdn'`);
    expect(await db.sql('SELECT FROM frescor_cache.outbox')).toEqual([]);
    await pass(1000, [await replica(fastly.options)]);
    expect(fastly.purged()).toContain(keyOf(EVERYTHING));
  });

  test('the files of a hex id are purged with and without its hyphens', async () => {
    const fastly = await startFastly(now);
    const purger = await replica({ ...fastly.options, assets });
    const id = '0a1b2c3d-0000-4000-8000-00000000000f';
    await change(`user:${id}`);
    await pass(500, [purger]);
    expect(fastly.purged()).toEqual(
      expect.arrayContaining([`/avatars/${id}/`, `/avatars/${id.replaceAll('-', '')}/`]),
    );
  });

  test('Front Door is told the paths of assets, a minute apart', async () => {
    const frontDoor = await startFrontDoor(now);
    const purger = await replica({ ...frontDoor.options, assets: { User: '/avatars' } });
    await change('product:1', 'user:7', 'user:8');
    await pass(8000, [purger], 4000);
    await change('user:../videos');
    await pass(60_000, [purger], 4000);
    await change(...numbered('user', 101));
    await pass(60_000, [purger], 4000);
    expect(frontDoor.calls).toEqual([
      { at: 4000, keys: ['/avatars/7/*', '/avatars/8/*'] },
      { at: 64_000, keys: ['/avatars/7/*', '/avatars/8/*', '/avatars/*'] },
      { at: 124_000, keys: ['/avatars/*'] },
    ]);
  });
});

describe('in a running server', () => {
  test('a write in plain SQL purges a key that its response carried', async () => {
    const fastly = await startFastly();
    const shop = await startShop(db, { cdn: fastly.options });
    const keysOf = (id: number) =>
      eventually(async () =>
        (await shop.ask(`{ price(id: ${id}) }`)).headers['surrogate-key']!.split(' '),
      );
    const [changed, other] = [await keysOf(3), await keysOf(4)];
    await db.sql('UPDATE products SET price = 1 WHERE id = 3');
    await eventually(() => expect(fastly.purged().some((key) => changed.includes(key))).toBe(true));
    expect(fastly.purged().filter((key) => other.includes(key))).toEqual([]);
  });

  test('while its token is refused, the CDN gets answers for 12 s, and the metric says why', async () => {
    const fastly = await startFastly();
    const shop = await startShop(db, { cdn: { ...fastly.options, token: 'expired' } });
    const { origin } = await listen(shop.cache.operator({ token: TOKEN }));
    const { metrics, report } = operatorOf(origin);
    const gauge = 'cdn_purge_failing{target="Fastly service SVC1"}';
    expect((await metrics())[gauge]).toBe(0);
    await shop.cache.invalidate(['product:1']);
    await eventually(async () => expect((await metrics())[gauge]).toBe(1));
    expect((await report()).replicas[0]!.failingPurges).toEqual(['Fastly service SVC1']);
    expect((await shop.ask('{ price(id: 2) }')).headers['surrogate-control']).toBe('max-age=12');
    expect((await shop.ask('{ ranking }')).headers['surrogate-control']).toContain(
      'stale-if-error',
    );
  });

  test('a CDN that does not answer holds up no mutation', async () => {
    let waiting = 0;
    const { origin } = await listen((_, response) => {
      waiting++;
      response.on('close', () => waiting--);
    });
    const shop = await startShop(db, { cdn: { provider: 'varnish', urls: [origin], token: 't' } });
    await shop.cache.invalidate(['product:1']);
    await eventually(() => expect(waiting).toBe(1));
    await createClient(shop.url).data('mutation { touch }');
    await shop.cache.invalidate(['product:2']);
    expect([waiting, shop.cache.caching.purgers[0]!.failures]).toEqual([1, 0]);
  });
});
