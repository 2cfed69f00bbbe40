import { describe, expect, test } from 'vitest';
import { createClient } from '../support/index.js';
import { withHandler, withPlugin } from './fixtures/apollo.js';
import { behindGateway, inlineTrace, subgraph } from './fixtures/federation.js';
import type { Library } from './library.js';
import { libraryDatabase, serve } from './world.js';

const schemaOf = (library: Library) =>
  subgraph(
    `type Book @key(fields: "id") @cacheControl(maxAge: 300) {
       id: Int!, title: String, authorId: Int @cacheControl(maxAge: 5)
     }
     type Author @key(fields: "id") @cacheControl(maxAge: 30) { id: Int!, name: String }
     type Reader @key(fields: "id") @cacheControl(maxAge: 60, scope: PRIVATE) { id: Int!, name: String }
     type Shelf @key(fields: "id") { id: Int!, name: String }`,
    {
      Book: { __resolveReference: ({ id }, context) => library.book(context, id) },
      Author: { __resolveReference: ({ id }, context) => library.author(context, id) },
      Reader: {
        __resolveReference: async ({ id }, { user }) => ({ id, name: await library.greet(user) }),
      },
      Shelf: { __resolveReference: async ({ id }) => ({ id, name: await library.greet('shelf') }) },
    },
  );

const SELECTIONS = { Book: 'title', Author: 'name', Reader: 'name', Shelf: 'name' };

/** The lifetime in a header, to the nearest step up, since some of it has passed or is jitter. */
function policyIn(header: string | null) {
  const seconds = Number(/max-age=(\d+)/.exec(header!)?.[1] ?? 0);
  const step = [0, 5, 30, 60, 300, 600].find((limit) => seconds <= limit * 1.1);
  return `${/public|private/.exec(header!)?.[0]} ${step}`;
}

describe.each(Object.entries({ plugin: withPlugin, handler: withHandler }))(
  'a subgraph with the %s',
  (_name, mount) => {
    async function start(options = {}) {
      const host = {
        start: (app: Library) => mount(app, schemaOf(app), { plugins: [inlineTrace()] }),
      };
      const server = await serve(host, await libraryDatabase(), options);
      function entities(wanted: string, { selections = SELECTIONS, ...client }: any = {}) {
        const representations = wanted.split(' ').map((one) => {
          const [__typename, id] = one.split(':');
          return { __typename, id: Number(id) };
        });
        const types = new Set(representations.map(({ __typename }) => __typename!));
        const parts = [...types].map((type) => `...on ${type} { ${selections[type]} }`);
        const query = `query ($representations: [_Any!]!) { _entities(representations: $representations) { ${parts.join(' ')} } }`;
        return createClient(server.url, client).request(query, { representations });
      }
      return { ...server, entities };
    }

    test('loads each type in one batch, whose rows serve other batches', async () => {
      const { entities, statements } = await start();
      const { data } = await entities('Book:1 Author:1 Book:2 Author:2 Book:99 Book:1');
      const [first, second] = [{ title: 'Book 1' }, { title: 'Book 2' }];
      expect(data._entities).toEqual([
        first,
        { name: 'Author 1' },
        second,
        { name: 'Author 2' },
        null,
        first,
      ]);
      expect(statements).toHaveLength(2);
      expect(await entities('Book:2 Author:1')).toMatchObject({ cache: 'HIT' });
      expect(statements).toHaveLength(2);
    });

    test('tells the router the policy of the types that it asked for, on a hit too', async () => {
      const { entities } = await start();
      const cases = [
        ['public 300', 'Book:1'],
        ['public 30', 'Book:1 Author:1'],
        ['public 5', 'Book:1', { selections: { Book: 'authorId' } }],
        ['private 60', 'Book:1 Reader:1', { token: 'ana' }],
        ['private 0', 'Book:1 Shelf:1'],
      ] as const;
      for (const [expected, wanted, options] of cases) {
        for (let run = 0; run < 3; run++) {
          const { headers } = await entities(wanted, options);
          expect(policyIn(headers.get('cache-control')), wanted).toBe(expected);
        }
      }
    });

    test("obeys a type's override", async () => {
      const { entities } = await start({ overrides: { Author: { maxAge: 300 } } });
      expect(policyIn((await entities('Author:1')).headers.get('cache-control'))).toBe(
        'public 300',
      );
    });

    test('keeps a private entity for its caller, and one with no hint for nobody', async () => {
      const { entities, statements } = await start();
      for (const token of ['ana', 'ana', 'bo', 'bo']) {
        expect((await entities('Reader:1', { token })).data._entities).toEqual([
          { name: `Hello, ${token}` },
        ]);
      }
      expect(statements).toHaveLength(2);
      for (let run = 0; run < 3; run++) await entities('Shelf:1');
      expect(statements).toHaveLength(5);
    });

    test('gives a trace to each request that asks, and to no other', async () => {
      const { url } = await start();
      const query =
        '{ _entities(representations: [{ __typename: "Book", id: 1 }]) { ...on Book { title } } }';
      for (const asks of [true, false, false, false, true, true, false]) {
        const response = await fetch(url, {
          method: 'POST',
          headers: {
            'content-type': 'application/json',
            ...(asks && { 'apollo-federation-include-trace': 'ftv1' }),
          },
          body: JSON.stringify({ query }),
        });
        const { extensions } = await response.json();
        if (asks) expect(atob(extensions.ftv1)).toContain('_entities');
        else expect(extensions).toBeUndefined();
      }
    });

    test("the gateway's header follows the subgraph's", async () => {
      const { ask } = await serve(
        { start: (app) => behindGateway(app, mount) },
        await libraryDatabase(),
        {},
      );
      const policyOf = async (query: string) =>
        policyIn((await ask(query, 'ana')).headers.get('cache-control'));
      for (let run = 0; run < 3; run++) {
        expect(await policyOf('{ book(id: 1) { author { name } } }')).toBe('public 300');
        expect(await policyOf('{ greeting book(id: 1) { author { name } } }')).toBe('private 60');
      }
      expect((await ask('{ broken }')).headers.get('cache-control')).toBe('no-store');
    });
  },
);
