import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { PGlite, type Transaction } from '@electric-sql/pglite';
import type { Sql } from '../../index.js';
import { type Database, USE_UTC } from '../database/database.js';
import { PrismaClient } from '../database/prisma.js';
import { lockFolder } from './lock.js';
import { PrismaPGlite } from './pglite-adapter.js';

/** Builds the data folder under another name, so that an interrupted first start leaves none. */
async function initialize(dataFolder: string): Promise<void> {
  const unfinished = `${dataFolder}.new`;
  rmSync(unfinished, { recursive: true, force: true });
  await (await PGlite.create(unfinished)).close();
  renameSync(unfinished, dataFolder);
}

function sqlOn(connection: PGlite | Transaction): Sql {
  return async (text, values) =>
    (await connection.query<Record<string, unknown>>(text, values)).rows;
}

/** Postgres inside this process. PGlite would let two processes corrupt one folder, hence the lock. */
export async function openPglite(demoFolder: string): Promise<Database> {
  const folder = resolve(demoFolder);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const unlock = await lockFolder(folder);
  const dataFolder = join(folder, 'postgres');
  if (!existsSync(dataFolder)) await initialize(dataFolder);
  const pglite = await PGlite.create(dataFolder);
  await pglite.exec(USE_UTC);
  const prisma = new PrismaClient({ adapter: new PrismaPGlite(pglite), errorFormat: 'minimal' });

  return {
    prisma,
    controlSql: sqlOn(pglite),
    transaction: (work) =>
      pglite.transaction((inside) =>
        work({ sql: sqlOn(inside), script: (text) => inside.exec(text) }),
      ),
    async close() {
      await prisma.$disconnect();
      await pglite.close();
      await unlock();
    },
  };
}
