import { chromium, type Browser } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import which from 'which';
import { defer, eventually, startReplica, type Replica } from '../support/index.js';

let demo: Replica;
let browser: Browser;

beforeAll(async () => {
  demo = await startReplica({});
  browser = await chromium.launch({ executablePath: await which('chromium') });
  defer(() => browser.close());
});

async function open(width: number) {
  const page = await browser.newPage({ viewport: { width, height: 800 } });
  defer(() => page.close());
  const origins = new Set<string>();
  page.on('request', (request) => origins.add(new URL(request.url()).origin));
  defer(() => expect([...origins]).toEqual([demo.origin]));
  await page.goto(demo.url);

  async function choose(tab: number, comment: string) {
    await page.getByRole('tab').nth(tab).click();
    await page.locator('.graphiql-query-editor').getByText(comment).waitFor();
  }

  /** Runs an operation of the open tab, and returns its X-Cache and data once they are shown. */
  async function run(operation?: string) {
    const answered = page.waitForResponse((one) => !one.request().postData()?.includes('__schema'));
    const button = page.locator('.graphiql-execute-button');
    // The button opens a menu only once GraphiQL has parsed the tab, which it puts off for 100 ms.
    await (operation ? button.and(page.locator('[aria-haspopup=menu]')) : button).click();
    if (operation) await page.getByRole('menuitem', { name: operation }).click();
    const response = await answered;
    const { data, errors } = await response.json();
    expect(errors).toBeUndefined();
    const cache = response.headers()['x-cache'];
    await eventually(async () =>
      expect(await page.locator('.result-window').innerText()).toContain(`"x-cache": "${cache}"`),
    );
    return { cache, data };
  }
  return { page, choose, run };
}

const TABS = ['Run this twice', 'Run SignIn, then Feed', 'Run Latest twice'] as const;

test("the demo's examples do what their comments say", async () => {
  const { choose, run } = await open(1280);
  await choose(0, TABS[0]);
  expect([(await run()).cache, (await run()).cache]).toEqual(['MISS', 'HIT']);

  await choose(1, TABS[1]);
  await run('SignIn');
  expect((await run('Feed')).data.feed.edges).toHaveLength(10);

  await choose(2, TABS[2]);
  await run('SignIn');
  for (let round = 0; round < 2; round++) {
    await run('Latest');
    expect((await run('Latest')).cache).toBe('HIT');
    const { id } = (await run('Post')).data.createPost;
    expect(await run('Latest')).toMatchObject({
      cache: 'MISS',
      data: { userByHandle: { posts: { edges: [{ node: { id } }] } } },
    });
  }
});

test.each([1280, 390])('at %i px, no line of an example is cut off', async (width) => {
  const { page, choose } = await open(width);
  for (const [tab, comment] of TABS.entries()) {
    await choose(tab, comment);
    const editor = page.locator('.graphiql-query-editor .CodeMirror');
    const { x, width: room } = (await editor.boundingBox())!;
    for (const line of await editor.locator('.CodeMirror-line > span').all()) {
      const box = (await line.boundingBox())!;
      expect(box.x + box.width, await line.innerText()).toBeLessThanOrEqual(x + room);
    }
  }
  expect((await page.locator('.result-window').boundingBox())!.width).toBeGreaterThan(300);
});
