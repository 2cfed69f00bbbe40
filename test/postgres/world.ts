import { EventEmitter } from 'node:events';
import type { EngineEvents } from '../../src/common/events.js';
import type { FollowedTable } from '../../src/index.js';
import { Catalog } from '../../src/postgres/catalog.js';
import { Outbox } from '../../src/postgres/outbox.js';
import type { Database } from '../support/index.js';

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
