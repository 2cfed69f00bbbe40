import type { Pool } from 'pg';
import type { CdnOptions } from './cdn/options.js';
import type { Logger } from './common/logger.js';
import type { EngineOptions } from './engine/engine.js';
import type { ContextOptions } from './graphql/context/roles.js';
import type { LimitOptions } from './graphql/limits/limits.js';
import type { PlanOptions } from './graphql/policy/plan.js';

export interface CacheOptions<Context> extends EngineOptions, ContextOptions<Context>, PlanOptions {
  /** Your pg.Pool. Reads made through `cache.pool` are cached, with no tags to write. */
  pool?: Pool;
  /** Tags that your code passes to `cache.invalidate`, such as `rate:{currency}`. */
  invalidated?: readonly string[];
  /** Change it when the shape of a loaded value changes with no change to the app's code. */
  version?: string;
  /** Off, every read goes to its source, while writes still invalidate. */
  enabled?: boolean;
  limits?: LimitOptions;
  cdn?: CdnOptions;
  logger?: Logger;
}
