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
  await run.click();
  await expectResult('totalCount');

  await page.getByRole('tab').nth(1).click();
  for (const [operation, text] of [
    ['SignIn', '"token"'],
    ['Feed', 'FOLLOWING'],
  ] as const) {
    await run.click();
    await page.getByRole('menuitem', { name: operation }).click();
    await expectResult(text);
  }
  expect([...origins]).toEqual([demo.origin]);
});
