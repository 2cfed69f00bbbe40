import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { createRateLimits } from '../../src/app/accounts/rate-limits.js';
import { cityKey } from '../../src/app/catalog/city-key.js';
import { eventually } from '../support/index.js';
import {
  expectRefusal,
  idsOf,
  NEW_EVENT,
  startWorld,
  uniqueName,
  type User,
  type World,
} from './world.js';

const PASSWORD = 'pão de queijo';

let world: World;
let owner: User;

beforeAll(async () => {
  world = await startWorld({ LOG_LEVEL: 'trace', PROXY_HOPS: '1' });
  owner = await world.user();
});

const signUpInput = (handle: string) => ({ handle, password: PASSWORD, displayName: 'Someone' });
const signUp = async (handle = uniqueName('member')) =>
  (await world.a.client.data('SignUp', { input: signUpInput(handle) })).signUp;

describe('accounts', () => {
  test('a handle and a password work however they are typed', async () => {
    const { user } = await signUp('Maria_1');
    const typed = { handle: ' @MARIA_1 ', password: PASSWORD.normalize('NFD') };
    const { signIn } = await world.b.client.data('SignIn', typed);
    expect((await world.a.client.as(signIn.token).data('Me')).me).toMatchObject(user);
    const again = await world.b.client.request('SignUp', { input: signUpInput('maria_1') });
    expectRefusal(again, 'HANDLE_TAKEN', 'handle');
  });

  test('a wrong password and an unknown handle get the same answer', async () => {
    const { user } = await signUp();
    for (const handle of [user.handle, 'nobody', owner.handle]) {
      const answer = await world.a.client.request('SignIn', { handle, password: '' });
      expectRefusal(answer, 'INVALID_CREDENTIALS');
    }
  });

  test('signing out takes effect on every replica', async () => {
    const user = await world.user();
    for (const _ of [1, 2]) expect((await user.b.data('Me')).me.id).toBe(user.id);
    expect(await user.a.data('SignOut')).toEqual({ signOut: true });
    expect(await user.b.data('Me')).toEqual({ me: null });
    expectRefusal(await user.b.request('CreateEvent', { input: NEW_EVENT }), 'UNAUTHENTICATED');
  });

  test('a cached token stops working when it expires', async () => {
    const user = await world.user();
    // Tried again if the machine is so busy that the second passes before the first read.
    const expiry = await eventually(async () => {
      const [token] = await world.db.sql(
        `UPDATE tokens SET expires_at = now() + '1 s' WHERE user_id = $1 RETURNING expires_at`,
        [user.id],
      );
      await world.settle();
      expect((await user.b.data('Me')).me.id).toBe(user.id);
      return token.expires_at;
    });
    await eventually(() => expect(Date.now()).toBeGreaterThan(expiry.getTime()));
    expect(await user.b.data('Me')).toEqual({ me: null });
  });

  test('each caller gets their own answer, marked private', async () => {
    const other = await world.user();
    const callers = [owner.b, other.b, world.b.client, owner.b, other.b, world.b.client];
    const ids = [];
    for (const caller of callers) {
      const { data, headers } = await caller.with({ method: 'GET' }).request('Me');
      expect(headers.get('cache-control')).toMatch(/private|no-store/);
      ids.push(data.me?.id);
    }
    expect(ids).toEqual([owner.id, other.id, undefined, owner.id, other.id, undefined]);
  });

  test('no token or password reaches Postgres, Redis or a log', async () => {
    const { token } = await signUp();
    await world.b.client.as(token).data('Me');
    await world.b.client.as(token).request('SignIn', { handle: PASSWORD, password: [PASSWORD] });
    await world.redis.command('CONFIG', 'SET', 'rdbcompression', 'no');
    await world.redis.command('SAVE');
    const dump = readFileSync(`${world.redis.dir}/dump.rdb`, 'utf8');
    expect(dump).toContain('accounts:token');
    expect(dump).not.toContain('scrypt');
    for (const text of [
      dump,
      JSON.stringify(world.proxy.statements()),
      world.a.logs(),
      world.b.logs(),
    ]) {
      expect(text.includes(token) || text.includes(PASSWORD)).toBe(false);
    }
  });

  test('a profile keeps omitted fields, and takes only an http(s) avatar', async () => {
    const update = (input: object) => owner.a.request('UpdateProfile', { input });
    await update({ bio: 'Hi', avatarUrl: 'https://example.com/a.png' });
    expect((await update({})).data.updateProfile.bio).toBe('Hi');
    expect((await update({ bio: null })).data.updateProfile).toMatchObject({
      bio: null,
      avatarUrl: 'https://example.com/a.png',
    });
    for (const avatarUrl of [
      'javascript:alert(1)',
      'data:text/html,x',
      '//example.com',
      'https://',
    ]) {
      expectRefusal(await update({ avatarUrl }), 'BAD_USER_INPUT', 'avatarUrl');
    }
  });
});

