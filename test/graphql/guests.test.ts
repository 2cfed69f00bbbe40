// A guest's context often lacks the property that names a member, and nothing sees it being missed.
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
