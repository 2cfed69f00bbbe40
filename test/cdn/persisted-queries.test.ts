import { beforeAll, expect, test, vi } from 'vitest';
import { type Database, eventually, startRedis } from '../support/index.js';
import { apolloClient, sha256 } from './apollo-client.js';
import { get, shopDatabase, startShop } from './shop.js';

const PRICE = 'query Price($id: ID!) { price(id: $id) }';

let db: Database;
beforeAll(async () => {
  db = await shopDatabase();
});

const methodsOf = ({ exchanges }: ReturnType<typeof apolloClient>) =>
  exchanges.splice(0).map(({ method }) => method);

function askByHash(url: string, persistedQuery: object, query?: string) {
  const extensions = JSON.stringify({ persistedQuery });
  return get(`${url}?${new URLSearchParams({ extensions, ...(query && { query }) })}`);
}

test('replicas share a registered query, and outlive Redis with it', async () => {
  const redis = await startRedis();
  const [a, b, c] = await Promise.all([1, 2, 3].map(() => startShop(db, { redis: redis.url })));
  const [onA, onB, onC] = [apolloClient(a!.url), apolloClient(b!.url), apolloClient(c!.url)];
  const expectAsks = async (client: typeof onA, id: number, methods: string[]) => {
    expect(await client.query(PRICE, { id })).toEqual({ price: 100 });
    expect(methodsOf(client)).toEqual(methods);
  };
  await eventually(() =>
    expect([a, b].map((one) => one!.cache.status().redis)).toEqual(['trusted', 'trusted']),
  );

  await expectAsks(onA, 1, ['GET', 'POST']);
  await eventually(async () => expect(await redis.command('KEYS', '*apq*')).toHaveLength(1));
  await expectAsks(onB, 1, ['GET']);

  await redis.kill();
  await expectAsks(onA, 2, ['GET']);
  await expectAsks(onB, 3, ['GET']);
  await expectAsks(onC, 4, ['GET', 'POST']);
  await expectAsks(onC, 5, ['GET']);
});

test('a known hash is run without Apollo', async () => {
  const shop = await startShop(db);
  const client = apolloClient(shop.url);
  for (const id of [1, 2]) await client.query(PRICE, { id });
  const asked = vi.spyOn(shop.apollo, 'executeHTTPGraphQLRequest');
  expect(await client.query(PRICE, { id: 3 })).toEqual({ price: 100 });
  expect(asked).not.toHaveBeenCalled();
});

test('an unknown hash is never cached, and a wrong hash or version is refused', async () => {
  const shop = await startShop(db);
  const query = '{ ranking }';
  const hashed = { version: 1, sha256Hash: sha256(query) };
  const unknown = await askByHash(shop.url, hashed);
  expect(unknown.text).toContain('PERSISTED_QUERY_NOT_FOUND');
  expect(unknown.headers['cache-control']).toBe('private, no-store');

  await askByHash(shop.url, hashed, query);
  expect((await askByHash(shop.url, hashed)).text).toContain('"ranking":1');
  await shop.ask('{ brief }');
  expect((await askByHash(shop.url, hashed, '{ brief }')).status).toBe(400);
  expect((await askByHash(shop.url, { ...hashed, version: 2 })).status).toBe(400);
});

test('a persisted mutation does not run over GET', async () => {
  const shop = await startShop(db);
  const client = apolloClient(shop.url);
  await client.mutate('mutation { touch }');
  await shop.ask('{ ranking }');
  const sha256Hash = sha256('mutation {\n  touch\n}');
  expect((await askByHash(shop.url, { version: 1, sha256Hash })).status).toBe(405);
});

test('a text in Redis that does not match its hash is ignored', async () => {
  const redis = await startRedis();
  const shop = await startShop(db, { redis: redis.url });
  const hashed = { version: 1, sha256Hash: sha256('{ ranking }') };
  const store = (text: string) =>
    redis.command('SET', `${shop.cache.engine.namespace}:apq:${hashed.sha256Hash}`, text);
  await eventually(() => expect(shop.cache.status().redis).toBe('trusted'));
  await store('{ brief }');
  expect((await askByHash(shop.url, hashed)).text).toContain('PERSISTED_QUERY_NOT_FOUND');
  await store('{ ranking }');
  expect((await askByHash(shop.url, hashed)).text).toContain('"ranking":1');
});
