import { chromium, type Browser } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import which from 'which';
import { STEP_MS } from '../../src/operator/history.js';
import { NOTE, useHost } from '../operator/notes.js';
import { replay } from '../operator/replay.js';
import { TOKEN } from '../operator/server.js';
import { defer, eventually, startProxy, startReplica } from '../support/index.js';

const { servers, start } = useHost();
let browser: Browser;

beforeAll(async () => {
  browser = await chromium.launch({ executablePath: await which('chromium') });
  defer(() => browser.close());
});

async function open(origin: string, token?: string) {
  const page = await browser.newPage();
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

test("the demo's page needs no token, and follows the traffic", async () => {
  const demo = await startReplica({});
  const { page, expectText } = await open(demo.origin);
  await expectText('#status', /All replicas \(1\)\s+Redis breaker closed\s+Outbox current/);
  for (let turn = 0; turn < 4; turn++) await demo.client.data('{ cities { name } }');
  await expectText('[data-field="Query.cities"]', /1 min\s+4\s+75\.0%/);
  await expectText('#latency', /p95 [\d.]+ m?s\s+p99 [\d.]+ m?s/);
  expect(await page.locator('#latency .line[d^="M"]').count()).toBe(3);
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

  await submit('Purge by tag', `search:${markup}`);
  await expectText('#purged', `Purged search:${markup}.`);
  await expectText('#recent', `search:${markup}`);
  expect((await search()).cache).toBe('MISS');
  expect(await page.locator('aside :is(img, b)').count()).toBe(0);
});

test('the charts give the figures of the traffic', async () => {
  const { origin, client, watch } = await start();
  watch.stop();
  for (let turn = 0; turn < 10; turn++) await client.data(NOTE);
  await watch.endStep(Date.now() + STEP_MS);
  const { expectText } = await open(origin, TOKEN);
  await expectText('#hits', '90.0%');
  await expectText('#load', '90.0%');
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

test('it shows an open breaker, and says when the server is gone', async () => {
  const redis = await startProxy(servers.redis.url);
  const front = await startProxy((await start({ redis: redis.url })).origin);
  const { expectText } = await open(new URL(front.url).origin, TOKEN);
  await expectText('#status', 'Redis breaker closed');
  await redis.stop();
  await expectText('#status', /This replica only\s+Redis breaker open/);
  await front.stop();
  await expectText('#problem', 'The server is not answering.');
});
