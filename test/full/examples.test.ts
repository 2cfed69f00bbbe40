import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createClient,
  defer,
  eventually,
  freePort,
  freshDatabase,
  launch,
  projectRoot,
  runCli,
  startRedis,
} from '../support/index.js';

async function startExample(file: string, settings: Record<string, string>, ready: string) {
  const args = ['--import=tsx', join('examples', file)];
  const child = launch(process.execPath, args, { cwd: projectRoot, env: settings });
  defer(() => child.kill());
  await child.until(() => child.logs().includes(ready));
  return child;
}

test('the minimal example caches a table, and follows a change to it', async () => {
  const database = await freshDatabase();
  const PORT = String(await freePort());
  await startExample('minimal.ts', { DATABASE_URL: database.url, PORT }, 'Serving');
  const read = () => createClient(`http://127.0.0.1:${PORT}`).request('{ book(id: 1) { title } }');
  expect((await read()).cache).toBe('MISS');
  expect(await read()).toMatchObject({ cache: 'HIT', data: { book: { title: 'A demo book' } } });
  await database.sql(`UPDATE books SET title = 'Renamed'`);
  await eventually(async () => expect((await read()).data.book.title).toBe('Renamed'));
});

test('the bus consumer invalidates the shop, past a bad message and a crashed consumer', async () => {
  const [database, redis] = await Promise.all([freshDatabase(), startRedis()]);
  const env = { DATABASE_URL: database.url, REDIS_URL: redis.url, PORT: String(await freePort()) };
  await startExample('shop/main.ts', env, 'Serving');
  const shop = createClient(`http://127.0.0.1:${env.PORT}/north/graphql`);
  const rates = () =>
    shop.data('{ EUR: exchangeRate(currency: "EUR") GBP: exchangeRate(currency: "GBP") }');
  const publish = (event: string) => redis.command('XADD', 'shop-events', '*', 'event', event);
  await rates();
  await database.sql('UPDATE exchange_rates SET rate = 2');

  await publish('{"type":"rate.changed","subject":"EUR"}');
  await redis.command('XGROUP', 'CREATE', 'shop-events', 'cache', '0');
  await redis.command('XREADGROUP', 'GROUP', 'cache', 'crashed', 'STREAMS', 'shop-events', '>');
  const consumer = await startExample('bus-consumer.ts', env, 'Consuming');
  await eventually(async () => expect(await rates()).toEqual({ EUR: '2', GBP: '0.79' }));

  await publish('not JSON');
  await publish('{"type":"rate.changed","subject":"GBP"}');
  await eventually(async () => expect(await rates()).toEqual({ EUR: '2', GBP: '2' }));
  await eventually(() => expect(consumer.logs()).toContain('not JSON'));
});

test('explain, tune, the metrics and the live page work on the shop', async () => {
  const [database, redis] = await Promise.all([freshDatabase(), startRedis()]);
  const ADMIN_TOKEN = 'a-token-for-this-test';
  const PORT = String(await freePort());
  const env = { DATABASE_URL: database.url, REDIS_URL: redis.url, PORT, ADMIN_TOKEN };
  const explained = runCli(['explain', '--module', 'examples/shop/explained.ts', '--check'], {
    cwd: projectRoot,
    nodeArgs: ['--import=tsx'],
  });
  await startExample('shop/main.ts', env, 'Serving');
  const origin = `http://127.0.0.1:${PORT}`;
  const shop = createClient(`${origin}/north/graphql`);
  for (let turn = 0; turn < 4; turn++) await shop.data('{ product(id: 1) { name } }');

  expect((await fetch(`${origin}/metrics`)).status).toBe(401);
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  expect(await (await fetch(`${origin}/metrics`, { headers })).text()).toContain('Query.product');
  expect(await (await fetch(`${origin}/cache`)).text()).toContain('<script');
  const tuned = await runCli(['tune', '--json', '--url', origin], { env: { ADMIN_TOKEN } });
  expect(JSON.parse(tuned.stdout).fields).toMatchObject([
    { coordinate: 'Query.product', reads: 4, hitRatio: 0.75 },
  ]);
  expect(await explained).toMatchObject({ code: 0, stderr: '' });
});
