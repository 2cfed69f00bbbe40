import { cpSync, chmodSync, readFileSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { NEW_EVENT } from '../app/world.js';
import { apolloClient } from '../edge/apollo-client.js';
import { get, listen, searchOf, shopDatabase, startShop } from '../edge/shop.js';
import {
  defer,
  eventually,
  freePort,
  freshDatabase,
  launch,
  operation,
  projectRoot,
  startProxy,
  startRedis,
  startReplicas,
  temporaryFolder,
} from '../support/index.js';

const TOKEN = 'purge-token';
const EDGE_LIMIT_MS = 1000;

/** Varnish on the shipped configuration, with only the addresses of its backends changed. */
async function startVarnish(port: number, [one, two = one]: number[], assets = one, token = TOKEN) {
  const folder = temporaryFolder('varnish');
  defer(() => folder.remove());
  // Started as root, Varnish compiles as another user.
  chmodSync(folder.path, 0o755);
  cpSync(join(projectRoot, 'deploy/varnish'), folder.path, { recursive: true });
  const file = join(folder.path, 'default.vcl');
  const vcl = readFileSync(file, 'utf8')
    .replace('api:4000', `127.0.0.1:${one}`)
    .replace('api2:4000', `127.0.0.1:${two}`)
    .replace('assets none;', `assets { .host = "127.0.0.1:${assets}"; }`);
  writeFileSync(file, vcl);
  const args = ['-F', '-f', file, '-a', `127.0.0.1:${port}`, '-n', join(folder.path, 'work')];
  const child = launch('varnishd', [...args, '-T', 'none', '-s', 'malloc,32m'], {
    env: { PATH: `${process.env.PATH}:/usr/sbin`, CDN_TOKEN: token },
    killSignal: 'SIGTERM',
  });
  defer(() => child.kill());
  const origin = `http://127.0.0.1:${port}`;
  await child.until(async () => (await get(`${origin}/healthz`)).status !== 503);
  return origin;
}

const edgeOf = async (url: string) => (await get(url)).headers['x-edge-cache'];

/** Asks until the edge has the answer. The repeat of an earlier purge may remove it once more. */
const warm = (url: string) => eventually(async () => expect(await edgeOf(url)).toBe('HIT'));

describe('Frescor behind Varnish, with Apollo Client', () => {
  type Client = ReturnType<typeof apolloClient>;
  let origin: string;
  let purges: Awaited<ReturnType<typeof startProxy>>;
  let db: Awaited<ReturnType<typeof freshDatabase>>;
  let anyone: Client;
  let ana: Awaited<ReturnType<typeof signUp>>;
  let bia: typeof ana;
  const files = new Map<string, string>();
  const assetRequests: object[] = [];

  async function signUp(handle: string) {
    const input = { handle, password: 'a long password', displayName: handle };
    const { token, user } = (await anyone.mutate(operation('SignUp'), { input })).signUp;
    return { id: user.id, handle, ...apolloClient(`${origin}/graphql`, token) };
  }

  const createEvent = async () =>
    (await ana.mutate(operation('CreateEvent'), { input: NEW_EVENT })).createEvent.id;

  const warmQuery = (query: string, variables: object) =>
    eventually(async () => {
      await anyone.query(query, variables);
      expect(anyone.lastHeader('x-edge-cache')).toBe('HIT');
    });

  /** `isFresh` must hold for the first request that is sent a second after the write. */
  async function expectLeavesEdge(isFresh: () => Promise<boolean>) {
    const writtenAt = Date.now();
    await eventually(async () => {
      const sentAfter = Date.now() - writtenAt;
      const fresh = await isFresh();
      if (!fresh) expect.soft(sentAfter).toBeLessThan(EDGE_LIMIT_MS);
      expect(fresh).toBe(true);
    });
  }

  beforeAll(async () => {
    const [port, redis] = await Promise.all([freePort(), startRedis()]);
    db = await freshDatabase();
    purges = await startProxy(`http://127.0.0.1:${port}`);
    const replicas = await startReplicas(2, {
      DATABASE_URL: db.url,
      REDIS_URL: redis.url,
      CDN: 'varnish',
      CDN_TOKEN: TOKEN,
      VARNISH_URLS: `http://127.0.0.1:${purges.port}`,
    });
    const assets = await listen(({ url = '', headers }, response) => {
      assetRequests.push(headers);
      if (url.includes('private')) response.setHeader('cache-control', 'private');
      response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
    });
    origin = await startVarnish(
      port,
      replicas.map((replica) => replica.port),
      assets.port,
    );
    anyone = apolloClient(`${origin}/graphql`);
    [ana, bia] = [await signUp('ana'), await signUp('bia')];
  });

  test('a repeated public query is an edge hit, signed in or not, and shows no tags', async () => {
    const id = await createEvent();
    await warmQuery(operation('Event'), { id });
    await eventually(async () => {
      expect((await bia.query(operation('Event'), { id })).event.id).toBe(id);
      expect(bia.lastHeader('x-edge-cache')).toBe('HIT');
    });
    const { method, url, headers } = bia.exchanges.at(-1)!;
    expect([method, url.includes('query=')]).toEqual(['GET', false]);
    expect([headers.get('cache-control'), headers.get('xkey')]).toEqual(['public, no-cache', null]);
    expect((await get(url, { 'if-none-match': headers.get('etag')! })).status).toBe(304);
  });

  test('a changed price leaves the edge within a second, by mutation or by SQL', async () => {
    const id = await createEvent();
    const costs = (cents: number) => async () =>
      (await anyone.query(operation('Event'), { id })).event.priceCents === cents;
    await warmQuery(operation('Event'), { id });
    await ana.mutate(operation('UpdateEvent'), { id, input: { priceCents: 250 } });
    await expectLeavesEdge(costs(250));
    await warmQuery(operation('Event'), { id });
    await db.sql('UPDATE events SET price_cents = 300 WHERE id = $1', [id]);
    await expectLeavesEdge(costs(300));
  });

  test('a changed avatar leaves the edge within a second: its URL and its image', async () => {
    const query = 'query Avatar($id: ID!) { user(id: $id) { avatarUrl } }';
    const path = `/avatars/${ana.id}/photo.png`;
    files.set(path, 'old');
    await Promise.all([warmQuery(query, { id: ana.id }), warm(origin + path)]);
    files.set(path, 'new');
    const avatarUrl = `https://media.example${path}`;
    await ana.mutate(operation('UpdateProfile'), { input: { avatarUrl } });
    await expectLeavesEdge(
      async () =>
        (await anyone.query(query, { id: ana.id })).user.avatarUrl === avatarUrl &&
        (await get(origin + path)).text === 'new',
    );
    expect((await get(origin + path)).headers['cache-control']).toBe('public, no-cache');
  });

  test('a deleted post leaves the edge within a second', async () => {
    const query = 'query Post($id: ID!) { post(id: $id) { body } }';
    const { id } = (await ana.mutate(operation('CreatePost'), { input: { body: 'Oi' } }))
      .createPost;
    await warmQuery(query, { id });
    await ana.mutate(operation('DeletePost'), { id });
    await expectLeavesEdge(async () => (await anyone.query(query, { id })).post === null);
  });

  test("no caller receives another's data, in turn or at once", async () => {
    const query = 'query Mixed($id: ID!) { user(id: $id) { handle } me { handle } }';
    const callers = [ana, bia, { ...anyone, handle: undefined }];
    const expectOwn = async (caller: (typeof callers)[number]) => {
      expect((await caller.query(query, { id: ana.id })).me?.handle).toBe(caller.handle);
      expect(caller.lastHeader('x-edge-cache')).toBe('MISS');
    };
    await Promise.all(Array.from({ length: 60 }, (_, index) => expectOwn(callers[index % 3]!)));
    for (const caller of [...callers, ...callers.toReversed()]) await expectOwn(caller);
  });

  test('thumbnails, videos and hashed bundles are immutable, and fetched with no credentials', async () => {
    const paths = [
      '/thumbnails/1.jpg',
      '/videos/1.mp4',
      '/assets/app.0a1b2c3d.js',
      '/assets/app-0a1b2c3d4e.css',
    ];
    for (const path of paths) {
      files.set(path, '0123456789');
      await get(origin + path, { authorization: 'Bearer secret', cookie: 'secret=1' });
      expect((await get(origin + path)).headers).toMatchObject({
        'x-edge-cache': 'HIT',
        'cache-control': 'public, max-age=31536000, immutable',
      });
    }
    expect(JSON.stringify(assetRequests)).not.toContain('secret');
    const part = await get(`${origin}/videos/1.mp4`, { range: 'bytes=2-4' });
    expect([part.status, part.text]).toEqual([206, '234']);
  });

  test('unhashed bundles, missing files and private ones are not kept', async () => {
    files.set('/assets/app.js', 'code').set('/videos/private.mp4', 'film');
    for (const path of ['/assets/app.js', '/videos/missing.mp4', '/videos/private.mp4']) {
      await get(origin + path);
      const { headers } = await get(origin + path);
      expect(headers['x-edge-cache']).toBe('MISS');
      expect(headers['cache-control'] ?? '').not.toContain('immutable');
    }
  });

  test('a purge needs the token', async () => {
    const url = `${origin}/avatars/1/a.png`;
    files.set('/avatars/1/a.png', 'image');
    await warm(url);
    const purge = (headers: object) =>
      fetch(origin, { method: 'PURGE', headers: { 'xkey-purge': '/avatars/1/', ...headers } });
    expect((await purge({})).status).toBe(403);
    expect((await purge({ authorization: 'Bearer wrong' })).status).toBe(403);
    expect(await edgeOf(url)).toBe('HIT');
    expect((await purge({ authorization: `Bearer ${TOKEN}` })).status).toBe(200);
    expect(await edgeOf(url)).toBe('MISS');
  });
});

describe('races and faults behind Varnish', () => {
  async function startShopBehindVarnish(outer = (handler: RequestListener) => handler) {
    const [db, port] = await Promise.all([shopDatabase(), freePort()]);
    const purges = await startProxy(`http://127.0.0.1:${port}`);
    const cdn = { provider: 'varnish', urls: [`http://127.0.0.1:${purges.port}`], token: TOKEN };
    const shop = await startShop(db, { cdn }, (handler) => {
      const graphql = outer(handler);
      return (request, response) =>
        request.url === '/healthz' ? response.end() : graphql(request, response);
    });
    const url = `${await startVarnish(port, [shop.port])}/graphql`;
    return { db, purges, cdn, shop, url };
  }
  const priceAt = async (url: string) => JSON.parse((await get(url)).text).data.price;

  test('200 concurrent misses reach the origin once', async () => {
    let reached = 0;
    const { shop, url } = await startShopBehindVarnish((handler) => (request, response) => {
      reached++;
      handler(request, response);
    });
    const client = apolloClient(url);
    const query = 'query Price($id: ID!) { price(id: $id) }';
    await client.query(query, { id: 1 });
    reached = 0;
    // The one fetch is kept open for a while, so that the others arrive as misses.
    shop.hooks.afterSelect = () => new Promise((resolve) => setTimeout(resolve, 300));
    const answers = await Promise.all(
      Array.from({ length: 200 }, () => client.query(query, { id: 2 })),
    );
    expect(answers).toEqual(Array.from({ length: 200 }, () => ({ price: 100 })));
    expect(reached).toBe(1);
  });

  test('a purge missed while Varnish was unreachable arrives later, from another replica', async () => {
    const { db, purges, cdn, shop, url } = await startShopBehindVarnish();
    const price = url + searchOf('{ price(id: 1) }');
    await warm(price);
    purges.refuse();
    await db.sql('UPDATE products SET price = 5 WHERE id = 1');
    await eventually(() => expect(shop.cache.edge.purgers[0]!.failures).toBeGreaterThan(1));
    expect(await priceAt(price)).toBe(100);

    await shop.cache.edge.stop();
    await startShop(db, { cdn });
    purges.restore();
    await eventually(async () => expect(await priceAt(price)).toBe(5));
  });

  test('a response that reaches Varnish after its purge is removed by the repeat', async () => {
    let held: (() => void) | undefined;
    const { db, url } = await startShopBehindVarnish((handler) => (request, response) => {
      if (request.url!.includes('late') && !held) {
        const end = response.end.bind(response) as any;
        response.end = ((...args: unknown[]) => (held = () => end(...args))) as any;
      }
      handler(request, response);
    });
    const witness = url + searchOf('{ price(id: 1) }');
    const late = url + searchOf('query late { price(id: 1) }');
    await warm(witness);
    const inFlight = priceAt(late);
    await eventually(() => expect(held).toBeDefined());
    await db.sql('UPDATE products SET price = 5 WHERE id = 1');
    await eventually(async () => expect(await priceAt(witness)).toBe(5));
    held!();
    expect([await inFlight, await priceAt(late)]).toEqual([100, 100]);
    await eventually(async () => expect(await priceAt(late)).toBe(5));
  });

  test('stale-if-error serves only while the origin is down, and never what was purged', async () => {
    const { db, shop, url } = await startShopBehindVarnish();
    const brief = url + searchOf('{ brief }');
    const price = url + searchOf('{ price(id: 1) }');
    const ages: number[] = [];
    await warm(brief);
    await eventually(async () => {
      const { headers } = await get(brief);
      ages.push(Number(headers.age));
      expect(headers['x-edge-cache']).toBe('MISS');
    });
    expect(Math.max(...ages)).toBeLessThanOrEqual(2);

    await Promise.all([warm(price), warm(brief)]);
    shop.close();
    await db.sql('UPDATE products SET price = 5 WHERE id = 1');
    await eventually(async () => {
      const { status, headers } = await get(brief);
      expect([status, Number(headers.age) > 2]).toEqual([200, true]);
    });
    await eventually(async () => expect((await get(price)).status).toBe(503));
  });

  test('a Varnish with no token refuses every purge', async () => {
    const { port } = await listen((_, response) => response.end());
    const origin = await startVarnish(await freePort(), [port], port, '');
    const headers = { authorization: 'Bearer ', 'xkey-purge': 'key' };
    expect((await fetch(origin, { method: 'PURGE', headers })).status).toBe(403);
  });
});