describe('rate limits', () => {
  test('ten failed sign-ins, over all replicas, hold back that address and no other', async () => {
    const { handle } = (await signUp()).user;
    const signIn = (replica: World['a'], password: string, address: string) =>
      replica.client
        .with({ headers: { 'x-forwarded-for': `${uniqueName('made-up')}, ${address}` } })
        .request('SignIn', { handle, password });
    const failures = Array.from({ length: 10 }, (_, n) =>
      signIn(n % 2 ? world.a : world.b, 'wrong', '192.0.2.1'),
    );
    for (const answer of await Promise.all(failures)) expectRefusal(answer, 'INVALID_CREDENTIALS');
    const refused = await signIn(world.a, PASSWORD, '192.0.2.1');
    expectRefusal(refused, 'RATE_LIMITED');
    expect(refused.errors?.[0].extensions.retryAfterSeconds).toBeGreaterThan(800);
    expect((await signIn(world.a, PASSWORD, '192.0.2.2')).errors).toBeUndefined();

    const unlimited = await world.replica({ RATE_LIMIT_ENABLED: 'false' });
    expect((await signIn(unlimited, PASSWORD, '192.0.2.1')).errors).toBeUndefined();
  });

  describe('40 wrong sign-ins at once', () => {
    /** The guesses' hashes stand still until they are released. */
    async function flood(handleOf: (guess: number) => string) {
      const db = { $queryRawUnsafe: (text: string, ...values: []) => world.db.sql(text, values) };
      const limits = createRateLimits({ db, settings: { RATE_LIMIT_ENABLED: true } } as any);
      const address = uniqueName('address');
      let release!: (isRight: boolean) => void;
      const held = new Promise<boolean>((resolve) => (release = resolve));
      const hash = vi.fn(() => held);
      const guesses = Promise.allSettled(
        Array.from({ length: 40 }, (_, guess) => limits.signIn(address, handleOf(guess), hash)),
      );
      await vi.waitFor(() => expect(hash).toHaveBeenCalled());
      return { limits, address, hash, guesses, release };
    }

    test('take one hash at a time, and hold up no other address', async () => {
      const { limits, hash, guesses, release } = await flood((guess) => `handle${guess}`);
      expect(await limits.signIn('elsewhere', 'real', async () => true)).toBe(true);
      expect(hash).toHaveBeenCalledTimes(1);
      release(false);
      await guesses;
      expect(hash).toHaveBeenCalledTimes(40);
    });

    test('at one handle cost ten hashes, and let a neighbour go ahead of them', async () => {
      const { limits, address, hash, guesses, release } = await flood(() => 'guessed');
      const hashesBefore = limits.hash(address, async () => hash.mock.calls.length);
      release(false);
      await guesses;
      expect([await hashesBefore, hash.mock.calls.length]).toEqual([1, 10]);
    });
  });
});

