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
  run,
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

test('importing the library loads neither the demo, Prisma, PGlite nor pg', async () => {
  const hooks = `import { writeSync } from 'node:fs';
    export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context));`;
  const script = `import { createRequire, register } from 'node:module';
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)});
    (await import('frescor')).createCache();
    console.log(Object.keys(createRequire(process.cwd() + '/').cache).join('\\n'));`;
  const output = await run(process.execPath, ['--input-type=module', '-e', script], {
    cwd: projectRoot,
  });
  expect(output).toContain('dist/cache/engine.js');
  expect(output).toContain('node_modules/graphql/index.js');
  expect(output).not.toMatch(
    /dist\/(app|cli)\/|prisma|pglite|node_modules\/(pg|express|fastify)\//,
  );
});
