import type { RequestListener } from 'node:http';
import { HeaderMap } from '@apollo/server';
import cors from 'cors';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { Keys } from '../../src/cdn/keys.js';
import { PROVIDERS } from '../../src/cdn/providers.js';
import { createClient, type Database, eventually } from '../support/index.js';
import { get, searchOf, shopDatabase, startShop, stillClock } from './shop.js';
import { startCloudflare, startFastly } from './stand-ins.js';

const PRICE = '{ price(id: 1) }';
const REVALIDATE = 'public, no-cache, s-maxage=0';
const PRIVATE = 'private, no-cache';
// Fastly keeps whatever does not say `private`.
const NEVER = 'private, no-store';
// After `private`, Fastly would pass the URL through for minutes.
const NOT_NOW = 'no-store, max-age=0';
const BY_CALLER = 'Accept, Authorization, Cookie';

let db: Database;
let fastly: Awaited<ReturnType<typeof startFastly>>;
beforeAll(async () => {
  [db, fastly] = await Promise.all([shopDatabase(), startFastly()]);
});

async function shopBehind(cdn: object | undefined, options = {}, outer?: any) {
  const { clock, advance } = stillClock();
  return { ...(await startShop(db, { cdn, clock, ...options }, outer)), advance };
}

const withCors = (handler: RequestListener): RequestListener => {
  const addHeaders = cors({ origin: ['https://a.example', 'https://b.example'] });
  return (request, response) => addHeaders(request, response, () => handler(request, response));
};

describe('with no CDN', () => {
  test('a shared cache may keep only what is declared stale, for the time that remains', async () => {
    const shop = await shopBehind(undefined);
    const windows = 'stale-while-revalidate=20, stale-if-error=90';
    expect((await shop.ask('{ ranking }')).headers).toMatchObject({
      'cache-control': `public, max-age=0, s-maxage=60, ${windows}`,
      vary: BY_CALLER,
    });
    for (const [ms, left] of [
      [0, 60],
      [1, 59],
      [999, 59],
      [9500, 49],
    ] as const) {
      shop.advance(ms);
      expect((await shop.ask('{ ranking }')).headers).toMatchObject({
        'x-cache': 'HIT',
        'cache-control': `public, max-age=0, s-maxage=${left}, ${windows}`,
      });
    }
    for (const query of [PRICE, PRICE, '{ ranking price(id: 1) }']) {
      expect((await shop.ask(query)).headers['cache-control']).toBe(REVALIDATE);
    }
  });

  test('a matching ETag gets 304, on any replica, until the answer changes', async () => {
    const [a, b] = [await shopBehind(undefined), await shopBehind(undefined)];
    const query = '{ price(id: 2) }';
    const etag = (await a.ask(query)).headers.etag!;
    for (const held of [etag, `W/${etag}`, `"other", ${etag}`]) {
      const { status, text, headers } = await b.ask(query, { 'if-none-match': held });
      expect([status, text]).toEqual([304, '']);
      expect(headers).toMatchObject({ etag, 'cache-control': REVALIDATE, vary: BY_CALLER });
    }
    await db.sql('UPDATE products SET price = 7 WHERE id = 2');
    await eventually(async () =>
      expect(await b.ask(query, { 'if-none-match': etag })).toMatchObject({
        status: 200,
        text: '{"data":{"price":7}}\n',
      }),
    );
  });
});

