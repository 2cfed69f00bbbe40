// A table, and engines that read it, for tests that force one exact history.
import { randomUUID } from 'node:crypto';
import { beforeAll, beforeEach, expect } from 'vitest';
import { Engine, type EngineOptions } from '../../src/engine/engine.js';
import type { Policy } from '../../src/engine/entry.js';
import type { Admission } from '../../src/freshness/admission.js';
import { Outbox } from '../../src/postgres/outbox.js';
import { RedisBudget } from '../../src/redis/budget.js';
import type { Source } from '../../src/engine/source.js';
import { followTable, outboxSql } from '../../src/index.js';
import {
  defer,
  eventually,
  freshDatabase,
  startRedis,
  type Database,
  type RedisServer,
} from '../support/index.js';
import { TestClock } from './clock.js';

export const notes = followTable({ table: 'notes', tags: ['note:{id}'] });

export const seconds = (maxAge: number, staleWhileRevalidate = 0, staleIfError = 0): Policy => ({
  label: 'test',
  maxAge: maxAge * 1000,
  staleWhileRevalidate: staleWhileRevalidate * 1000,
  staleIfError: staleIfError * 1000,
});

export function signal() {
  let fire!: () => void;
  const fired = new Promise<void>((resolve) => (fire = resolve));
  return { fire, fired };
}

/** Queries that a test can count, fail, or hold after they have run. */
export function watchQueries(run: Database['sql']) {
  const holds: { pattern: RegExp; reach(): void; released: Promise<void> }[] = [];
  const watched = {
    count: 0,
    failing: false,
    sql: async (text: string, values?: unknown[]) => {
      watched.count++;
      if (watched.failing) throw new Error('The database is away');
      const index = holds.findIndex(({ pattern }) => pattern.test(text));
      const [hold] = index < 0 ? [] : holds.splice(index, 1);
      const rows = await run(text, values);
      hold?.reach();
      await hold?.released;
      return rows;
    },
    hold(pattern = /SELECT/) {
      const [reached, released] = [signal(), signal()];
      holds.push({ pattern, reach: reached.fire, released: released.fired });
      defer(released.fire);
      return { reached: reached.fired, release: released.fire };
    },
  };
  return watched;
}

/** A busy machine must not open the breaker in a test that counts queries. Cuts still do. */
export function neverTimeOut(engine: Engine) {
  const link = engine.redis?.relay.link;
  if (!link) return;
  const wait = link.wait.bind(link);
  link.wait = (_budget, reply) => wait(new RedisBudget(-Infinity), reply);
}

/** Runs the engine's probes until its breaker is in this state. */
export function untilRedisIs(state: 'trusted' | 'open', engine: Engine) {
  return eventually(() => {
    if (
      state === 'trusted' &&
      engine.status().redis === 'open' &&
      engine.clock instanceof TestClock
    ) {
      engine.clock.advance(500);
    }
    expect(engine.status().redis).toBe(state);
  });
}

/** Resolves once Redis has run every command that the engine has sent. */
export const flushed = (engine: Engine) => engine.tryRedis((redis) => redis.ping());

/** Prunes as if the time for which rows are kept had passed since the last pruning. */
export function pruneNow({ sql }: Database) {
  const hurried = (text: string) => sql(text.replace(/interval '.*?'/, `interval '0'`));
  return new Outbox(hurried, '').prune();
}

/** One Postgres database and one Redis for the file, and a new prefix and clock for each test. */
export function useServers(setUp: string, reset: string) {
  const servers = {} as { db: Database; redis: RedisServer; prefix: string; clock: TestClock };
  beforeAll(async () => {
    [servers.db, servers.redis] = await Promise.all([freshDatabase(), startRedis()]);
    await servers.db.sql(outboxSql + setUp);
  });
  beforeEach(async () => {
    servers.prefix = randomUUID().slice(0, 8);
    servers.clock = new TestClock();
    await servers.db.sql(reset);
  });
  return servers;
}

export function useNotes() {
  const servers = useServers(
    `CREATE TABLE notes (id int PRIMARY KEY, text text); ${notes.sql}`,
    `DELETE FROM notes; INSERT INTO notes SELECT n, 'old' FROM generate_series(1, 5) n`,
  );
  const update = (id: number, text: string) =>
    servers.db.sql('UPDATE notes SET text = $2 WHERE id = $1', [id, text]);

  async function startEngine(options: EngineOptions = {}, overrides: Partial<Source<number>> = {}) {
    const { db, redis, prefix, clock } = servers;
    const [queries, polls] = [watchQueries(db.sql), watchQueries(db.sql)];
    const base = { redis: redis.url, sql: polls.sql, tables: [notes], prefix, clock };
    const engine = new Engine({ ...base, ...options });
    neverTimeOut(engine);
    defer(() => engine.stop());
    await engine.start('v1');
    if (engine.redis) await untilRedisIs('trusted', engine);

    const source: Source<number> = {
      name: 'note',
      retention: 0,
      tagsOf: (id) => [`note:${id}`],
      async load(ids) {
        const rows = await queries.sql('SELECT * FROM notes WHERE id = ANY($1)', [ids]);
        return ids.map((id) => rows.find((row) => row.id === id)?.text ?? null);
      },
      ...overrides,
    };
    /** One request for one note. */
    async function request(id: number, policy = seconds(3600), admission?: Admission) {
      const reading = engine.begin(admission ?? (await engine.freshness.barrier()));
      const want = { key: `note:${id}`, argument: id, policy };
      const hit = engine.reader.peek(want.key, policy, reading);
      const [value] = hit ? [hit.value] : await engine.reader.read(source, [want], reading);
      await flushed(engine);
      return { value, reading, tier: reading.reads[0]?.tier, outcome: reading.outcome };
    }
    return {
      engine,
      queries,
      polls,
      source,
      request,
      read: async (id: number, policy?: Policy) => (await request(id, policy)).value,
      /** The same, as a host reads: under the lease, if one is held. */
      serve: async (id: number) =>
        (await request(id, undefined, engine.freshness.admitNow())).value,
      /** What a mutation does. */
      async write(id: number, text: string) {
        await update(id, text);
        await engine.freshness.settle();
      },
    };
  }
  return { servers, update, startEngine };
}
