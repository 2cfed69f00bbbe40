// Responses, fields and loaders that take their tags from the SQL beneath them.
import { readFileSync } from 'node:fs';
import { PrismaPg } from '@prisma/adapter-pg';
import DataLoader from 'dataloader';
import pg from 'pg';
import { beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { PrismaClient } from '../../examples/blog/generated/client.js';
import { signal } from '../engine/world.js';
import { followedDatabase } from '../pool/world.js';
import { defer, eventually, startRedis, type Database } from '../support/index.js';
import { mount, sdl, WAYS, type App, type Way } from './mount.js';

let db: Database;
let redis: string;
let prefix = 0;
beforeAll(async () => {
  const blog = readFileSync('examples/blog/prisma/migrations/0_init/migration.sql', 'utf8');
  db = await followedDatabase(`${blog}
    CREATE TABLE roles (name text PRIMARY KEY, role text);
    CREATE TABLE notes (id int PRIMARY KEY, text text)`);
  await db.sql('CREATE TABLE unfollowed (n int); INSERT INTO unfollowed VALUES (1)');
  redis = (await startRedis()).url;
});
beforeEach(() =>
  db.sql(`DELETE FROM "Tag"; INSERT INTO "Tag" (id, name) VALUES (1, 'one'), (2, 'two');
    DELETE FROM roles; INSERT INTO roles VALUES ('ann', 'staff'), ('bob', 'staff');
    DELETE FROM notes; INSERT INTO notes VALUES (1, 'old'), (2, 'old')`),
);

async function startPair(way: Way, app: App) {
  prefix++;
  const [a, b] = await Promise.all(
    [1, 2].map(() => {
      const pool = new pg.Pool({ connectionString: db.url }).on('error', () => {});
      defer(() => void pool.end());
      return mount(way, app, { pool, redis, prefix: `sql${prefix}` });
    }),
  );
  return { a: a!, b: b!, write: (text: string) => b!.cache.pool.query(text) };
}

const first = async (cache: any, text: string, ...values: unknown[]) =>
  Object.values((await cache.pool.query(text, values)).rows[0])[0];

describe.each(WAYS)('with the %s', (way) => {
  test.each<[string, (cache: any) => (id: number) => Promise<unknown>]>([
    [
      'Prisma',
      (cache) => {
        const prisma = new PrismaClient({ adapter: new PrismaPg(cache.pool) });
        return async (id) => (await prisma.tag.findUnique({ where: { id } }))!.name;
      },
    ],
    [
      'a DataLoader that all requests share',
      (cache) => {
        const load = async (ids: readonly number[]) => {
          const { rows } = await cache.pool.query('SELECT * FROM "Tag" WHERE id = ANY($1)', [ids]);
          return ids.map((id) => rows.find((row: any) => row.id === id).name);
        };
        const names = new DataLoader(load, { cache: false });
        return (id) => names.load(id);
      },
    ],
  ])("a response depends on what %s read in another request's batch", async (_, finder) => {
    const together = signal();
    const name = vi.fn();
    const { a, write } = await startPair(way, {
      options: { defaultMaxAge: 300 },
      schema(cache) {
        const find = finder(cache);
        const resolve = (_: unknown, { id }: any) => (name(), together.fired.then(() => find(id)));
        return sdl('type Query { name(id: Int!): String }', { Query: { name: resolve } });
      },
    });
    const ask = async (id: number) => (await a.ask(`{ name(id: ${id}) }`)).data.name;
    const both = Promise.all([ask(1), ask(2)]);
    await eventually(() => expect(name).toHaveBeenCalledTimes(2));
    together.fire();
    expect(await both).toEqual(['one', 'two']);
    expect(a.cache.sqlCache!.shapes()).toHaveLength(1);
    expect([await ask(1), await ask(2), name.mock.calls.length]).toEqual(['one', 'two', 2]);

    await write(`UPDATE "Tag" SET name = name || '!'`);
    expect([await ask(1), await ask(2)]).toEqual(['one!', 'two!']);
    // Each has now run alone, and so depends on its own row alone.
    await write(`UPDATE "Tag" SET name = 'new' WHERE id = 2`);
    expect([await ask(1), await ask(2), name.mock.calls.length]).toEqual(['one!', 'new', 5]);
  });

  test('a revoked role takes effect at once, and for its own caller alone', async () => {
    const secret = vi.fn();
    const { a, write } = await startPair(way, {
      options: { defaultMaxAge: 300 },
      schema: (cache) =>
        sdl('type Query { secret: String }', {
          Query: {
            async secret(_: unknown, __: unknown, { user }: any) {
              secret();
              const role = await first(cache, 'SELECT role FROM roles WHERE name = $1', user);
              return role === 'staff' ? 'secret' : null;
            },
          },
        }),
    });
    const secrets = async () => [
      (await a.ask('{ secret }', 'ann')).data.secret,
      (await a.ask('{ secret }', 'bob')).data.secret,
      secret.mock.calls.length,
    ];
    expect(await secrets()).toEqual(['secret', 'secret', 2]);
    expect(await secrets()).toEqual(['secret', 'secret', 2]);
    await write(`UPDATE roles SET role = 'guest' WHERE name = 'ann'`);
    expect(await secrets()).toEqual([null, 'secret', 3]);
  });

  test('a hinted field and a loader need no tags, unless they are approximate', async () => {
    const runs = vi.fn();
    const { a, b, write } = await startPair(way, {
      schema(cache) {
        const text = (id: number) => (
          runs(),
          first(cache, 'SELECT text FROM notes WHERE id = $1', id)
        );
        const loader = (name: string, more = {}) => {
          const made = cache.loader({ name, loadOne: text, ...more });
          return (_: unknown, __: unknown, context: any) => made.load(context, 1);
        };
        const fields = ['own', 'loaded', 'mistagged', 'rough'];
        return sdl(
          `type Query { ${fields.map((name) => `${name}: String @cacheControl(maxAge: 300)`)} }`,
          {
            Query: {
              own: () => text(1),
              loaded: loader('loaded'),
              mistagged: loader('mistagged', { tags: () => ['another-table'] }),
              rough: loader('rough', { approximate: true }),
            },
          },
        );
      },
    });
    const query = '{ own loaded mistagged rough }';
    const old = { own: 'old', loaded: 'old', mistagged: 'old', rough: 'old' };
    for (const { ask } of [a, b, a, b]) expect((await ask(query)).data).toEqual(old);
    expect(runs).toHaveBeenCalledTimes(4);
    await write(`UPDATE notes SET text = 'new' WHERE id = 2`);
    expect([(await a.ask(query)).cache, runs.mock.calls.length]).toEqual(['HIT', 4]);
    await write(`UPDATE notes SET text = 'new' WHERE id = 1`);
    const fresh = { own: 'new', loaded: 'new', mistagged: 'new', rough: 'old' };
    for (const { ask } of [a, b]) expect((await ask(query)).data).toEqual(fresh);
  });

  test('nothing is kept above a statement that no tag covers', async () => {
    const { a } = await startPair(way, {
      options: { defaultMaxAge: 300 },
      schema(cache) {
        const n = () => first(cache, 'SELECT n FROM unfollowed');
        const loader = cache.loader({ name: 'n', serves: ['Query.loaded'], loadOne: n });
        const hint = '@cacheControl(maxAge: 300)';
        return sdl(`type Query { plain: Int, hinted: Int ${hint}, loaded: Int ${hint} }`, {
          Query: {
            plain: n,
            hinted: n,
            loaded: (_: any, __: any, context: any) => loader.load(context, 1),
          },
        });
      },
    });
    for (let turn = 0; turn < 3; turn++) {
      const [{ n }] = await db.sql('UPDATE unfollowed SET n = n + 1 RETURNING n');
      for (const name of ['plain', 'hinted', 'loaded']) {
        expect(await a.ask(`{ ${name} }`)).toMatchObject({ data: { [name]: n }, cache: 'BYPASS' });
      }
    }
  });

  test('a response that reads through the original pool, by a slip, is not kept', async () => {
    const { a, write } = await startPair(way, {
      options: { defaultMaxAge: 300 },
      schema(cache: any) {
        const original = { pool: cache.sqlCache.own.pool };
        const note = () => first(original, 'SELECT text FROM notes WHERE id = 1');
        return sdl('type Query { note: String }', { Query: { note } });
      },
    });
    for (let run = 0; run < 3; run++) await a.ask('{ note }');
    await write(`UPDATE notes SET text = 'new'`);
    expect((await a.ask('{ note }')).data).toEqual({ note: 'new' });
  });
});