describe('catalog', () => {
  test('only its organizer changes an event', async () => {
    const id = await owner.createEvent();
    const stranger = await world.user();
    const change = { id, input: { priceCents: 1 } };
    expectRefusal(await stranger.b.request('UpdateEvent', change), 'FORBIDDEN');
    expectRefusal(await stranger.b.request('DeleteEvent', { id }), 'FORBIDDEN');
    expectRefusal(await world.b.client.request('UpdateEvent', change), 'UNAUTHENTICATED');
    expect((await stranger.b.data('Event', { id })).event).toMatchObject({
      ...NEW_EVENT,
      startsAt: '2090-05-01T23:00:00.000Z',
    });
    expect(await owner.a.data('DeleteEvent', { id })).toEqual({ deleteEvent: true });
    expect(await stranger.b.data('Event', { id })).toEqual({ event: null });
    expect(await owner.a.data('DeleteEvent', { id })).toEqual({ deleteEvent: false });
    expectRefusal(await owner.a.request('UpdateEvent', change), 'NOT_FOUND', 'id');
  });

  test('listings hold upcoming events, soonest first, 20 a page', async () => {
    const user = await world.user();
    await world.db.sql(
      `INSERT INTO events (organizer_id, title, city, starts_at)
       SELECT $1, n, 'Macapá', now() + n * interval '1 day' FROM generate_series(23, -1, -1) n`,
      [user.id],
    );
    await world.settle();
    const titles = async (page: number) => {
      const { events } = await world.b.client.data('Events', { city: 'Macapá', page });
      expect(events.totalCount).toBe(23);
      return events.items.map((item: any) => Number(item.title));
    };
    expect(await titles(1)).toEqual(Array.from({ length: 20 }, (_, n) => n + 1));
    expect([await titles(2), await titles(3)]).toEqual([[21, 22, 23], []]);
    expect((await user.b.data('Cities')).cities).toContainEqual({ name: 'Macapá', eventCount: 23 });
    await world.db.sql(`UPDATE events SET city = 'MACAPA' WHERE city = 'Macapá' AND title = '1'`);
    await world.settle();
    expect((await user.b.data('Cities')).cities).toContainEqual({ name: 'Macapá', eventCount: 23 });

    const first = (await user.b.data('MyEvents')).me.events;
    const second = (await user.b.data('MyEvents', { after: first.pageInfo.endCursor })).me.events;
    expect(new Set([...idsOf(first), ...idsOf(second)]).size).toBe(25);
    expect([first.pageInfo.hasNextPage, second.pageInfo.hasNextPage]).toEqual([true, false]);
  });

  test.each([
    ['São Luís', ['sao luis', '  SÃO \u00a0LUÍS ', 'São Luís'.normalize('NFD')]],
    ["Santa Bárbara d'Oeste", ['santa barbara d’oeste']],
    ['Łódź', ['LODZ']],
    ['Москва', ['МОСКВА']],
    ['서울', ['서울'.normalize('NFD')]],
    ['Nova \u{1E030}', ['NOVA \u{1E030}']],
    ['a:page=2 {b} %_*', ['A:PAGE=2 {B} %_*']],
  ])('%s is found however it is typed', async (city, spellings) => {
    await world.b.client.data('Events', { city });
    const id = await owner.createEvent({ city });
    for (const typed of spellings) {
      expect((await world.b.client.data('Events', { city: typed })).events.items).toMatchObject([
        { id, city },
      ]);
    }
  });

  test('Postgres and JavaScript give every city the same key', async () => {
    const letters = Array.from({ length: 0x52f }, (_, n) => String.fromCodePoint(n + 1));
    const unit = fc.constantFrom(...letters, ...Array.from(' \t\u00a0\u2003\u200b\ufeff’ẞǅ東한🎉'));
    const cities = [...letters, ...fc.sample(fc.string({ unit }), { seed: 1, numRuns: 2000 })];
    const rows = await world.db.sql('SELECT city_key(unnest($1::text[])) AS key', [cities]);
    expect(rows.map((row) => row.key)).toEqual(cities.map(cityKey));
  });

  test('they agree on every letter that Node would decompose or reorder, however new', async () => {
    const cities = [];
    for (let point = 0xa0; point < 0x30000; point++) {
      // Normalizing moves any combining mark past one of the two around it.
      const city = `\u0951${String.fromCodePoint(point)}\u0f71`;
      if (city.isWellFormed() && city.normalize('NFKD') !== city) cities.push(city);
    }
    const rows = await world.db.sql('SELECT city_key(unnest($1::text[])) AS key', [cities]);
    expect(cities.filter((city, index) => rows[index].key !== cityKey(city))).toEqual([]);
  });

  test.each([
    ['priceCents', -1],
    ['startsAt', '2090-02-30T20:00:00Z'],
    ['startsAt', '2090-05-01T20:00:00'],
    ['startsAt', '2090-05-01'],
    ['startsAt', '0001-01-01T00:00:00Z'],
    ['title', '   '],
    ['title', 'a\0b'],
    ['title', 'x'.repeat(201)],
    ['description', '\ud83d'],
    ['city', '\u200b'],
  ])('a bad %s (%#) is refused by name, and nothing is written', async (field, value) => {
    const id = await owner.createEvent();
    const before = await world.db.sql('SELECT * FROM events ORDER BY id');
    const input = { ...NEW_EVENT, description: 'Changed', [field]: value };
    expectRefusal(await owner.a.request('CreateEvent', { input }), 'BAD_USER_INPUT', field);
    expectRefusal(await owner.a.request('UpdateEvent', { id, input }), 'BAD_USER_INPUT', field);
    expect(await world.db.sql('SELECT * FROM events ORDER BY id')).toEqual(before);
  });

  test.each([
    ['Events', { page: 0 }, 'page'],
    ['Events', { city: 'a\0' }, 'city'],
    ['Event', { id: '1 OR 1=1' }, 'id'],
    ['UpdateEvent', { id: '1', input: { title: null } }, 'title'],
    ['Feed', { first: 101 }, 'first'],
    ['Feed', { after: 'nonsense' }, 'after'],
    ['Notifications', { first: 0 }, 'first'],
    ['HashtagPosts', { tag: 'a', after: 'f'.repeat(28) }, 'after'],
    ['SaveScrollPosition', { position: -1 }, 'position'],
    ['CreatePost', { input: { body: 'x'.repeat(2001) } }, 'body'],
    ['MarkRead', { ids: ['1', 'x'] }, 'ids'],
  ])('%s refuses a bad argument (%#) by name', async (name, variables, field) => {
    expectRefusal(await owner.a.request(name, variables), 'BAD_USER_INPUT', field);
  });

  test('odd but well-formed input is taken as meant', async () => {
    const title = '🎉'.repeat(200);
    const id = await owner.createEvent({
      title,
      startsAt: ' 2090-05-01t20:00-03:00',
      description: null,
    });
    expect((await owner.b.data('Event', { id: `00${id}` })).event).toMatchObject({
      id,
      title,
      description: '',
      startsAt: '2090-05-01T23:00:00.000Z',
    });
    for (const absent of ['0', '9'.repeat(30)]) {
      expect(await owner.b.data('Event', { id: absent })).toEqual({ event: null });
    }
  });

  test('a refusal is never counted as a hit, and a subscription is refused by name', async () => {
    expect((await owner.a.request('Event', { id: 'abc' })).cache).toBe('BYPASS');
    const { status, errors, cache } = await owner.a.request('subscription { changes }');
    expect([status, cache]).toEqual([400, 'BYPASS']);
    expect(errors?.[0].message).toBe('The schema has no subscription operations.');
  });

  test('a database error is logged, and the client sees no SQL or stack', async () => {
    await world.db.sql(`ALTER TABLE events ADD CONSTRAINT secret_rule CHECK (title <> 'Boom')`);
    const { errors } = await owner.a.request('CreateEvent', {
      input: { ...NEW_EVENT, title: 'Boom' },
    });
    expect(errors).toEqual([
      {
        message: 'Internal server error.',
        locations: expect.anything(),
        path: ['createEvent'],
        extensions: { code: 'INTERNAL_SERVER_ERROR' },
      },
    ]);
    await eventually(() => expect(world.a.logs()).toContain('secret_rule'));
  });
});
