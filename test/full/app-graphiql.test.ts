import { chromium } from 'playwright-core';
import { expect, test } from 'vitest';
import which from 'which';
import { defer, eventually, startReplica } from '../support/index.js';

test("the demo's GraphiQL runs its examples, and loads nothing from elsewhere", async () => {
  const demo = await startReplica({});
  const browser = await chromium.launch({ executablePath: await which('chromium') });
  defer(() => browser.close());
  const page = await browser.newPage();
  const origins = new Set<string>();
  page.on('request', (request) => origins.add(new URL(request.url()).origin));
  const expectResult = (text: string) =>
    eventually(async () =>
      expect(await page.locator('.result-window').innerText()).toContain(text),
    );

  await page.goto(demo.url);
  const run = page.locator('.graphiql-execute-button');
  await page.locator('.graphiql-query-editor').getByText('Upcoming').waitFor();
  await run.click();
  await expectResult('totalCount');

  await page.getByRole('tab').nth(1).click();
  // The button opens a menu only once GraphiQL has parsed the tab, which it puts off for 100 ms.
  const chooseOperation = run.and(page.locator('[aria-haspopup=menu]'));
  for (const [operation, text] of [
    ['SignIn', '"token"'],
    ['Feed', 'FOLLOWING'],
  ] as const) {
    await chooseOperation.click();
    await page.getByRole('menuitem', { name: operation }).click();
    await expectResult(text);
  }
  expect([...origins]).toEqual([demo.origin]);
});
