import pg from 'pg';
import { createCache, type CacheOptions } from '../../src/index.js';
import { followSql } from '../../src/postgres/follow-sql.js';
import { defer, freshDatabase, type Database } from '../support/index.js';

export async function followedDatabase(ddl: string, tables?: string[]) {
  const db = await freshDatabase();
  await db.sql(ddl);
  await db.sql(followSql(tables));
  return db;
}

export type Cached = Awaited<ReturnType<typeof openCache>>;

/** A started cache on a pool of its own, with a record of what reaches Postgres through that pool. */
export async function openCache(
  db: Pick<Database, 'url'>,
  {
    config,
    Pool = pg.Pool,
    ...options
  }: CacheOptions<any> & { config?: pg.PoolConfig; Pool?: typeof pg.Pool } = {},
) {
  const raw = new Pool({ connectionString: db.url, ...config });
  raw.on('error', () => {});
  const sent: string[] = [];
  raw.on('connect', (client: any) => {
    // The cache's own connections are announced too.
    if (!(raw as any)._clients.includes(client)) return;
    const query = client.query.bind(client);
    client.query = (call: any, ...rest: unknown[]) => {
      const text = call.text ?? call;
      if (!text.includes('pg_my_temp_schema')) sent.push(text);
      return query(call, ...rest);
    };
  });
  const logs: string[] = [];
  const log = (message: string) => void logs.push(message);
  const cache = createCache<any>({ pool: raw, logger: { info: log, warn: log }, ...options });
  let closed: Promise<void> | undefined;
  const close = () => (closed ??= cache.stop().then(() => void raw.end().catch(() => {})));
  defer(close);
  await cache.start();

  /** Runs `task` as the resolvers of a query do. */
  const inQuery = <T>(task: () => PromiseLike<T>) => cache.run({}, async () => await task());
  return {
    cache,
    raw,
    pool: cache.pool,
    sent,
    logs,
    close,
    inQuery,
    read: async (text: string, values?: unknown[]): Promise<any[]> =>
      (await inQuery(() => cache.pool.query(text, values))).rows,
    /** How many statements reach Postgres while `task` runs. */
    async cost(task: () => PromiseLike<unknown>) {
      const before = sent.length;
      await task();
      return sent.length - before;
    },
    /** Waits until writes made elsewhere, and changes to the catalog, have been taken in. */
    async catchUp() {
      await cache.engine.catalog!.refresh();
      await cache.engine.freshness.settle();
      await cache.sqlCache!.whenCurrent();
    },
  };
}
