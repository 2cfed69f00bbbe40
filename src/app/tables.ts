import { accountTables } from './accounts/tables.js';
import { catalogTables } from './catalog/tables.js';
import { feedTables } from './feed/tables.js';
import { notificationTables } from './notifications/tables.js';
import { sessionTables } from './sessions/tables.js';

/** After changing one, put its part of `frescor schema --triggers` in a new migration. */
export const tables = [
  ...accountTables,
  ...catalogTables,
  ...feedTables,
  ...sessionTables,
  ...notificationTables,
];
