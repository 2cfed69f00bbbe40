export { followTable, type FollowedTable } from './cache/outbox/follow-table.js';
export type { Sql } from './cache/outbox/outbox.js';
export { dropOutboxSql, outboxSql } from './cache/outbox/tables.js';
export { parseRedisUrl } from './cache/redis/url.js';
export { directives } from './graphql/directives.js';
