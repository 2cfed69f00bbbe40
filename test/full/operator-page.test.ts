import { chromium, type Browser, type BrowserContextOptions } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import which from 'which';
import { STEP_MS } from '../../src/operator/history.js';
import { blogDatabase, EMAIL, startBlog } from '../operator/blog.js';
import { NOTE, useHost } from '../operator/notes.js';
import { replay } from '../operator/replay.js';
import { listen, operatorOf, startWatched, TOKEN } from '../operator/server.js';
import {
  defer,
  eventually,
  freshDatabase,
  seed,
  startProxy,
  startReplica,
  startReplicas,
  type Replica,
} from '../support/index.js';

const { servers, start } = useHost();
let browser: Browser;

beforeAll(async () => {
  browser = await chromium.launch({ executablePath: await which('chromium') });
  defer(() => browser.close());
});

async function open(origin: string, token?: string, options?: BrowserContextOptions) {
  const page = await browser.newPage(options);
  defer(() => page.close());
  const faults: string[] = [];
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on(
    'console',
    (message) => /Security Policy/.test(message.text()) && faults.push(message.text()),
  );
  page.on('request', (request) => request.url().startsWith(origin) || faults.push(request.url()));
  defer(() => expect(faults).toEqual([]));

  async function submit(label: string, text: string) {
    await page.getByLabel(label).fill(text);
    await page.keyboard.press('Enter');
  }
  const expectText = (selector: string, text: string | RegExp) =>
    eventually(async () => expect(await page.locator(selector).innerText()).toMatch(text));

  await page.goto(`${origin}/cache`);
  if (token) await submit("Operator's token", token);
  return { page, submit, expectText };
}

/** Reads ten events ten times each, taking the replicas in turn, and checks every figure. */
async function expectKnownTraffic(replicas: Replica[], token?: string) {
  for (let read = 0; read < 100; read++) {
    const { client } = replicas[Math.floor(read / 10) % replicas.length]!;
    await client.data('query ($id: ID!) { event(id: $id) { title } }', { id: 1 + (read % 10) });
  }
  const { page, expectText } = await open(replicas[0]!.origin, token);
  await expectText('#hits', /^90\.0%\s*of 100 reads hit\s+10 missed/);
  await expectText('#load', /^90\.0%\s*of reads cost no load\s+100 reads\s+10 missed, 0 refreshed/);
  await expectText(
    '#latency',
    /^[\d.]+ m?s\s*median of 100 requests\s+p50\s+p95 [\d.]+ m?s\s+p99 [\d.]+ m?s/,
  );
  await expectText('[data-field="Query.event"]', /10 min\s+100\s+90\.0%/);
  await expectText('#hits', /\s0 requests\/s in the last 2 s/);
  for (const card of ['hits', 'latency', 'load'])
    await expectText(`#${card}-when`, /^last \d+ (s|min)/);
  await expectText('#fields-when', /^since start, \d+ (s|min)/);
  expect(await page.locator('#latency .line[d^="M"]').count()).toBe(3);

  // Warming did load, and none of that was counted against the reads.
  const scrapes = await Promise.all(replicas.map(({ origin }) => operatorOf(origin).scrape()));
  expect(scrapes.join()).toMatch(/loaded_keys_total\{source="accounts:user"\} [1-9]/);
  return { expectText };
}

// However slow the machine, no event expires during the test.
const CACHE_TTL_EVENT = '10m';

test('straight after the demo starts, its page needs no token and agrees with the traffic', async () => {
  const { expectText } = await expectKnownTraffic([await startReplica({ CACHE_TTL_EVENT })]);
  await expectText('#status', /^1 replica\s+Redis breaker closed\s+Outbox current/);
});

