import { createHash, randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import {
  type Answer,
  type Env,
  eventually,
  freshDatabase,
  startRedis,
  startReplica,
  startSqlProxy,
} from '../support/index.js';

export type World = Awaited<ReturnType<typeof startWorld>>;
export type User = Awaited<ReturnType<World['user']>>;

export const EVENT_ROWS = /FROM "public"."events"/;

export const NEW_EVENT = {
  title: 'Roda de samba',
  description: 'Outdoors',
  city: 'Recife',
  startsAt: '2090-05-01T20:00:00-03:00',
  priceCents: 100,
};

let names = 0;
export const uniqueName = (prefix: string) => `${prefix}${++names}`;

export const nodesOf = (connection: any) => connection.edges.map((edge: any) => edge.node);
export const idsOf = (connection: any): string[] => nodesOf(connection).map((node: any) => node.id);

export function expectRefusal({ errors }: Answer, code: string, field?: string) {
  expect(errors?.[0].extensions).toMatchObject({ code, ...(field && { field }) });
  if (field) expect(errors?.[0].message).toContain(field);
}

/** Two replicas on one Redis and an empty database, whose statements pass through a proxy. */
export async function startWorld(settings: Env = {}) {
  const [db, redis] = await Promise.all([freshDatabase(), startRedis()]);
  const proxy = await startSqlProxy(db.url);
  // The audit sends queries of its own at any moment, and tests count queries.
  const env = {
    DATABASE_URL: proxy.url,
    REDIS_URL: redis.url,
    CACHE_AUDITS_PER_MINUTE: '0',
    ...settings,
  };
  const [a, b] = await Promise.all([startReplica(env), startReplica(env)]);

  /** Any mutation relays the outbox, so after this every replica knows of earlier plain SQL. */
  const settle = () => a.client.data('SignOut');

  /** A signed-in user, with a client on each replica. It skips the slow password hash. */
  async function user() {
    const [handle, token] = [uniqueName('user'), randomUUID()];
    const [{ id }] = await db.sql(
      `WITH account AS (INSERT INTO users (handle, display_name) VALUES ($1, $1) RETURNING id)
       INSERT INTO tokens SELECT $2, id, now() + '1 day' FROM account RETURNING user_id AS id`,
      [handle, createHash('sha256').update(token).digest('hex')],
    );
    await settle();
    const [onA, onB] = [a.client.as(token), b.client.as(token)];
    return {
      id: id as string,
      handle,
      token,
      a: onA,
      b: onB,
      createEvent: async (fields = {}): Promise<string> =>
        (await onA.data('CreateEvent', { input: { ...NEW_EVENT, ...fields } })).createEvent.id,
      post: async (body = 'Hello', eventId?: string): Promise<string> =>
        (await onA.data('CreatePost', { input: { body, eventId } })).createPost.id,
    };
  }

  /** A replica learns of a flush when it next renews its lease, which a read of its own reveals. */
  async function flush() {
    const probes = [a, b].map(({ client }) => {
      const query = `{ userByHandle(handle: "${uniqueName('nobody')}") { id } }`;
      return async () => (await client.request(query)).cache;
    });
    for (const probe of probes) await eventually(async () => expect(await probe()).toBe('HIT'));
    await redis.command('FLUSHALL');
    for (const probe of probes) await eventually(async () => expect(await probe()).toBe('MISS'));
  }

  const replica = (changes: Env = {}) => startReplica({ ...env, ...changes });
  return { db, redis, proxy, a, b, replica, settle, flush, user };
}
