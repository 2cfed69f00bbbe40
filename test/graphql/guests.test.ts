// Callers who could pass for a guest: by a property that a guest's context lacks, or by a request.
import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, test } from 'vitest';
import { mount, sdl, WAYS, type App } from './mount.js';

const HINT = '@cacheControl(maxAge: 60)';

const appOf = (find: (context: any) => unknown, options: App['options']): App => ({
  schema: () =>
    sdl(`type Query { who: String ${HINT}, open: String ${HINT} }`, {
      Query: { who: async (_: any, __: any, context: any) => find(context), open: () => 'open' },
    }),
  context: (user) => (user ? { user } : {}),
  options,
});

const FINDS: Record<string, (context: any) => unknown> = {
  'a read': (context) => context.user,
  'a spread': (context) => ({ ...context }).user,
  'its entries': (context) => Object.values(context)[0],
  'Object.hasOwn': (context) => (Object.hasOwn(context, 'user') ? context.user : null),
};

describe.each(WAYS)('with the %s', (way) => {
  describe.each([{ caller: 'user' }, { caller: [] }])('and %j', (options) => {
    test.each(Object.keys(FINDS))("no member gets a guest's answer, by %s", async (name) => {
      const { ask } = await mount(way, appOf(FINDS[name]!, options));
      // The second response is made from the field that the first one kept.
      for (const query of ['{ who }', '{ open who }']) {
        await ask(query);
        expect((await ask(query)).data.who).toBeNull();
        expect((await ask(query, 'ann')).data.who).toBe('ann');
        expect((await ask(query)).data.who).toBeNull();
      }
    });
  });

  test("guests and members do not push out each other's responses", async () => {
    const { ask, cache } = await mount(way, appOf(FINDS['a read']!, {}));
    for (const user of [undefined, 'ann']) await ask('{ open }', user);
    const reads = cache.engine.reader;
    reads.peek = () => expect.unreachable('It was executed.');
    for (const user of [undefined, 'ann']) {
      expect(await ask('{ open }', user)).toMatchObject({ cache: 'HIT', errors: undefined });
    }
  });
});

test.each([
  ['a read', []],
  ['a read', 'user'],
  ['a spread', 'user'],
  ['a spread', (context: any) => context.user],
])("no CDN may share a guest's answer, by %s with the caller %s", async (name, caller) => {
  const { ask } = await mount('handler', appOf(FINDS[name]!, { caller }));
  const policyOf = async (query: string) =>
    (await ask(query, undefined, undefined, 'GET')).headers.get('cache-control');
  expect(await policyOf('{ open }')).toContain('public');
  expect(await policyOf('{ who }')).not.toContain('public');
  expect(await policyOf('{ open who }')).not.toContain('public');
});

async function askWho(url: string, headers: object) {
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify({ query: '{ who }' }),
  });
  return [(await response.json()).data.who, response.headers.get('x-cache')];
}

