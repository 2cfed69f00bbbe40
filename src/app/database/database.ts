import type { Sql } from '../../index.js';
import type { PrismaClient } from './prisma.js';

/** Prisma's adapters read and write times as if every session were in UTC. */
export const USE_UTC = "SET TIME ZONE 'UTC'";

export interface Transaction {
  sql: Sql;
  /** Runs several statements, without parameters. */
  script: (text: string) => Promise<unknown>;
}

/** Postgres, or the demo's PGlite. */
export interface Database {
  prisma: PrismaClient;
  /** For the outbox and health checks, which must never queue behind slow queries. */
  controlSql: Sql;
  transaction<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}
