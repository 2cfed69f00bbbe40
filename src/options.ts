import type { CdnOptions } from './cdn/options.js';
import type { Logger } from './common/logger.js';
import type { EngineOptions } from './engine/engine.js';
import type { ContextOptions } from './graphql/context/roles.js';
import type { LimitOptions } from './graphql/limits/limits.js';
import type { PlanOptions } from './graphql/policy/plan.js';

export interface CacheOptions<Context> extends EngineOptions, ContextOptions<Context>, PlanOptions {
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
