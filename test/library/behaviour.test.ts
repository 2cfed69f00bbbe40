import type { ApolloServerPlugin } from '@apollo/server';
import { extendSchema, GraphQLError, parse } from 'graphql';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { contextOf } from '../../examples/shop/context.js';
import { migrate } from '../../examples/shop/database.js';
import { createShop } from '../../examples/shop/shop.js';
import {
  createClient,
  defer,
  eventually,
  freshDatabase,
  startRedis,
  startSqlProxy,
  type Client,
  type Database,
  type SqlProxy,
} from '../support/index.js';
import { HOST_HEADERS, INTEGRATIONS } from './integrations.js';

const PRODUCT = `query ($id: ID!) {
  product(id: $id) { __typename name price ... on Download { bytes } }
}`;
const SET_PRICE =
  'mutation ($id: ID!, $price: Decimal!) { setPrice(id: $id, price: $price) { price } }';
const ME = '{ me { name } }';

/** The mistakes that a host might make, added to the shop. */
const MISTAKES = parse(`extend type Query {
  greeting: String @cacheControl(maxAge: 60)
  language: String @cacheControl(maxAge: 60)
}`);

function watchWarnings() {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  return () => warn.mock.calls.join('\n');
}

/** Asks often enough for the operation to be compiled and memoized, and gives the last answer. */
async function warm(client: Client, query: string, variables?: object) {
  for (let turn = 0; turn < 3; turn++) await client.data(query, variables);
  return client.request(query, variables);
}

async function signIn(client: Client, accessCode: string) {
  const mutation = 'mutation ($accessCode: String!) { signIn(accessCode: $accessCode) { name } }';
  const { headers } = await client.request(mutation, { accessCode });
  const cookie = headers.get('set-cookie')!.split(';')[0]!;
  return { headers: { cookie: `theme=dark; ${cookie}` } };
}

