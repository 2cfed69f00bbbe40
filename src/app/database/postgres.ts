import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import type { Sql } from '../../index.js';
import type { Settings } from '../settings.js';
import { type Database, USE_UTC } from './database.js';
import { PrismaClient } from './prisma.js';
import { connectionOf, schemaOf } from './url.js';

// pg drops a broken connection and fails its query, so the error event needs no handling.
const ignore = () => {};

function createPool(config: pg.PoolConfig): pg.Pool {
  const pool = new pg.Pool({
    application_name: 'frescor',
    connectionTimeoutMillis: 10_000,
    idleTimeoutMillis: 60_000,
    keepAlive: true,
    // PgBouncer refuses this as a start-up option, but carries a SET to every server connection.
    // oxlint-disable-next-line typescript/no-misused-promises -- pg awaits it, whatever its types say
    onConnect: (client) => client.on('error', ignore).query(USE_UTC),
    ...config,
  });
  return pool.on('error', ignore);
}

function sqlOn(connection: pg.Pool | pg.PoolClient): Sql {
  return async (text, values) => (await connection.query(text, values)).rows;
}

/** Connects at the first query. No statement is named, so PgBouncer's transaction mode is safe. */
export function openPostgres({ DATABASE_URL, DATABASE_POOL_SIZE }: Settings): Database {
  const schema = schemaOf(DATABASE_URL ?? '') ?? 'public';
  if (schema !== 'public') {
    throw new Error(
      `DATABASE_URL asks for the schema "${schema}", but the API keeps its tables in "public". Remove schema= from it, and give the API a database of its own.`,
    );
  }
  const connection = DATABASE_URL ? connectionOf(DATABASE_URL) : {};
  const pool = createPool({ ...connection, max: DATABASE_POOL_SIZE });
  const controlPool = createPool({ ...connection, max: 2, query_timeout: 5000 });
  const prisma = new PrismaClient({ adapter: new PrismaPg(pool), errorFormat: 'minimal' });

  return {
    prisma,
    controlSql: sqlOn(controlPool),

    async transaction(work) {
      const client = await pool.connect();
      try {
        await client.query('BEGIN');
        const result = await work({ sql: sqlOn(client), script: (text) => client.query(text) });
        await client.query('COMMIT');
        client.release();
        return result;
      } catch (error) {
        // Closing the connection rolls back, and works even when it is the connection that failed.
        client.release(true);
        throw error;
      }
    },

    async close() {
      await prisma.$disconnect();
      await Promise.all([pool.end(), controlPool.end()]);
    },
  };
}
