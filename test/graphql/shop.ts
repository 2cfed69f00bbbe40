// A small shop with one of everything that a cache can get wrong.
import { Decimal } from 'decimal.js';
import { GraphQLScalarType } from 'graphql';
import { followTable, type Cache, type CacheOptions } from '../../src/index.js';
import { useServers } from '../engine/world.js';
import { comparing, startServer, type App } from './server.js';

const items = followTable({
  table: 'items',
  ignore: ['stock'],
  tags: ['item:{id}', { tag: 'items-in:{city}', columns: ['id'] }],
});
const wishes = followTable({ table: 'wishes', tags: ['wishes:{owner}'] });

const typeDefs = /* GraphQL */ `
  scalar Typed
  interface Named {
    name: String!
  }
  union Thing @cacheControl(maxAge: 600) = Item | Wish
  type Item implements Named @cacheControl(maxAge: 600) {
    id: ID!
    name: String!
    city: String!
    stock: Int! @cacheControl(maxAge: 5)
    exactStock: Int! @cacheControl(maxAge: 0)
    wished: Boolean! @cacheControl(maxAge: 600, scope: PRIVATE)
    greeting: String
    repeat(times: Int = 2, style: Style): String! @cacheControl(maxAge: 600)
    typed: Typed
  }
  type Wish implements Named @cacheControl(maxAge: 600, scope: PRIVATE) {
    name: String!
  }
  input Style {
    before: String
    after: String
  }
  type Query {
    item(id: ID!): Item
    lingering(id: ID!): Item @cacheControl(maxAge: 10, staleWhileRevalidate: 3600)
    items(city: String!): [Item!]!
    wishes: [Wish!]!
    things: [Thing!]!
    named: [Named!]! @cacheControl(maxAge: 600)
    stockOf(id: ID!): Int
  }
  type Mutation {
    create(id: ID!, city: String!): Item
    rename(id: ID!, name: String!): Item
    renameAnd(id: ID!, name: String!, then: String!): Boolean
    remove(id: ID!): Boolean
  }
`;

const describeValue = (value: any) =>
  `${value?.constructor.name} ${value instanceof Date ? value.toISOString() : typeof value === 'bigint' ? value : JSON.stringify(value)}`;