test('two replicas on Postgres are counted together, until one dies', async () => {
  const { url } = await freshDatabase();
  await seed(url, ['--users', '30', '--events', '20', '--posts', '100']);
  const env = { DATABASE_URL: url, REDIS_URL: servers.redis.url, ADMIN_TOKEN: TOKEN };
  const replicas = await startReplicas(2, { ...env, CACHE_TTL_EVENT });
  for (const { origin } of replicas) {
    await eventually(async () => expect((await operatorOf(origin).report()).scope).toBe('all'));
  }
  const { expectText } = await expectKnownTraffic(replicas, TOKEN);
  await expectText('#status', /^2 replicas\s+Redis breaker closed/);
  await replicas[1]!.kill();
  await expectText('#status', /^1 replica\s+1 replica silent/);
  await expectText('#hits', 'of 100 reads hit');
});

test('it shows nothing until it has the right token, and keeps that over a reload', async () => {
  const { origin, client } = await start({ redis: undefined });
  await client.data(NOTE);
  const { page, submit, expectText } = await open(origin, 'not-the-token-é');
  await expectText('#problem', 'refused that token');
  expect(await page.content()).not.toContain('Query.note');

  await submit("Operator's token", TOKEN);
  await expectText('#status', /This replica only\s+No Redis/);
  await page.reload();
  await expectText('#fields', 'Query.note');
});

test("a purge takes effect and is listed, and users' text stays text", async () => {
  const markup = '<img src=x onerror="alert(1)"><b>';
  const { origin, client } = await start();
  const search = () =>
    client.request('query ($text: String!) { search(text: $text) }', { text: markup });
  await search();
  const { page, submit, expectText } = await open(origin, TOKEN);

  await submit('Purge by tag', 'search:*');
  await expectText('#purged', 'not a pattern');
  expect((await search()).cache).toBe('HIT');

  await submit('Purge by tag', `serch:${markup}`);
  await expectText('#purged', `matched nothing in use. The nearest that does is search:${markup}.`);
  expect((await search()).cache).toBe('HIT');

  await submit('Purge by tag', `search:${markup}`);
  await expectText('#purged', `Purged search:${markup}.`);
  await expectText('#recent', `search:${markup}`);
  expect((await search()).cache).toBe('MISS');
  expect(await page.locator('aside :is(img, b)').count()).toBe(0);
});

test('after a long pause, the rate is that of the latest traffic', async () => {
  const { origin, client, monitor } = await start();
  await monitor.stop();
  const end = Date.now() + 100_000;
  for (let at = end - 96_000; at < end; at += STEP_MS) await monitor.endStep(at);
  for (let turn = 0; turn < 40; turn++) await client.data(NOTE);
  await monitor.endStep(end);
  const { expectText } = await open(origin, TOKEN);
  await expectText('#hits', /97\.5%\s*of 40 reads hit\s+1 missed\s+20 requests\/s in the last 2 s/);
  await expectText('#latency-when', /^last 1 min \d+ s$/);
});

test('a refresh loses no press and no selection, and stops for neither', async () => {
  const { origin, client } = await start();
  await client.data(NOTE);
  await client.data('{ length(id: 1) }');
  const { page, expectText } = await open(origin, TOKEN);
  const row = '[data-field="Query.length"]';
  await page.locator(`${row} .hits span`).hover();
  await page.mouse.down();
  // It becomes the busiest field, which would move it to the top.
  for (let turn = 0; turn < 3; turn++) await client.data('{ length(id: 1) }');
  await expectText(row, /\s4\s+75\.0%/);
  await page.mouse.up();
  await expectText(`${row} + .details`, 'Too few reads');

  await page.locator('[data-field="Query.note"] button').selectText();
  await page.mouse.move(0, 0);
  await client.data(NOTE);
  await expectText('[data-field="Query.note"]', /\s2\s+50\.0%/);
  expect(await page.evaluate('getSelection().toString()')).toBe('Query.note');
});

