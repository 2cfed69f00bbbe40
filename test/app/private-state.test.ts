import { beforeAll, describe, expect, test } from 'vitest';
import { type Client, eventually } from '../support/index.js';
import { expectRefusal, idsOf, nodesOf, startWorld, type World } from './world.js';

const DRAFTS = '{ session { drafts { key body } } }';

let world: World;

beforeAll(async () => {
  world = await startWorld();
});

const sessionOn = async (client: Client) => (await client.data('Session')).session;
const inboxOn = async (client: Client, page = {}) =>
  (await client.data('Notifications', page)).notifications;

describe('notifications', () => {
  test('a follow, a like and a mention notify once, and are cached before they are read', async () => {
    const [owner, actor] = [await world.user(), await world.user()];
    const id = await owner.post(`Talking to myself, @${owner.handle}`);
    await owner.a.data('LikePost', { id });
    expect(await owner.b.data('UnreadCount')).toEqual({ unreadNotificationCount: 0 });
    for (const _ of [1, 2]) {
      await actor.a.data('Unfollow', { userId: owner.id });
      await actor.a.data('Follow', { userId: owner.id });
      await actor.a.data('LikePost', { id });
    }
    await actor.post(`Mail me@${owner.handle}.com`);
    await actor.post(`Hi @${owner.handle.toUpperCase()}, @${owner.handle} and @nobody`);

    expect(await owner.b.request('UnreadCount')).toMatchObject({
      cache: 'HIT',
      data: { unreadNotificationCount: 3 },
    });
    expect(nodesOf(await inboxOn(owner.b))).toMatchObject(
      ['MENTION', 'LIKE', 'FOLLOW'].map((kind) => ({ kind, read: false, actor: { id: actor.id } })),
    );
    expect((await inboxOn(actor.b)).edges).toEqual([]);
    expectRefusal(await world.b.client.request('Notifications'), 'UNAUTHENTICATED');
  });

  test('are paged, and marked as read by their owner alone', async () => {
    const [owner, actor] = [await world.user(), await world.user()];
    for (const _ of [1, 2, 3]) await actor.post(`@${owner.handle}`);
    const first = await inboxOn(owner.b, { first: 2 });
    const rest = await inboxOn(owner.b, { after: first.pageInfo.endCursor });
    const ids = [...idsOf(first), ...idsOf(rest)];
    expect(new Set(ids).size).toBe(3);

    const mark = async (client: Client, which?: string[]) =>
      (await client.data('MarkRead', { ids: which })).markNotificationsRead;
    expect([
      await mark(actor.a, ids),
      await mark(owner.a, []),
      await mark(owner.a, [ids[1]!]),
    ]).toEqual([0, 0, 1]);
    expect(nodesOf(await inboxOn(owner.b)).map((node: any) => node.read)).toEqual([
      false,
      true,
      false,
    ]);
    expect(await mark(owner.a)).toBe(2);
    expect(await owner.b.data('UnreadCount')).toEqual({ unreadNotificationCount: 0 });
  });
});