function resolvers(cache: Cache<any>) {
  const item = cache.loader<string, any>({
    name: 'item',
    serves: ['Item'],
    tags: ['item:{key}'],
    async load(ids, { sql }) {
      const rows = await sql('SELECT * FROM items WHERE id = ANY($1)', [ids]);
      return rows.map((row: any) => ({
        ...row,
        id: BigInt(row.id),
        exactStock: row.stock,
        typed: [row.added, new Decimal(row.price), BigInt(row.id), row.photo, row.details],
      }));
    },
    keyOf: (row) => row.id,
  });
  const idsIn = cache.loader<string, string[]>({
    name: 'items-in',
    serves: ['Query.items'],
    tags: ['items-in:{key}'],
    loadOne: async (city, { sql }) =>
      (await sql('SELECT id FROM items WHERE city = $1 ORDER BY id', [city])).map(
        (row: any) => row.id,
      ),
  });
  const wishesOf = cache.loader<string, any[]>({
    name: 'wishes',
    serves: ['Wish'],
    tags: ['wishes:{key}'],
    loadOne: (owner, { sql }) => sql('SELECT * FROM wishes WHERE owner = $1', [owner]),
  });
  const myWishes = async (context: any) =>
    context.user ? wishesOf.load(context, context.user) : [];
  const mixed = async (_: unknown, __: unknown, context: any) => [
    await item.load(context, '1'),
    ...(await myWishes(context)),
  ];
  const byId = (_: unknown, { id }: any, context: any) => item.load(context, id);
  const rename = ({ id, name }: any, { sql }: any) =>
    sql('UPDATE items SET name = $2 WHERE id = $1', [id, name]);
  const __resolveType = (value: any) => (value.owner ? 'Wish' : 'Item');

  return {
    Typed: new GraphQLScalarType({
      name: 'Typed',
      serialize: (values: any) => values.map(describeValue),
    }),
    Named: { __resolveType },
    Thing: { __resolveType },
    Item: {
      id: (row: any) => String(row.id),
      wished: async (row: any, _: unknown, context: any) =>
        (await myWishes(context)).some((wish) => wish.name === row.name),
      // The schema forgets to say that this one is private.
      greeting: (_: unknown, __: unknown, { user }: any) => `Hello, ${user ?? 'stranger'}`,
      async repeat(row: any, { times, style }: any, { sql }: any) {
        const [{ text }] = await sql(`SELECT coalesce(repeat($1, $2), 'none') AS text`, [
          row.name,
          times,
        ]);
        return `${style?.before}${text}${style?.after}`;
      },
    },
    Query: {
      item: byId,
      lingering: byId,
      items: async (_: unknown, { city }: any, context: any) =>
        item.loadMany(context, await idsIn.load(context, city)),
      wishes: (_: unknown, __: unknown, context: any) => myWishes(context),
      things: mixed,
      named: mixed,
      stockOf: async (_: unknown, { id }: any, { sql }: any) =>
        (await sql('SELECT stock FROM items WHERE id = $1', [id]))[0].stock,
    },
    Mutation: {
      async create(_: unknown, { id, city }: any, context: any) {
        if (await item.load(context, id)) throw new Error('It exists');
        await context.sql(`INSERT INTO items (id, city, name) VALUES ($1, $2, 'new')`, [id, city]);
        return item.load(context, id);
      },
      async rename(_: unknown, args: any, context: any) {
        await rename(args, context);
        return item.writeThrough(context, args.id);
      },
      async renameAnd(_: unknown, args: any, context: any) {
        await rename(args, context);
        if (args.then === 'throw') throw new Error('Failed after the commit');
        return JSON.parse(args.then);
      },
      async remove(_: unknown, { id }: any, { sql }: any) {
        await sql('DELETE FROM items WHERE id = $1', [id]);
        return true;
      },
    },
  };
}

export const shop: App = { typeDefs, resolvers };

export function useShop() {
  const servers = useServers(
    `CREATE TABLE items (
       id bigint PRIMARY KEY, city text, name text, stock int DEFAULT 10,
       code uuid DEFAULT 'abcdef00-0000-4000-8000-000000000000',
       added timestamptz DEFAULT '2030-01-02T03:04:05.678Z',
       price numeric DEFAULT 12345678901234567890.12, photo bytea DEFAULT '\\x00ff80',
       details jsonb DEFAULT '{"when": "2030-01-02T03:04:05.678Z", "sizes": [1.5, null, {}]}');
     CREATE TABLE wishes (owner text, name text);
     ${items.sql}${wishes.sql}`,
    `DELETE FROM items; DELETE FROM wishes;
     INSERT INTO items (id, city, name) VALUES (1, 'lima', 'lamp'), (2, 'lima', 'desk'),
       (9007199254740992, 'oslo', 'even'), (9007199254740993, 'oslo', 'odd');
     INSERT INTO wishes VALUES ('ann', 'lamp'), ('bob', 'kite')`,
  );

  function start(app = shop, options: CacheOptions<any> = {}) {
    const { db, redis, prefix, clock } = servers;
    const base = { redis: redis.url, sql: db.sql, tables: [items, wishes], prefix, clock };
    const types = { Decimal };
    return startServer(app, { ...base, types, ...options }, db);
  }
  const startOracle = (app = shop, options: CacheOptions<any> = {}) =>
    start(app, { ...options, enabled: false, redis: undefined });

  /** Two replicas, and `same`, which checks a query on both against the cache turned off. */
  async function startPair(app = shop, options: CacheOptions<any> = {}) {
    const [a, b, oracle] = await Promise.all([
      start(app, options),
      start(app, options),
      startOracle(app, options),
    ]);
    return { a, b, oracle, same: comparing(oracle, a, b) };
  }
  return { servers, start, startOracle, startPair };
}
