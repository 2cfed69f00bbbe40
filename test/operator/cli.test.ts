import { expect, test } from 'vitest';
import { freePort, runCli } from '../support/index.js';
import { NOTE, useHost } from './notes.js';
import { replay } from './replay.js';
import { TOKEN } from './server.js';

const { start } = useHost();
const env = { ADMIN_TOKEN: TOKEN };

test('tune prints the measured and predicted hits, and the change that it advises', async () => {
  const traffic = { lifetimes: [5], skewed: false, keys: 20, readsPerSecond: 10, seconds: 60 };
  const { port, field } = await replay({ ...traffic, untagged: true });
  const { stdout } = await runCli(['tune', '--url', `127.0.0.1:${port}/graphql`], { env });
  const { misses } = await field('Query.for5');
  expect(stdout).toMatch(new RegExp(`Query.for5 │ +5s │ +600 │.*│ +20 │ +${misses.expired} │`));
  // At best, only the first read of each of the 20 keys misses.
  const best = Number(/([\d.]+)% │\n/.exec(stdout)?.[1]);
  expect(best).toBeCloseTo(100 * (1 - 20 / 600), 0);
  expect(stdout).toContain('  + Query.for5 @cacheControl(maxAge: 30)\n  Staleness: A change may');
});

test('purge invalidates, and doubts a tag that nothing uses', async () => {
  const { client, port } = await start();
  await client.data(NOTE);
  await client.data('{ search(text: "sao paulo") }');
  expect(
    await runCli(['purge', 'note:1', 'search:São', 'Paulo', 'nte:1'], {
      env: { ...env, PORT: `${port}` },
    }),
  ).toEqual({
    code: 0,
    stdout: 'Purged note:1.\nPurged search:São Paulo.\n',
    stderr: 'nte:1 matched nothing in use. The nearest that does is note:1.\n',
  });
  expect((await client.request(NOTE)).cache).toBe('MISS');
});

test('a failure names its cause', async () => {
  const [guarded, off] = [await start(), await start({}, {})];
  for (const [origin, message] of [
    [guarded.origin, 'needs a token'],
    [off.origin, 'off unless the server has ADMIN_TOKEN'],
    [`http://127.0.0.1:${await freePort()}`, 'Cannot reach'],
  ] as const) {
    const { code, stderr } = await runCli(['tune', '--url', origin]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(message)]);
  }
});
