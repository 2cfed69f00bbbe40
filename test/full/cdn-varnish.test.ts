import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { NEW_EVENT } from '../app/world.js';
import { apolloClient } from '../cdn/apollo-client.js';
import { get, listen, searchOf, shopDatabase, startShop, stillClock } from '../cdn/shop.js';
import {
  defer,
  eventually,
  freePort,
  freshDatabase,
  launch,
  operation,
  projectRoot,
  runCli,
  startProxy,
  startRedis,
  startReplicas,
  temporaryFolder,
} from '../support/index.js';

const TOKEN = 'purge-token';
const ADMIN_TOKEN = 'an-operator-token';
const ROUNDS = 5;

/** Varnish on the shipped configuration, with only the addresses of its backends changed. */
async function startVarnish(port: number, [one, two = one]: number[], assets = one, token = TOKEN) {
  const folder = temporaryFolder('varnish');
  defer(() => folder.remove());
  cpSync(join(projectRoot, 'deploy/varnish'), folder.path, { recursive: true });
  const file = join(folder.path, 'default.vcl');
  const vcl = readFileSync(file, 'utf8')
    .replace('api:4000', `127.0.0.1:${one}`)
    .replace('api2:4000', `127.0.0.1:${two}`)
    .replace('assets none;', `assets { .host = "127.0.0.1:${assets}"; }`);
  writeFileSync(file, vcl);
  const work = join(folder.path, 'work');
  // With no jail, a Varnish that root starts does not become a user who cannot read the folder.
  const args = ['-j', 'none', '-F', '-f', file, '-a', `127.0.0.1:${port}`, '-n', work];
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
  let replicaOrigin: string;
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

  /** Something that the edge holds, a write to it, and whether the edge shows that write. */
  interface Subject {
    warm(): Promise<unknown>;
    write(): Promise<unknown>;
    isFresh(): Promise<boolean>;
  }

  async function price(write: (id: string) => Promise<unknown>): Promise<Subject> {
    const id = await createEvent();
    return {
      warm: () => warmQuery(operation('Event'), { id }),
      write: () => write(id),
      isFresh: async () =>
        (await anyone.query(operation('Event'), { id })).event.priceCents === 250,
    };
  }

  async function avatar(round: number): Promise<Subject> {
    const query = 'query Avatar($id: ID!) { user(id: $id) { avatarUrl } }';
    const { id, mutate } = await signUp(`pictured${round}`);
    const path = `/avatars/${id}/photo.png`;
    const avatarUrl = `https://media.example${path}`;
    files.set(path, 'old');
    return {
      warm: () => Promise.all([warmQuery(query, { id }), warm(origin + path)]),
      async write() {
        files.set(path, 'new');
        await mutate(operation('UpdateProfile'), { input: { avatarUrl } });
      },
      async isFresh() {
        const [{ user }, image] = await Promise.all([
          anyone.query(query, { id }),
          get(origin + path),
        ]);
        expect(image.headers['cache-control']).toBe('public, no-cache');
        return user.avatarUrl === avatarUrl && image.text === 'new';
      },
    };
  }

  async function post(): Promise<Subject> {
    const query = 'query Post($id: ID!) { post(id: $id) { body } }';
    const { id } = (await ana.mutate(operation('CreatePost'), { input: { body: 'Oi' } }))
      .createPost;
    return {
      warm: () => warmQuery(query, { id }),
      write: () => ana.mutate(operation('DeletePost'), { id }),
      isFresh: async () => (await anyone.query(query, { id })).post === null,
    };
  }

  /** Waits until the writes so far have been purged twice, so that they remove nothing later. */
  async function purgesDone() {
    const [{ now }] = (await db.sql('SELECT extract(epoch FROM now())::text AS now')) as any;
    const behind = `SELECT FROM frescor_cache.followers
      WHERE identity = 'cdn' AND (checkpoint ->> 'at')::numeric <= $1::numeric`;
    await eventually(async () => expect(await db.sql(behind, [now])).toEqual([]), 60_000);
  }

  /** From the write's answer to the sending of the first request that shows it. */
  async function msToLeaveEdge(subject: Subject) {
    await subject.warm();
    await subject.write();
    const writtenAt = Date.now();
    return eventually(async () => {
      const sentAfter = Date.now() - writtenAt;
      expect(await subject.isFresh()).toBe(true);
      return sentAfter;
    });
  }

  beforeAll(async () => {
    const [port, redis] = await Promise.all([freePort(), startRedis()]);
    db = await freshDatabase();
    const replicas = await startReplicas(2, {
      DATABASE_URL: db.url,
      REDIS_URL: redis.url,
      ADMIN_TOKEN,
      CDN: 'varnish',
      CDN_TOKEN: TOKEN,
      VARNISH_URLS: `http://127.0.0.1:${port}`,
      RATE_LIMIT_ENABLED: 'false',
    });
    const assets = await listen(({ url = '', headers }, response) => {
      assetRequests.push(headers);
      if (url.includes('private')) response.setHeader('cache-control', 'private');
      response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
    });
    replicaOrigin = replicas[0]!.origin;
    const ports = replicas.map((replica) => replica.port);
    origin = await startVarnish(port, ports, assets.port);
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

  describe('leaves the edge within a second', () => {
    const kinds = {
      'a price, by mutation': () =>
        price((id) => ana.mutate(operation('UpdateEvent'), { id, input: { priceCents: 250 } })),
      'a price, by SQL': () =>
        price((id) => db.sql('UPDATE events SET price_cents = 250 WHERE id = $1', [id])),
      "an avatar's URL and image": avatar,
      'a deleted post': post,
    };
    const subjects = new Map<string, Subject[]>();

    beforeAll(async () => {
      for (const [kind, create] of Object.entries(kinds)) {
        subjects.set(
          kind,
          await Promise.all(Array.from({ length: ROUNDS }, (_, round) => create(round))),
        );
      }
      await purgesDone();
    });

    // The median, since a busy machine can hold up any one round.
    test.for(Object.keys(kinds))('%s', async (kind, { annotate }) => {
      const times = [];
      for (const subject of subjects.get(kind)!) times.push(await msToLeaveEdge(subject));
      times.sort((a, b) => a - b);
      await annotate(`${times.join(', ')} ms`);
      expect(times[Math.floor(ROUNDS / 2)]).toBeLessThan(1000);
    });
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

  test('a purge needs the token, and finds an id in any case', async () => {
    const url = `${origin}/avatars/Abc/a.png`;
    files.set('/avatars/Abc/a.png', 'image');
    await warm(url);
    const purge = (headers: object) =>
      fetch(origin, { method: 'PURGE', headers: { 'xkey-purge': '/avatars/abc/', ...headers } });
    expect((await purge({})).status).toBe(403);
    expect((await purge({ authorization: 'Bearer wrong' })).status).toBe(403);
    expect(await edgeOf(url)).toBe('HIT');
    expect((await purge({ authorization: `Bearer ${TOKEN}` })).status).toBe(200);
    expect(await edgeOf(url)).toBe('MISS');
  });

  test('`frescor purge cdn:all` clears answers and profile images', async () => {
    files.set('/avatars/0/a.png', 'image');
    const urls = [
      `${origin}/graphql${searchOf(`{ user(id: "${ana.id}") { handle } }`)}`,
      `${origin}/avatars/0/a.png`,
    ];
    await Promise.all(urls.map(warm));
    expect(
      (await runCli(['purge', 'cdn:all', '--url', replicaOrigin], { env: { ADMIN_TOKEN } })).code,
    ).toBe(0);
    // Well before the answer would expire by itself.
    for (const url of urls) await eventually(async () => expect(await edgeOf(url)).toBe('MISS'));
  });
});

describe('races and faults behind Varnish', () => {
  async function startShopBehindVarnish(
    outer = (handler: RequestListener) => handler,
    options = {},
  ) {
    const [db, port] = await Promise.all([shopDatabase(), freePort()]);
    const purges = await startProxy(`http://127.0.0.1:${port}`);
    const cdn = { provider: 'varnish', urls: [`http://127.0.0.1:${purges.port}`], token: TOKEN };
    const shop = await startShop(db, { cdn, ...options }, (handler) => {
      const graphql = outer(handler);
      return (request, response) =>
        request.url === '/healthz' ? response.end() : graphql(request, response);
    });
    const origin = await startVarnish(port, [shop.port]);
    return { db, purges, cdn, shop, url: `${origin}/graphql` };
  }
  const priceAt = async (url: string) => JSON.parse((await get(url)).text).data.price;

  test('200 concurrent misses reach the origin once', async () => {
    let reached = 0;
    let gate: Promise<unknown> = Promise.resolve();
    const { url } = await startShopBehindVarnish(
      (handler) => (request, response) => {
        reached++;
        const pass = () => handler(request, response);
        void gate.then(pass, pass);
      },
      { clock: stillClock().clock },
    );
    const client = apolloClient(url);
    const query = 'query Price($id: ID!) { price(id: $id) }';
    await client.query(query, { id: 1 });
    reached = 0;
    // The origin answers nobody until all 200 are on the wire.
    let sent = 0;
    const count = ({ request }: any) => void (sent += Number(url.startsWith(request.origin)));
    subscribe('undici:client:sendHeaders', count);
    defer(() => unsubscribe('undici:client:sendHeaders', count));
    gate = eventually(() => expect(sent).toBe(200), 45_000);
    const asked = Array.from({ length: 200 }, () => client.query(query, { id: 2 }));
    const [answers] = await Promise.all([Promise.all(asked), gate]);
    expect(answers).toEqual(Array.from({ length: 200 }, () => ({ price: 100 })));
    expect(reached).toBe(1);
  });

  test('the longest header of keys, and a folded one, are kept and purged', async () => {
    const { shop, url } = await startShopBehindVarnish();
    const query = 'query ($tags: [String!]!) { tagged(tags: $tags) }';
    const tags = (family: string, length: number) =>
      Array.from({ length }, (_, index) => `${family}:${index}`);
    for (const [family, count, longerThan] of [
      ['a', 169, 2540],
      ['b', 600, 0],
    ] as const) {
      const search = searchOf(query, { tags: tags(family, count) });
      await warm(url + search);
      expect((await get(shop.url + search)).headers.xkey!.length).toBeGreaterThan(longerThan);
      await shop.cache.invalidate([`${family}:100`]);
      await eventually(async () => expect(await edgeOf(url + search)).toBe('MISS'));
    }
  });

  test('a purge missed while Varnish was unreachable arrives later, from another replica', async () => {
    const { db, purges, cdn, shop, url } = await startShopBehindVarnish();
    const price = url + searchOf('{ price(id: 1) }');
    await warm(price);
    purges.refuse();
    await db.sql('UPDATE products SET price = 5 WHERE id = 1');
    await eventually(() => expect(shop.cache.caching.purgers[0]!.failures).toBeGreaterThan(1));
    expect(await priceAt(price)).toBe(100);

    await shop.cache.caching.stop();
    await startShop(db, { cdn });
    purges.restore();
    await eventually(async () => expect(await priceAt(price)).toBe(5));
  });

  test('a response that reaches Varnish after its purge is removed by the repeat', async () => {
    let held: (() => void) | undefined;
    const { clock, advance } = stillClock();
    const { db, shop, url } = await startShopBehindVarnish(
      (handler) => (request, response) => {
        if (request.url!.includes('late') && !held) {
          const end = response.end.bind(response) as any;
          response.end = ((...args: unknown[]) => (held = () => end(...args))) as any;
        }
        handler(request, response);
      },
      { clock },
    );
    const witness = url + searchOf('{ price(id: 1) }');
    const late = url + searchOf('query late { price(id: 1) }');
    await warm(witness);
    const inFlight = priceAt(late);
    await eventually(() => expect(held).toBeDefined());
    await db.sql('UPDATE products SET price = 5 WHERE id = 1');
    await shop.cache.caching.purgers[0]!.step();
    advance(1000);
    await eventually(async () => expect(await priceAt(witness)).toBe(5));
    held!();
    expect([await inFlight, await priceAt(late)]).toEqual([100, 100]);
    advance(5000);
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
    await shop.cache.invalidate(['cdn:all']);
    await eventually(async () => expect((await get(brief)).status).toBe(503));
  });

  test('a Varnish with no token refuses every purge', async () => {
    const { port } = await listen((_, response) => response.end());
    const origin = await startVarnish(await freePort(), [port], port, '');
    const headers = { authorization: 'Bearer ', 'xkey-purge': 'key' };
    expect((await fetch(origin, { method: 'PURGE', headers })).status).toBe(403);
  });
});
