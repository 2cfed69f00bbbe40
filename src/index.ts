export { followTable, type FollowedTable, type TableDeclaration } from './postgres/follow-table.js';
export type { Sql } from './postgres/sql.js';
export { dropOutboxSql, outboxSql } from './postgres/outbox-sql.js';
export { parseRedisUrl } from './redis/url.js';
export { directives } from './graphql/directives.js';
export { createCache, type ApolloOptions, type Cache, type Run } from './cache.js';
export type { Loader } from './graphql/loaders/loader.js';
export type {
  BatchLoaderOptions,
  LoaderOptions,
  SingleLoaderOptions,
} from './graphql/loaders/options.js';
export type { Scratch, ScratchOptions } from './graphql/scratch.js';
export type { LimitOptions } from './graphql/limits/limits.js';
export type { EngineStatus as CacheStatus } from './engine/engine.js';
export type { Logger } from './common/logger.js';
export type { CacheOptions } from './options.js';
export type { Hint, Overrides } from './graphql/policy/hints.js';
export * from './cdn/exports.js';
export { explain } from './explain.js';
export * from './explain/exports.js';
export * from './operator/exports.js';
export type { HandlerOptions } from './hosts/http/handler.js';
export { useFrescor, type EnvelopOptions, type EnvelopPlugin } from './hosts/envelop.js';
export { graphqlWsOptions, type GraphqlWsOptions } from './hosts/graphql-ws.js';
export { fastifyRoute, type FastifyRouteOptions } from './hosts/http/fastify.js';