describe('behind a CDN that purges by tag', () => {
  test('a tagged answer is kept, and its stale windows are hidden from browsers', async () => {
    const shop = await shopBehind(fastly.options);
    for (const outcome of ['MISS', 'HIT']) {
      const { headers } = await shop.ask(PRICE);
      expect(headers).toMatchObject({
        'x-cache': outcome,
        'cache-control': 'public, max-age=0, s-maxage=600',
        'surrogate-control': 'max-age=600, stale-while-revalidate=30, stale-if-error=300',
      });
      expect(headers['surrogate-key']).toMatch(/^cdn\.\w{12} product\.\w{12} table\.\w{12}$/);
    }
  });

  test("a 304 in an answer's last second does not renew the CDN's old lifetime", async () => {
    const shop = await shopBehind(fastly.options);
    const etag = (await shop.ask('{ brief }')).headers.etag!;
    shop.advance(1500);
    expect(await shop.ask('{ brief }', { 'if-none-match': etag })).toMatchObject({
      status: 304,
      headers: { 'cache-control': REVALIDATE, 'surrogate-control': 'max-age=0' },
    });
  });

  test('Cloudflare gets the same under its own names', async () => {
    const shop = await shopBehind((await startCloudflare()).options);
    const { headers } = await shop.ask(PRICE);
    expect(headers['cache-tag']).toMatch(/^cdn\.\w{12},product\.\w{12},table\.\w{12}$/);
    expect(headers['cloudflare-cdn-cache-control']).toContain('stale-if-error=300');
  });

  test('private answers, errors, uncached fields and POSTs are not shared and carry no tags', async () => {
    const shop = await shopBehind(fastly.options);
    const expectUnshared = (headers: object, cacheControl: string) => {
      expect(headers).toMatchObject({ 'cache-control': cacheControl });
      expect(Object.keys(headers).join()).not.toContain('surrogate');
    };
    const client = createClient(shop.url);
    for (let round = 0; round < 2; round++) {
      for (const caller of [{ authorization: 'ana' }, undefined]) {
        expectUnshared((await shop.ask('{ me price(id: 1) }', caller)).headers, PRIVATE);
      }
      for (const query of [
        '{ broken me }',
        '{ unhinted me }',
        '{ unhinted price(id: 1) }',
        '{ nope }',
      ]) {
        expectUnshared((await shop.ask(query)).headers, NEVER);
      }
      for (const query of [PRICE, 'mutation { touch }']) {
        const { headers } = await client.request(query);
        expectUnshared(Object.fromEntries(headers), NEVER);
        expect(headers.has('etag')).toBe(false);
      }
    }
  });

  test('a passing failure of a public query is not kept, and not remembered as private', async () => {
    const shop = await shopBehind(fastly.options, {}, withCors);
    const persistedQuery = { version: 1, sha256Hash: '0'.repeat(64) };
    const unknown = `?${new URLSearchParams({ extensions: JSON.stringify({ persistedQuery }) })}`;
    for (let round = 0; round < 4; round++) {
      for (const search of [searchOf('{ broken price(id: 1) }'), unknown]) {
        const { headers } = await get(shop.url + search);
        expect(headers).toMatchObject({
          'cache-control': NOT_NOW,
          'surrogate-control': 'max-age=0',
          vary: `Origin, ${BY_CALLER}`,
        });
      }
    }
    const elsewhere = await shopBehind((await startCloudflare()).options);
    expect((await elsewhere.ask('{ broken }')).headers['cache-control']).toBe(NEVER);
  });

  test.each([100, 250, 600])(
    "with %i tags, the headers fit nginx's default 4 KiB",
    async (length) => {
      const shop = await shopBehind(fastly.options, {}, withCors);
      const tags = Array.from({ length }, (_, id) => `product:${id}`);
      const search = searchOf('query ($tags: [String!]!) { tagged(tags: $tags) }', { tags });
      const { headers } = await get(shop.url + search);
      expect(headers['cache-control']).toContain('s-maxage=60');
      expect(Object.entries(headers).flat().join('  ').length).toBeLessThan(3072);
    },
  );

  test("one caller's ETag does not answer another's private query", async () => {
    const shop = await shopBehind(fastly.options);
    const etag = (await shop.ask('{ me }', { authorization: 'ana' })).headers.etag!;
    const as = (authorization: string) =>
      shop.ask('{ me }', { authorization, 'if-none-match': etag });
    expect((await as('ana')).status).toBe(304);
    expect((await as('bia')).text).toContain('bia');
  });

  test('an answer whose tag was invalidated while it ran is not shared', async () => {
    const shop = await shopBehind(fastly.options);
    shop.hooks.afterSelect = () => shop.cache.invalidate(['product:1']);
    expect((await shop.ask(PRICE)).headers['cache-control']).toBe(NOT_NOW);
  });

  test('an answer too slow for the repeated purge is shared only as a later hit', async () => {
    const shop = await shopBehind(fastly.options);
    shop.hooks.afterSelect = async () => shop.advance(2001);
    expect((await shop.ask(PRICE)).headers['cache-control']).toBe(NOT_NOW);
    expect((await shop.ask(PRICE)).headers['cache-control']).toContain('s-maxage=597');
  });

  test('tags past the header limit are folded, or the answer is not kept', async () => {
    const shop = await shopBehind({
      provider: 'varnish',
      urls: [fastly.options.apiUrl],
      token: 't',
    });
    const ask = (tags: string[]) =>
      get(shop.url + searchOf('query ($tags: [String!]!) { tagged(tags: $tags) }', { tags }));
    const many = Array.from({ length: 600 }, (_, index) => index);
    const folded = await ask(['b:1', ...many.map((index) => `a:${index}`)]);
    expect(folded.headers.xkey).toMatch(/^cdn\.\w+ a\.any\.\w+ b\.\w{12}$/);

    const letters = (index: number) =>
      String(index).replace(/\d/g, (digit) => 'abcdefghij'[+digit]!);
    const { headers } = await ask(many.map(letters));
    expect(headers['cache-control']).toBe(REVALIDATE);
    expect(headers.xkey).toBeUndefined();
  });

  test('whatever the tags and the limit, a header that is sent can be purged by each of them', () => {
    const keys = new Keys('app');
    const tag = fc
      .tuple(fc.constantFrom('a:', 'B:', 'c', ''), fc.string({ unit: 'binary' }))
      .map((parts) => parts.join(''));
    const property = fc.property(
      fc.array(tag),
      fc.integer({ min: 40, max: 200 }),
      (tags, limit) => {
        const header = keys.toHeader(tags, { ...PROVIDERS.cloudflare.keyHeader!, maxBytes: limit });
        if (header === undefined) return;
        expect(header).toMatch(/^[a-z\d_.,-]+$/);
        expect(header.length).toBeLessThanOrEqual(limit);
        const sent = header.split(',');
        for (const one of tags)
          expect(keys.toPurge(one).some((key) => sent.includes(key))).toBe(true);
      },
    );
    fc.assert(property, { seed: 7, numRuns: 300 });
    expect(new Keys('other').toPurge('a:1')).not.toContain(keys.toPurge('a:1')[0]);
  });

  test('the plugin alone cannot see what middleware adds, and shares nothing', async () => {
    const { apollo } = await shopBehind(fastly.options);
    const { headers } = await apollo.executeHTTPGraphQLRequest({
      httpGraphQLRequest: {
        method: 'GET',
        headers: new HeaderMap([['apollo-require-preflight', '1']]),
        search: searchOf(PRICE),
        body: undefined,
      },
      context: async () => ({}),
    });
    expect(headers.get('cache-control')).toBe(PRIVATE);
    expect(headers.has('surrogate-key')).toBe(false);
    expect(headers.get('vary')).toBe(`${BY_CALLER}, Origin`);
  });
});

