import { buildSchema } from 'graphql';
import { createCache, directives, followTable } from '../../src/index.js';
import type { CacheOptions } from '../../src/options.js';
import { defer, eventually, type Database } from '../support/index.js';

export const items = followTable({ table: 'items', tags: ['item:{id}'], ignore: ['views'] });

export async function readItem(db: Pick<Database, 'sql'>, id: number): Promise<string> {
  const rows = await db.sql(
    `SELECT (to_jsonb(items) - 'views')::text AS row FROM items WHERE id = $1 ORDER BY 1`,
    [id],
  );
  return rows.map(({ row }) => row).join();
}

/** A cache of each item's whole row, as text, with the default prefix. */
export async function cacheItems(db: Pick<Database, 'sql'>, options: CacheOptions<object> = {}) {
  const logger = { info() {}, warn() {} };
  const cache = createCache<object>({ sql: db.sql, tables: [items], logger, ...options });
  let loads = 0;
  const loaderOf = (name: string, tags: string[]) =>
    cache.loader({
      name,
      tags,
      serves: [`Query.${name}`],
      loadOne(id: number) {
        loads++;
        return readItem(db, id);
      },
    });
  const [tagged, untagged] = [loaderOf('tagged', ['item:{id}']), loaderOf('untagged', [])];
  const hint = 'String @cacheControl(maxAge: 3600)';
  await cache.start(buildSchema(`${directives} type Query { tagged: ${hint} untagged: ${hint} }`));
  defer(() => cache.stop());

  const read = (id: number) => cache.run({}, (context) => tagged.load(context, id));
  async function isCached(id: number) {
    await read(id);
    const before = loads;
    await read(id);
    return loads === before;
  }
  return {
    cache,
    read,
    isCached,
    /** Only its lifetime, or a change of database, ends this entry. */
    readUntagged: (id: number) => cache.run({}, (context) => untagged.load(context, id)),
    loads: () => loads,
    untilCaching: () =>
      eventually(async () => {
        const { redis, outbox } = cache.status();
        const ready = outbox === 'current' && (redis === 'none' || redis === 'trusted');
        if (!ready || !(await isCached(1)))
          throw new Error(`Not caching: ${JSON.stringify(cache.status())}`);
      }),
  };
}