describe('sessions', () => {
  test('a draft is private, kept as sent, and cached before it is read', async () => {
    const [owner, other] = [await world.user(), await world.user()];
    const draft = { key: '__proto__', body: '  "Olá" \\ \n' };
    await owner.a.data('SaveDraft', draft);
    expect(await owner.b.request(DRAFTS)).toMatchObject({
      cache: 'HIT',
      data: { session: { drafts: [draft] } },
    });
    expect(await sessionOn(other.b)).toEqual({ scrollPosition: 0, drafts: [] });
    expectRefusal(await world.b.client.request('Session'), 'UNAUTHENTICATED');
    await owner.a.data('DeleteDraft', { key: draft.key });
    expect((await owner.b.data(DRAFTS)).session.drafts).toEqual([]);
  });

  test('of two writers, the one that stores last does not leave the older draft', async () => {
    const owner = await world.user();
    const hold = world.proxy.holdReply(/jsonb_each/);
    const slow = owner.a.data('SaveDraft', { key: 'k', body: 'older' });
    await hold.reached;
    const fast = owner.b.data('SaveDraft', { key: 'k', body: 'newer' });
    await eventually(async () =>
      expect(
        await world.db.sql(`SELECT FROM sessions WHERE drafts->'k'->>'body' = 'newer'`),
      ).toHaveLength(1),
    );
    hold.release();
    await Promise.all([slow, fast]);
    for (const client of [owner.a, owner.b]) {
      expect((await sessionOn(client)).drafts).toEqual([{ key: 'k', body: 'newer' }]);
    }
  });

  test('concurrent writers stop at 50 drafts, which can still be edited', async () => {
    const owner = await world.user();
    const answers = await Promise.all(
      Array.from({ length: 52 }, (_, n) =>
        (n % 2 ? owner.a : owner.b).request('SaveDraft', { key: `${n}`, body: '' }),
      ),
    );
    const refused = answers.filter(({ errors }) => errors);
    expect(refused).toHaveLength(2);
    expectRefusal(refused[0]!, 'LIMIT_EXCEEDED');
    const { drafts } = await sessionOn(owner.b);
    const edited = await owner.a.data('SaveDraft', { key: drafts[0].key, body: 'Edited' });
    expect(edited.saveDraft.drafts).toEqual(drafts.with(0, { key: drafts[0].key, body: 'Edited' }));
  });

  test('a read slides the expiry, and an expired session does not come back', async () => {
    const owner = await world.user();
    const expireIn = async (time: string) => {
      await world.db.sql('UPDATE sessions SET expires_at = now() + $2 WHERE user_id = $1', [
        owner.id,
        time,
      ]);
      await world.settle();
    };
    await owner.a.data('SaveDraft', { key: 'old', body: '' });
    await expireIn('1 hour');
    expect((await owner.b.data(DRAFTS)).session.drafts).toHaveLength(1);
    const slid = `SELECT FROM sessions WHERE user_id = $1 AND expires_at > now() + '30 days'`;
    expect(await world.db.sql(slid, [owner.id])).toHaveLength(1);

    await expireIn('-1 s');
    expect((await sessionOn(owner.b)).drafts).toEqual([]);
    const { saveDraft } = await owner.a.data('SaveDraft', { key: 'new', body: '' });
    expect(saveDraft.drafts).toEqual([{ key: 'new', body: '' }]);
  });

  test('a scroll position shows at once on another replica, and the last one is saved', async () => {
    const owner = await world.user();
    world.proxy.reset();
    for (let position = 30; position > 0; position--) {
      const [writer, reader] = position % 2 ? [owner.a, owner.b] : [owner.b, owner.a];
      await writer.data('SaveScrollPosition', { position });
      expect((await sessionOn(reader)).scrollPosition).toBe(position);
    }
    await eventually(async () =>
      expect(
        await world.db.sql('SELECT scroll_position FROM sessions WHERE user_id = $1', [owner.id]),
      ).toEqual([{ scroll_position: 1 }]),
    );
    expect(world.proxy.dataQueries(/INSERT INTO sessions/).length).toBeLessThan(15);
  });
});

describe('write-behind', () => {
  const view = (client: Client, id: string, times: number) =>
    client.data(
      `mutation { ${Array.from({ length: times }, (_, n) => `v${n}: recordEventView(id: ${id})`).join(' ')} }`,
    );
  const savedViews = async (id: string) =>
    Number((await world.db.sql('SELECT view_count FROM events WHERE id = $1', [id]))[0].view_count);

  test('10,000 views cost a few statements, and leave the event cached', async () => {
    const id = await (await world.user()).createEvent();
    await world.b.client.data('Event', { id });
    world.proxy.reset();
    const started = Date.now();
    for (let round = 0; round < 100; round++) {
      await Promise.all([view(world.a.client, id, 50), view(world.b.client, id, 50)]);
    }
    const seconds = Math.ceil((Date.now() - started) / 1000);
    await eventually(async () => expect(await savedViews(id)).toBe(10_000));
    expect(world.proxy.dataQueries(/events/).length).toBeLessThanOrEqual(2 * (seconds + 1));
    expect((await world.b.client.request('Event', { id })).cache).toBe('HIT');
    expect((await world.b.client.data('EventViews', { id })).event.viewCount).toBe(10_000);
    expect(await world.a.client.data('RecordEventView', { id: '0' })).toEqual({
      recordEventView: false,
    });
  });

  test('a batch whose reply is lost is not counted twice, and shutdown saves the rest', async () => {
    const owner = await world.user();
    const id = await owner.createEvent();
    const replica = await world.replica();
    const hold = world.proxy.holdReply(/INSERT INTO view_batches/);
    await view(replica.client, id, 3);
    await hold.reached;
    await eventually(async () => expect(await savedViews(id)).toBe(3));
    world.proxy.cut();
    hold.release();
    await eventually(() =>
      replica.client.as(owner.token).data('SaveScrollPosition', { position: 77 }),
    );
    await view(replica.client, id, 2);

    expect((await replica.stop()).code).toBe(0);
    expect(await savedViews(id)).toBe(5);
    expect(await world.db.sql('SELECT FROM sessions WHERE scroll_position = 77')).toHaveLength(1);
  });
});

test('an acknowledged draft survives the loss of Redis and of its replica', async () => {
  const owner = await world.user();
  await sessionOn(owner.b);
  await owner.a.data('SaveDraft', { key: 'k', body: 'Safe' });
  await Promise.all([world.a.kill(), world.redis.kill()]);
  await eventually(async () =>
    expect((await sessionOn(owner.b)).drafts).toEqual([{ key: 'k', body: 'Safe' }]),
  );
});