describe.each(Object.entries(INTEGRATIONS))('%s', (_name, mount) => {
  let database: Database;
  let sql: SqlProxy;
  let env: NodeJS.ProcessEnv;
  let north: Client, south: Client, otherReplica: Client;
  let staff: Awaited<ReturnType<typeof signIn>>;

  async function startShop(plugins: ApolloServerPlugin<any>[] = []) {
    const shop = createShop(env);
    defer(shop.close);
    await migrate(shop.database);
    const schema = extendSchema(shop.schema, MISTAKES);
    const { greeting, language } = schema.getQueryType()!.getFields();
    greeting!.resolve = async (_, __, context) => `Hello, ${context.session ?? 'stranger'}`;
    language!.resolve = async (_, __, context) => context.language;
    const origin = await mount({
      cache: shop.cache,
      schema,
      plugins,
      context: (request, response) => ({
        ...contextOf(request.url!.split('/')[1]!, request, response),
        language: request.headers['x-language'],
      }),
    });
    return (name: string) => createClient(`${origin}/${name}/graphql`);
  }

  beforeAll(async () => {
    database = await freshDatabase();
    sql = await startSqlProxy(database.url);
    env = { DATABASE_URL: sql.url, REDIS_URL: (await startRedis()).url };
    const clientOf = await startShop();
    [north, south] = [clientOf('north'), clientOf('south')];
    otherReplica = (await startShop())('north');
    staff = await signIn(north, 'north-staff');
  });

  test('one query serves every replica, and a hit keeps Decimal and BigInt exact', async () => {
    sql.reset();
    const miss = await north.request(PRODUCT, { id: '31' });
    expect(miss.cache).toBe('MISS');
    expect(miss.data.product).toEqual({
      __typename: 'Download',
      name: 'Demo atlas of north',
      price: '0.1',
      bytes: '9007199254740993',
    });
    for (const client of [north, north.with({ method: 'GET' }), otherReplica]) {
      expect(await warm(client, PRODUCT, { id: '31' })).toMatchObject({
        cache: 'HIT',
        data: miss.data,
      });
    }
    expect(sql.dataQueries()).toHaveLength(1);
  });

  test("the host's own headers survive, on hits too", async () => {
    const { headers, cache } = await warm(north.with({ method: 'GET' }), PRODUCT, { id: '1' });
    expect(cache).toBe('HIT');
    expect(headers.get('x-host')).toBe(HOST_HEADERS['x-host']);
    expect(headers.get('vary')).toContain(HOST_HEADERS.vary);
  });

  test('a mutation shows at once on another replica, in rows and in lists', async () => {
    const list = '{ category(name: "books") { products { id price category { name } } } }';
    await warm(otherReplica, list);
    await warm(otherReplica, PRODUCT, { id: '30' });
    const price = '0.000000000000000000000001';
    await north.with(staff).data(SET_PRICE, { id: '30', price });
    expect((await otherReplica.data(PRODUCT, { id: '30' })).product.price).toBe(price);
    expect((await otherReplica.data(list)).category.products[0]).toMatchObject({ id: '30', price });
  });

  test('plain SQL reaches the cache through the outbox, and ends a cached absence', async () => {
    expect(await warm(north, PRODUCT, { id: 'ñ 1' })).toMatchObject({
      cache: 'HIT',
      data: { product: null },
    });
    await database.sql(`INSERT INTO products VALUES ('north', 'ñ 1', 'Café ☕', 'odd', 5, 1)`);
    await eventually(async () => {
      expect((await north.data(PRODUCT, { id: 'ñ 1' })).product?.name).toBe('Café ☕');
    });
  });

  test('two tenants with equal ids share neither entries nor invalidations', async () => {
    expect((await warm(north, PRODUCT, { id: '2' })).data.product.name).toBe(
      'Demo book 2 of north',
    );
    expect((await warm(south, PRODUCT, { id: '2' })).data.product.name).toBe(
      'Demo book 2 of south',
    );
    await north.with(staff).data(SET_PRICE, { id: '2', price: '7' });
    expect((await north.data(PRODUCT, { id: '2' })).product.price).toBe('7');
    expect(await south.request(PRODUCT, { id: '2' })).toMatchObject({
      cache: 'HIT',
      data: { product: { price: '2.99' } },
    });
    await warm(north.with(staff), ME);
    expect(await south.with(staff).data(ME)).toEqual({ me: null });
  });

  test('a cookie gets its own answer, until its owner signs out', async () => {
    const customer = await signIn(north, 'north-customer');
    const mine = await warm(north.with(customer).with({ method: 'GET' }), ME);
    expect(mine).toMatchObject({ cache: 'HIT', data: { me: { name: 'Demo customer of north' } } });
    expect(mine.headers.get('cache-control')).toMatch(/private|no-store/);
    await warm(north.with(customer), ME);
    expect((await warm(north.with(staff), ME)).data.me.name).toBe('Demo staff of north');
    expect((await warm(north, ME)).data.me).toBeNull();
    await otherReplica.with(customer).data('mutation { signOut }');
    expect(await north.with(customer).data(ME)).toEqual({ me: null });
  });

  test('a role revoked while its answer is kept takes the answer with it', async () => {
    const query = '{ stockValue }';
    const manager = south.with(await signIn(south, 'south-staff'));
    expect(await warm(manager, query)).toMatchObject({
      cache: 'HIT',
      data: { stockValue: '4947' },
    });
    const refused = { data: { stockValue: null }, errors: [{ extensions: { code: 'FORBIDDEN' } }] };
    expect(await south.request(query)).toMatchObject(refused);
    await database.sql(`UPDATE accounts SET role = 'CUSTOMER' WHERE shop = 'south'`);
    await eventually(async () => expect(await manager.request(query)).toMatchObject(refused));
  });

  test('a public resolver that reads the caller is reported, and never shared', async () => {
    const warnings = watchWarnings();
    const mine = await warm(north.with(staff).with({ method: 'GET' }), '{ greeting }');
    expect(mine.data.greeting).toMatch(/^Hello, [0-9a-f]{64}$/);
    expect(mine.headers.get('cache-control')).toMatch(/private|no-store/);
    for (const client of [north.with({ method: 'GET' }), otherReplica]) {
      expect(await client.data('{ greeting }')).toEqual({ greeting: 'Hello, stranger' });
    }
    expect(warnings()).toMatch(/Query\.greeting.*context\.session.*scope: PRIVATE/);
  });

  test('a resolver that reads an undeclared property is reported, and not cached', async () => {
    const warnings = watchWarnings();
    for (const language of ['pt', 'fi']) {
      const answer = await warm(
        north.with({ headers: { 'x-language': language } }),
        '{ language }',
      );
      expect(answer.data).toEqual({ language });
    }
    expect(warnings()).toMatch(/Query\.language.*context\.language.*vary/);
  });

  test('an ordinary hinted resolver is cached by argument and tenant, under its tags', async () => {
    const search = `query ($text: String!) {
      search(text: $text) { ... on Product { price } ... on Category { name } }
    }`;
    sql.reset();
    expect(await warm(north, search, { text: 'book 17' })).toMatchObject({
      cache: 'HIT',
      data: { search: [{ price: '17.99' }, { name: 'books' }] },
    });
    await otherReplica.data(search, { text: 'book 17' });
    expect(sql.dataQueries()).toHaveLength(1);
    expect((await north.data(search, { text: 'atlas' })).search[1].name).toBe('maps');
    await north.with(staff).data(SET_PRICE, { id: '17', price: '3' });
    expect((await otherReplica.data(search, { text: 'book 17' })).search[0].price).toBe('3');
    expect((await south.data(search, { text: 'book 17' })).search[0].price).toBe('17.99');
  });

  test('@invalidates reaches data that no trigger follows, and only the named tag', async () => {
    const rate = 'query ($currency: String!) { exchangeRate(currency: $currency) }';
    for (const currency of ['EUR', 'GBP']) await warm(otherReplica, rate, { currency });
    await warm(south, rate, { currency: 'EUR' });
    await north.with(staff).data('mutation { setExchangeRate(currency: "EUR", rate: "1.5") }');
    for (const client of [otherReplica, south]) {
      expect(await client.data(rate, { currency: 'EUR' })).toEqual({ exchangeRate: '1.5' });
    }
    expect((await otherReplica.request(rate, { currency: 'GBP' })).cache).toBe('HIT');
  });

  test("a host's plugin that checks a header refuses a request whose answer is cached", async () => {
    const keys = new Set(['right']);
    const requireKey: ApolloServerPlugin = {
      requestDidStart: async () => ({
        async didResolveOperation({ request }) {
          if (keys.has(request.http?.headers.get('x-api-key') ?? '')) return;
          throw new GraphQLError('No key.', { extensions: { http: { status: 401 } } });
        },
      }),
    };
    const keyless = (await startShop([requireKey]))('north');
    const keyed = keyless.with({ headers: { 'x-api-key': 'right' } });
    expect((await warm(keyed, PRODUCT, { id: '3' })).cache).toBe('HIT');
    expect(await keyless.request(PRODUCT, { id: '3' })).toMatchObject({
      status: 401,
      data: undefined,
    });
    keys.clear();
    expect((await keyed.request(PRODUCT, { id: '3' })).status).toBe(401);
  });

  test("a host's plugin that guards a field refuses a caller whose field is cached", async () => {
    const membersOnly: ApolloServerPlugin<any> = {
      requestDidStart: async ({ contextValue: { session } }) => ({
        executionDidStart: async () => ({
          willResolveField({ info }) {
            if (info.fieldName === 'price' && !session) throw new GraphQLError('Members only.');
          },
        }),
      }),
    };
    const stranger = (await startShop([membersOnly]))('north');
    expect((await warm(stranger.with(staff), PRODUCT, { id: '4' })).data.product.price).toBe(
      '4.99',
    );
    expect(await stranger.request(PRODUCT, { id: '4' })).toMatchObject({
      data: { product: null },
      errors: [{ message: 'Members only.' }],
    });
  });
});
