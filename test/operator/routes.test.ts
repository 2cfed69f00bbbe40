import { get } from 'node:http';
import { describe, expect, test } from 'vitest';
import { createCache } from '../../src/index.js';
import { flushed, untilRedisIs } from '../engine/world.js';
import { startProxy } from '../support/index.js';
import { dashboardQueries, readDeployed } from './monitoring.js';
import { NOTE, useHost } from './notes.js';
import { operatorOf, TOKEN } from './server.js';

const { servers, start } = useHost();

describe('access', () => {
  test('data needs the token, and the empty page does not', async () => {
    const { origin, ask, client } = await start();
    await client.data(NOTE);
    for (const token of ['', 'wrong', TOKEN.slice(0, -1), `${TOKEN}x`]) {
      const stranger = operatorOf(origin, token);
      expect((await stranger.ask('/metrics')).status).toBe(401);
      expect((await stranger.ask('/cache/report')).status).toBe(401);
      expect((await stranger.ask('/cache/purge', { tags: ['note:1'] })).status).toBe(401);
    }
    expect((await client.request(NOTE)).cache).toBe('HIT');
    expect((await fetch(`${origin}/cache/`)).url).toBe(`${origin}/cache`);
    for (const path of ['/metrics', '/cache/report', '/cache']) {
      const { status, headers } = await ask(path);
      expect([status, headers.get('cache-control')]).toEqual([200, 'private, no-store']);
    }
    expect((await ask('/cache/purge')).status).toBe(405);
  });

  test.each([undefined, ''])('with the token %j, everything is off', async (token) => {
    const { ask, trace, monitor } = await start({}, { token });
    for (const path of ['/metrics', '/cache', '/cache/report']) {
      expect((await ask(path)).status).toBe(404);
    }
    expect(await trace(NOTE)).not.toHaveProperty('extensions');
    expect(monitor).toBeUndefined();
  });

  test('local access is not for other sites, nor through a proxy', async () => {
    const { origin, trace } = await start({}, { local: true });
    const statusWith = (headers: Record<string, string>) =>
      new Promise((resolve) =>
        get(`${origin}/metrics`, { headers }, (response) => resolve(response.resume().statusCode)),
      );
    expect(await statusWith({})).toBe(200);
    expect(await trace(NOTE)).toHaveProperty('extensions');
    expect(await statusWith({ host: 'example.test' })).toBe(403);
    for (const [name, value] of Object.entries({
      origin: 'http://example.test',
      'sec-fetch-site': 'cross-site',
      'x-forwarded-for': '192.0.2.1',
      forwarded: 'for=192.0.2.1',
    })) {
      expect(await statusWith({ [name]: value })).toBe(403);
      expect(await trace(NOTE, undefined, { [name]: value })).not.toHaveProperty('extensions');
    }
  });

  test.each([
    [{ token: 'short' }, '16 or more'],
    [{ token: TOKEN, auditsPerMinute: -1 }, 'from 0 to 6000'],
  ])('%j is refused', (options, message) => {
    expect(() => createCache().operator(options)).toThrow(message);
  });
});

describe('metrics', () => {
  test('they count each read, load and request once', async () => {
    const [a, b] = [await start(), await start()];
    await b.client.data(NOTE, { id: 2 });
    await flushed(b.engine);
    for (let turn = 0; turn < 4; turn++) await a.client.data(NOTE);
    await a.client.data('{ one: note(id: 1) { body } two: note(id: 2) { body } }');
    await servers.db.sql(`UPDATE notes SET body = 'new'`);
    await a.engine.freshness.settle();
    await a.client.data(NOTE);

    const metrics = await a.metrics();
    expect(metrics).toMatchObject({
      'reads_total{field="Query.note",tier="response"}': 3,
      'reads_total{field="Query.note",tier="memory"}': 1,
      'reads_total{field="Query.note",tier="redis"}': 1,
      'reads_total{field="Query.note",tier="source"}': 2,
      'misses_total{field="Query.note",cause="cold"}': 1,
      'misses_total{field="Query.note",cause="invalidated"}': 1,
      'request_duration_seconds_count{outcome="hit"}': 4,
      'request_duration_seconds_count{outcome="miss"}': 2,
      'loaded_keys_total{source="note"}': a.queries.count,
      'load_duration_seconds_count{source="note"}': a.queries.count,
      'breaker_state{state="trusted"}': 1,
      'memory_items{store="entries"}': 2,
      invalidation_backlog: 0,
    });
    expect(metrics['invalidation_lag_seconds_count']).toBeGreaterThan(0);
    expect(metrics['memory_bytes{store="redis"}']).toBeGreaterThan(100_000);
  });

  test('a flush frees the memory of both stores, and counts as no eviction', async () => {
    const a = await start();
    for (const id of [1, 1, 2]) await a.client.data(NOTE, { id });
    await flushed(a.engine);
    await servers.redis.command('FLUSHALL');
    await a.engine.freshness.barrier();
    expect(await a.metrics()).toMatchObject({
      'memory_bytes{store="entries"}': 0,
      'memory_bytes{store="responses"}': 0,
      'evictions_total{store="entries"}': 0,
    });
  });

  test('no request adds a series, whatever its names and arguments', async () => {
    const a = await start();
    const seriesAfter = async (ids: number[]) => {
      for (const id of ids)
        await a.client.data(`query Q${id} { n${id}: note(id: ${id}) { body } }`);
      // The lag is first reported whenever a poll finds a write.
      return Object.keys(await a.metrics()).filter((name) => !name.includes('invalidation_lag'));
    };
    const before = await seriesAfter([1, 1, 2]);
    expect(await seriesAfter(Array.from({ length: 50 }, (_, n) => n + 3))).toEqual(before);
  });

  test('the dashboard and the alerts name only metrics that exist', async () => {
    const { client, scrape } = await start();
    await client.data(NOTE);
    const served = (await scrape()).match(/(?<=^|^# TYPE )frescor_\w+/gm);
    const others = ['grafana/dashboard.json', 'prometheus/alerts.yml'].map(readDeployed);
    for (const text of [...dashboardQueries, ...others]) {
      const named = text.match(/frescor_\w+/g);
      expect(named, text).not.toBeNull();
      expect(served).toEqual(expect.arrayContaining(named!));
    }
  });

  test('an outage shows as an open breaker and a report of one replica', async () => {
    const proxy = await startProxy(servers.redis.url);
    const server = await start({ redis: proxy.url });
    expect((await server.report()).scope).toBe('all');
    await proxy.stop();
    await untilRedisIs('open', server.engine);
    expect(await server.metrics()).toMatchObject({ 'breaker_state{state="open"}': 1 });
    expect(await server.report()).toMatchObject({ scope: 'one', replicas: [{ redis: 'open' }] });
  });

  test('any replica reports for all', async () => {
    const [a, b] = [await start(), await start()];
    for (const { monitor } of [a, b]) await monitor.stop();
    for (const { client, engine } of [a, b, b, b]) {
      await client.data(NOTE);
      await flushed(engine);
    }
    for (const { monitor } of [a, b]) await monitor.endStep(Date.UTC(2100, 0));
    const { scope, replicas, fields, window } = await a.report();
    expect([scope, replicas.length]).toEqual(['all', 2]);
    expect(fields).toMatchObject([{ coordinate: 'Query.note', reads: 4, hitRatio: 0.75 }]);
    expect(window).toMatchObject({ seconds: 2, requests: 4, reads: 4, misses: 1, loads: 1 });
  });
});
