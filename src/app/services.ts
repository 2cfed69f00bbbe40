import type { Logger } from 'pino';
import type { Cache } from '../index.js';
import type { Context } from './context.js';
import type { PrismaClient } from './database/prisma.js';
import type { Settings } from './settings.js';

/** What every feature is built from. */
export interface Services {
  db: PrismaClient;
  cache: Cache<Context>;
  settings: Settings;
  logger: Logger;
}
