import { GraphQLError } from 'graphql';
import { describe, expect, test } from 'vitest';
import { TestClock } from '../engine/clock.js';
import { mount, sdl, WAYS } from './mount.js';

const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString('base64url');
const tokenUntil = (ms: number) =>
  `Bearer ${encode({ alg: 'HS256' })}.${encode({ sub: 'ana', exp: ms / 1000 })}.signature`;
const expiryOf = (token: string) =>
  JSON.parse(Buffer.from(token.split('.')[1]!, 'base64url').toString()).exp * 1000;

const CALLERS = {
  text: (token: string) => token,
  object: (token: string) => ({ headers: { authorization: token } }),
};

describe.each(WAYS)('with the %s, a guard inside a kept field', (way) => {
  test.each([
    { caller: 'text', leeway: 0 },
    { caller: 'object', leeway: 0 },
    { caller: 'text', leeway: 30_000 },
  ])(
    'sees a token expire that is in a caller of $caller, with $leeway ms of leeway',
    async (one) => {
      const clock = new TestClock();
      const token = tokenUntil(clock.now() + 10_000);
      async function secret(_: unknown, __: unknown, { user }: any) {
        const held = user.headers?.authorization ?? user;
        if (clock.now() >= expiryOf(held) + one.leeway) throw new GraphQLError('Expired');
        return 'kept';
      }
      const typeDefs = 'type Query { secret: String @cacheControl(maxAge: 300, scope: PRIVATE) }';
      const { ask } = await mount(way, {
        schema: () => sdl(typeDefs, { Query: { secret } }),
        context: (user) => ({ user: CALLERS[one.caller](user) }),
        options: { clock },
      });
      const read = () => ask('{ secret }', token);
      await read();
      expect((await read()).cache).toBe('HIT');
      clock.skip(10_000);
      if (one.leeway) expect((await read()).data).toEqual({ secret: 'kept' });
      clock.skip(one.leeway);
      expect((await read()).errors).toMatchObject([{ message: 'Expired' }]);
    },
  );
});