describe.each(WAYS)('with the %s, and a caller function that reads the request', (way) => {
  function startWith(find: (req: any) => unknown, middleware?: App['middleware']) {
    const app = appOf(({ req }) => find(req), { caller: ({ req }) => req.headers.authorization });
    return mount(way, { ...app, context: (_, req) => ({ req }), middleware });
  }

  async function start(header: string) {
    const { url } = await startWith((req) => req.headers[header]);
    return (headers: object) => askWho(url, headers);
  }

  test.each([
    ['x-api-key', {}],
    ['x-tenant', { authorization: 'ann' }],
  ])('requests that differ in %s share nothing', async (header, others) => {
    const ask = await start(header);
    expect(await ask({ ...others, [header]: 'one' })).toEqual(['one', 'BYPASS']);
    expect(await ask({ ...others, [header]: 'two' })).toEqual(['two', 'BYPASS']);
    expect(await ask(others)).toEqual([null, 'BYPASS']);
    expect(await ask({ ...others, [header]: 'one' })).toEqual(['one', 'HIT']);
  });

  test.each(['?token=', 'tenants/'])('requests that differ in /%s share nothing', async (start) => {
    const { url } = await startWith((req) => req.url);
    expect(await askWho(`${url}${start}one`, {})).toEqual([`/${start}one`, 'BYPASS']);
    expect(await askWho(`${url}${start}two`, {})).toEqual([`/${start}two`, 'BYPASS']);
    expect(await askWho(url, {})).toEqual(['/', 'BYPASS']);
    expect(await askWho(`${url}${start}one`, {})).toEqual([`/${start}one`, 'HIT']);
  });

  test('requests from different addresses share nothing', async () => {
    // Some systems have only one loopback address, so the sockets are given theirs.
    let value = '';
    const { url } = await startWith(
      (req) => req.socket.remoteAddress,
      ({ socket }) => Object.defineProperty(socket, 'remoteAddress', { value, configurable: true }),
    );
    const askFrom = (address: string) => ((value = address), askWho(url, {}));
    expect(await askFrom('192.0.2.1')).toEqual(['192.0.2.1', 'BYPASS']);
    expect(await askFrom('192.0.2.2')).toEqual(['192.0.2.2', 'BYPASS']);
    expect(await askFrom('192.0.2.1')).toEqual(['192.0.2.1', 'HIT']);
  });

  test('a header that a resolver sets is in every answer', async () => {
    let count = 0;
    const { ask, warnings } = await startWith(
      (req) => void req.res.setHeader('x-count', ++count),
      (request, res) => Object.assign(request, { res }),
    );
    for (const expected of ['1', '2', '3']) {
      expect((await ask('{ who }')).headers.get('x-count')).toBe(expected);
    }
    expect(warnings.join()).toContain('sets a header or the status');
  });

  test('a header that middleware sets costs no hit', async () => {
    let count = 0;
    const { ask } = await startWith(
      (req) => req.method,
      (request, res) => Object.assign(request, { res: res.setHeader('x-count', ++count) }),
    );
    await ask('{ who }');
    expect(await ask('{ who }')).toMatchObject({ data: { who: 'POST' }, cache: 'HIT' });
  });

  test('the ids that proxies and tracers add cost no hit', async () => {
    const ask = await start('authorization');
    const names = ['x-request-id', 'traceparent', 'x-amzn-trace-id', 'cf-ray', 'x-b3-spanid'];
    const traced = (id: string) => Object.fromEntries(names.map((name) => [name, id]));
    await ask({ authorization: 'ann', ...traced('1') });
    expect(await ask({ authorization: 'ann', ...traced('2') })).toEqual(['ann', 'HIT']);
  });
});

test.each<[string, (req: any) => object, (context: any) => any]>([
  ['alone', ({ headers }) => ({ headers }), (context) => context.headers],
  ['in an event', ({ headers }) => ({ event: { headers } }), ({ event }) => event.headers],
  ['in a wrapper', (raw) => ({ c: { req: { raw } } }), ({ c }) => c.req.raw.headers],
])('headers that a context holds %s tell callers apart', async (_name, contextOf, headersIn) => {
  const app = appOf((context) => headersIn(context)['x-tenant'], {
    caller: (context) => headersIn(context).authorization,
  });
  const { url } = await mount('plugin', { ...app, context: (_, req) => contextOf(req) });
  const askAs = (tenant: string) => askWho(url, { authorization: 'ann', 'x-tenant': tenant });
  expect(await askAs('one')).toEqual(['one', 'BYPASS']);
  expect(await askAs('two')).toEqual(['two', 'BYPASS']);
  expect(await askAs('one')).toEqual(['one', 'HIT']);
});

test("a caller's getter that throws for a guest fails no request", async () => {
  class Context {
    get user(): string {
      throw new Error('Sign in first.');
    }
  }
  const app = appOf(FINDS['a read']!, { caller: ({ user }) => user });
  const { ask } = await mount('plugin', { ...app, context: () => new Context() });
  expect(await ask('{ open }')).toMatchObject({ data: { open: 'open' }, errors: undefined });
});

test.each(WAYS)('with the %s, the holder of an API key is not taken for a guest', async (way) => {
  const keys = new AsyncLocalStorage();
  const app: App = {
    schema: () => sdl('type Query { who: String }', { Query: { who: () => keys.getStore() } }),
    options: { defaultMaxAge: 60 },
    middleware: (request) => keys.enterWith(request.headers['x-api-key']),
  };
  const { url } = await mount(way, app);
  for (const key of ['one', 'two', 'one']) {
    expect((await askWho(url, { 'x-api-key': key }))[0]).toBe(key);
  }
});