test('behind Front Door, a tagged answer lives 12 s with no stale window', async () => {
  const shop = await shopBehind({ provider: 'front-door' });
  const { headers } = await shop.ask(PRICE);
  expect(headers['cache-control']).toBe('public, max-age=0, s-maxage=12');
  expect(Object.values(headers).join()).not.toContain('stale');
  expect((await shop.ask('{ ranking }')).headers['cache-control']).toContain('s-maxage=60');
});

describe('answers that vary', () => {
  test('a vary property keeps an answer from shared caches until its headers are named', async () => {
    for (const cdn of [undefined, fastly.options]) {
      const shop = await shopBehind(cdn, { vary: 'tenant' });
      const { headers } = await shop.ask('{ ranking }', { 'x-tenant': 'a' });
      expect(headers['cache-control']).toBe(PRIVATE);
      expect(headers['surrogate-key']).toBeUndefined();
    }
    const shop = await shopBehind(
      { ...fastly.options, varyHeaders: ['X-Tenant'] },
      { vary: 'tenant' },
    );
    expect((await shop.ask(PRICE, { 'x-tenant': 'a' })).headers).toMatchObject({
      'cache-control': 'public, max-age=0, s-maxage=600',
      vary: 'Accept, X-Tenant',
    });
  });

  test("a CORS layer's Vary is kept, and a CDN that ignores Vary gets nothing", async () => {
    const obeying = await shopBehind(fastly.options, {}, withCors);
    const ignoring = await shopBehind({ provider: 'front-door' }, {}, withCors);
    for (const origin of ['https://a.example', 'https://b.example']) {
      expect((await obeying.ask(PRICE, { origin })).headers).toMatchObject({
        'access-control-allow-origin': origin,
        'cache-control': 'public, max-age=0, s-maxage=600',
        vary: 'Origin, Accept',
      });
      expect((await ignoring.ask(PRICE, { origin })).headers['cache-control']).toBe(PRIVATE);
    }
  });

  test('an answer that sets a cookie is private, even as a hit', async () => {
    const withSession =
      (handler: RequestListener): RequestListener =>
      (request, response) => {
        if (request.headers['x-new']) response.setHeader('set-cookie', 'session=1');
        handler(request, response);
      };
    const shop = await shopBehind(fastly.options, {}, withSession);
    for (const isNew of ['', '', '1', '']) {
      const { headers } = await shop.ask(PRICE, { 'x-new': isNew });
      expect(headers['cache-control']).toMatch(isNew ? PRIVATE : 's-maxage=600');
    }
  });
});
