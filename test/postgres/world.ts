import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import pg from 'pg';
import { beforeAll, beforeEach } from 'vitest';
import type { EngineEvents } from '../../src/common/events.js';
import { dropOutboxSql, type FollowedTable } from '../../src/index.js';
import { Catalog } from '../../src/postgres/catalog.js';
import { Outbox } from '../../src/postgres/outbox.js';
import { defer, freshDatabase, type Database } from '../support/index.js';

/** The tags that a replica's poll finds after this has run. */
export async function emittedBy(db: Database, run: string | (() => unknown), values?: unknown[]) {
  const outbox = new Outbox(db.sql, 'test');
  const { cursor } = await outbox.read(undefined);
  await (typeof run === 'string' ? db.sql(run, values) : run());
  return [...new Set([...(await outbox.read(cursor)).changes.values()].flat())].toSorted();
}

/** A catalog with no cache behind it, and a record of what it asks for. */
export async function startCatalog(db: Pick<Database, 'sql'>, tables: FollowedTable[] = []) {
  const events: EngineEvents = new EventEmitter();
  const suspended = new Set<string>();
  const catalog = new Catalog({
    sql: db.sql,
    tables,
    outboxOptional: false,
    clock: Date,
    events,
    invalidations: {
      suspend: (tag) => suspended.add(tag),
      resume: (tag) => suspended.delete(tag),
      drop() {},
    },
    invalidate: async () => true,
  });
  await catalog.start();
  return { catalog, events, suspended };
}

/** One database for the file, emptied before each test. */
export function useDatabase() {
  const db = {} as Database;
  beforeAll(async () => void Object.assign(db, await freshDatabase()));
  beforeEach(async () => {
    await db.sql(`${dropOutboxSql} DROP SCHEMA public CASCADE; CREATE SCHEMA public`);
  });
  return db;
}

/** A role with no rights, and a connection of its own to the database. */
export async function createRole(db: Database) {
  const name = `role_${randomUUID().slice(0, 8)}`;
  await db.sql(`CREATE ROLE ${name} LOGIN`);
  const url = db.url.replace('//postgres@', `//${name}@`);
  const client = new pg.Client(url);
  await client.on('error', () => {}).connect();
  defer(() => client.end());
  const sql: Database['sql'] = async (text, values) => (await client.query(text, values)).rows;
  return { name, url, sql };
}

export async function majorVersion(db: Database): Promise<number> {
  const [{ server_version }] = await db.sql('SHOW server_version');
  return Number.parseInt(server_version);
}
