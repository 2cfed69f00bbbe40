export { followTable, type FollowedTable } from './cache/outbox/follow-table.js';
export type { Sql } from './cache/outbox/outbox.js';
export { dropOutboxSql, outboxSql } from './cache/outbox/tables.js';
export { parseRedisUrl } from './cache/redis/url.js';
export { directives } from './graphql/directives.js';
export { createCache, type Cache } from './graphql/cache.js';
export type { Loader } from './graphql/loader.js';
export type { CacheOptions } from './graphql/options.js';
export type { Overrides } from './graphql/policy/hints.js';
