import type { Pool, PoolConfig } from 'pg';
import type { Sql } from '../postgres/sql.js';
import { AS_TEXT } from './call.js';

export interface OwnPool {
  /** The app's. */
  readonly pool: Pool;
  readonly sql: Sql;
  end(): Promise<void>;
}

/** Connections like the app's, for the cache's own use. Its polls must not queue behind the app. */
export function ownPool(pool: Pool, sql?: Sql): OwnPool {
  if (typeof pool?.connect !== 'function' || typeof pool.totalCount !== 'number') {
    throw new TypeError(
      'Expected `pool` to be a pg.Pool, such as new pg.Pool({ connectionString }).',
    );
  }
  if (sql) throw new TypeError('Expected no `sql` beside `pool`, which reaches the outbox itself.');
  if (overrides(pool, 'query')) {
    throw new TypeError(
      "Expected `pool` to have pg's own `query`, which the cache stands in for. Put your wrapper round `cache.pool`.",
    );
  }
  let own: Pool | undefined;
  const open = () => {
    // pg hides the password from spreading.
    const { options } = pool;
    const config = {
      ...options,
      password: options.password,
      min: 0,
      max: 2,
      allowExitOnIdle: true,
    };
    const opened = new (pool.constructor as new (config: PoolConfig) => Pool)(config);
    // The app's listeners may set the role or the search path.
    opened.on('connect', (client) => pool.emit('connect', client));
    // A lost connection is replaced, and the poll reports a database that stays away.
    opened.on('error', () => {});
    return opened;
  };
  return {
    pool,
    sql: async (text, values) =>
      (await (own ??= open()).query({ text, values, types: AS_TEXT })).rows,
    end: async () => (own?.ending === false ? own.end() : undefined),
  };
}

/** Whether the pool, or a class of the app's, has a method in the place of pg's. */
export function overrides(pool: Pool, method: 'connect' | 'query'): boolean {
  let definitions = 0;
  for (let link: object | null = pool; link; link = Reflect.getPrototypeOf(link)) {
    if (Object.hasOwn(link, method)) definitions++;
  }
  return definitions > 1;
}
