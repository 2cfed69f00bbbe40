// Kept responses beside other Apollo plugins.
import { describe, expect, test } from 'vitest';
import { projectRoot, run } from '../support/index.js';
import { withHandler, withPlugin } from './fixtures/apollo.js';
import { schemaOf } from './library.js';
import { libraryDatabase, serve } from './world.js';

const BOOK = 'query One { book(id: 1) { title } }';

/** What a plugin may do with a response. */
const ACTS: Record<string, (response: any) => unknown> = {
  nothing() {},
  edits: ({ body }) => (body.singleResult.data.book.title += '!'),
  replaces: ({ body }) => (body.singleResult.data = { book: null }),
  spreads: ({ body }) => (body.singleResult = { ...body.singleResult, extensions: { n: 1 } }),
  extends: ({ body }) => (body.singleResult.extensions = { n: 2 }),
  fails: ({ body }) => (body.singleResult.errors = [{ message: 'No' }]),
  refuses: ({ http }) => (http.status = 429),
};

/** The hooks that come after `didResolveOperation`, and can still refuse a request. */
const REFUSALS: Record<string, () => Promise<unknown>> = {
  responseForOperation: async () => ({
    http: { status: 403 },
    body: { kind: 'single', singleResult: { errors: [{ message: 'Closed' }] } },
  }),
  executionDidStart: () => Promise.reject(new Error('Closed')),
};

describe.each(Object.entries({ plugin: withPlugin, handler: withHandler }))(
  'with the %s',
  (way, mount) => {
    test("Apollo's usage reporting and OpenTelemetry see every request", async () => {
      const script = 'test/hosts/fixtures/observed.cjs';
      const seen = JSON.parse(await run(process.execPath, [script, way], { cwd: projectRoot }));
      const answer = { data: { title: 'First' }, source: 'query One { title }' };
      const hit = { ...answer, hit: true, resolved: 0 };
      expect(seen.answers).toEqual([{ ...answer, hit: false, resolved: 1 }, hit, hit, hit]);
      expect(seen.usage).toEqual({ requests: 4, cacheHits: 3 });
    });

    test.each([
      ['hooks execution', true],
      ['does not', false],
    ])("a plugin's change to a hit shows in that answer alone, if it %s", async (_name, hooks) => {
      let act = ACTS.nothing!;
      const seen: unknown[] = [];
      let watching = false;
      async function see({ document, response }: any) {
        const { selections } = document.definitions[0].selectionSet;
        if (watching) seen.push(selections.length, { ...response.body.singleResult.data.book });
      }
      const plugin: any = {
        requestDidStart: async (request) => ({
          ...(hooks && {
            executionDidStart: async () => ({ executionDidEnd: () => see(request) }),
          }),
          willSendResponse: async () => void act(request.response),
        }),
      };
      const db = await libraryDatabase();
      const host = { start: (app) => mount(app, schemaOf(app), { plugins: [plugin] }) };
      const [oracle, cached] = [await serve(host, db), await serve(host, db, {})];
      for (let turn = 0; turn < 3; turn++) await cached.ask(BOOK);

      for (const name of Object.keys(ACTS).flatMap((one) => [one, 'nothing'])) {
        act = ACTS[name]!;
        const [expected, answer] = await Promise.all(
          [oracle, cached].map(async ({ url }) => {
            const headers = { 'content-type': 'application/json' };
            const response = await fetch(url, {
              method: 'POST',
              headers,
              body: JSON.stringify({ query: BOOK }),
            });
            return [
              response.status,
              await response.text(),
              response.headers.get('x-cache') ?? 'none',
            ];
          }),
        );
        expect(answer, name).toEqual([expected![0], expected![1], 'HIT']);
      }
      watching = true;
      await cached.ask(BOOK);
      expect(seen).toEqual(hooks ? [1, { title: 'Book 1' }] : []);
    });

    test.each(
      Object.keys(REFUSALS).flatMap((name) => ['plugins', 'added'].map((list) => [name, list])),
    )('%s can refuse a hit, in a plugin among %s', async (name, list) => {
      class Guard {
        #closed = false;
        close = () => (this.#closed = true);
        async serverWillStart() {
          expect(this.#closed).toBe(false);
        }
        async requestDidStart() {
          return this.#closed ? { [name]: REFUSALS[name] } : {};
        }
      }
      const guard = new Guard();
      const host = { start: (app) => mount(app, schemaOf(app), { [list]: [guard] }) };
      const cached = await serve(host, await libraryDatabase(), {});
      for (let turn = 0; turn < 3; turn++) await cached.ask(BOOK);
      expect((await cached.ask(BOOK)).cache).toBe('HIT');
      guard.close();
      expect((await cached.ask(BOOK)).data).toBeUndefined();
    });
  },
);