test('on a phone, a name keeps to one line and nothing is wider than the screen', async () => {
  const name = 'unreadNotificationCount';
  const typeDefs = `type Query { ${name}: Int @cacheControl(maxAge: 60) }`;
  const { origin, client } = await startWatched({
    typeDefs,
    resolvers: () => ({ Query: { [name]: async () => 1 } }),
  });
  await client.data(`{ ${name} }`);
  const phone = { viewport: { width: 390, height: 800 }, hasTouch: true };
  const { page, expectText } = await open(origin, TOKEN, phone);
  const button = page.getByRole('button', { name });
  await button.tap();
  await expectText('.details', 'Too few reads');
  expect((await button.boundingBox())!.height).toBeLessThan(24);
  const overflowing = `[...document.querySelectorAll('html, .card, .scroller')]
    .filter((one) => one.scrollWidth > one.clientWidth).length`;
  expect(await page.evaluate(overflowing)).toBe(0);
});

test('a row opens to its advice from the keyboard, and fits a phone', async () => {
  const traffic = { lifetimes: [5], skewed: false, keys: 20, readsPerSecond: 10, seconds: 60 };
  const { origin } = await replay({ ...traffic, untagged: true });
  const { page, expectText } = await open(origin, TOKEN);
  await expectText('.advice', 'Raise to 30 s');
  await page.getByRole('button', { name: 'for5' }).press('Enter');
  await expectText('ins', 'Query.for5 @cacheControl(maxAge: 30)');
  await expectText('.details', 'A change may take 30s to show, in place of 5s.');

  await page.setViewportSize({ width: 360, height: 700 });
  await eventually(async () =>
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360),
  );
});

test('it lists SQL statements with no value, and names a table that is not cached', async () => {
  const db = await blogDatabase();
  const { origin, client } = await startBlog(db);
  for (let turn = 0; turn < 4; turn++) await client.data(`{ name(email: "${EMAIL}") }`);
  await client.data('{ luck }');
  const { page, expectText } = await open(origin, TOKEN, { viewport: { width: 390, height: 800 } });
  await expectText(
    '#statements',
    /WHERE email = \?\s+75\.0%\s+Depends on users by email\.\s+3 hit, 1 missed/,
  );
  await expectText('#statements', /Not cached\. .*random/);
  await expectText('#hits', /^75\.0%\s*of 4 reads hit/);
  await expectText('#load', /^60\.0%.*5 reads\s+1 missed, 0 refreshed, 1 not cached/s);

  await db.sql(`UPDATE users SET name = 'N.'; ALTER TABLE posts DISABLE TRIGGER USER`);
  await expectText('#status', '1 table not cached');
  await expectText('#faults', 'The table posts is not being cached.');
  await expectText('#recent', 'key:users.email:#');
  expect(await page.content()).not.toContain('marguerite');
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
});

test('it shows an open breaker', async () => {
  const redis = await startProxy(servers.redis.url);
  const { expectText } = await open((await start({ redis: redis.url })).origin, TOKEN);
  await expectText('#status', 'Redis breaker closed');
  await redis.stop();
  await expectText('#status', /This replica only\s+Redis breaker open/);
});

test('old health is never shown as current, and no message outlasts an outage', async () => {
  const { operator } = await start();
  let state: 'up' | 'down' | 'hung' = 'up';
  const port = await listen((request, response) => {
    if (state === 'down') request.socket.destroy();
    else if (state === 'up' && !operator(request, response)) response.writeHead(404).end();
  });
  const { page, submit, expectText } = await open(`http://127.0.0.1:${port}`, TOKEN);
  const unknown = /^Health unknown since [\d:]+$/;
  await expectText('#status', 'Redis breaker closed');

  state = 'down';
  await expectText('#problem', 'The server is not answering.');
  await expectText('#status', unknown);
  await submit('Purge by tag', 'note:1');
  await expectText('#purged', 'The server is not answering.');
  await page.locator('#problem').selectText();

  state = 'up';
  await expectText('#status', 'Redis breaker closed');
  expect(await page.locator('body').innerText()).not.toContain('not answering');

  state = 'hung';
  await expectText('#status', unknown);
  expect(await page.locator('#problem').innerText()).toBe('');
});
