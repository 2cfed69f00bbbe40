import type { GraphQLSchema } from 'graphql';
import type { Clock } from '../common/clock.js';
import type { Logger } from '../common/logger.js';
import type { Operation } from '../graphql/operation.js';
import type { Outcome } from '../engine/read-set.js';
import type { Operations } from '../graphql/operations.js';
import type { ResponseCache } from '../graphql/responses.js';
import type { Validity } from '../graphql/validity.js';

export type CacheHeaders = Record<string, string> & { 'cache-control': string };

/** What browsers and CDNs may keep. */
export interface HttpCaching {
  /** The headers of a response that holds at `now`. With no validity, nothing may be kept. */
  headersAt(now: number, validity: Validity | undefined, method: string | undefined): CacheHeaders;
  /** For a response that another server sends, and may add a cookie to. It is never shared. */
  headers(validity: Validity | undefined, method: string | undefined): CacheHeaders;
  /** Withdraws the validity of a response that could reach a CDN after its own purge. */
  unlessOvertaken(validity: Validity | undefined, method: string | undefined): Validity | undefined;
  /**
   * For a GET that cannot be kept this time but may be the next, if the CDN needs other headers
   * than `NEVER_KEEP` for that. There is no operation if a persisted query was not found.
   */
  headersOfFailure(operation?: Operation): CacheHeaders | undefined;
  /** Whether the CDN would keep apart responses that vary on these headers. */
  keepsApart(vary: string): boolean;
  /** The response's tags as its CDN reads them. */
  keysOf(validity: Validity): string;
}

/** A cache, as `createCache` returns it. */
export interface Hosted {
  start(schema: GraphQLSchema): Promise<void>;
  stop(): Promise<void>;
}

/** All that a host knows of the cache. */
export interface HostParts extends Hosted {
  readonly operations: Operations;
  readonly responses: ResponseCache;
  readonly caching: HttpCaching;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Whether it is running with this schema already. */
  isServing(schema: GraphQLSchema): boolean;
  /** Starts the cache if need be, and says whether requests on this schema may be cached. */
  serves(schema: GraphQLSchema): Promise<boolean>;
}

export function partsOf(cache: Hosted): HostParts {
  if ('operations' in Object(cache)) return cache as HostParts;
  throw new TypeError('Expected the cache that createCache returns.');
}

const BEST_TO_WORST: Outcome[] = ['HIT', 'STALE', 'BYPASS', 'MISS'];

/** The operations of a batch share one `X-Cache` header. */
export const worstOf = (outcomes: readonly (string | undefined)[]): Outcome =>
  BEST_TO_WORST.findLast((one) => outcomes.includes(one)) ?? 'BYPASS';

/** Fastly ignores `no-store`, and would keep the response for its default lifetime. */
export const NEVER_KEEP = 'private, no-store';
