import type { EngineOptions } from './engine/engine.js';
import type { CdnOptions } from './cdn/cdn.js';
import type { LimitOptions } from './graphql/limits/limits.js';
import type { Overrides } from './graphql/policy/hints.js';

/** `console` and pino both fit. */
export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}

type Properties<Context> = (keyof Context & string) | readonly (keyof Context & string)[];

export interface CacheOptions<Context> extends EngineOptions {
  /** Context properties that say who is calling. Reading one makes the response private. */
  caller?: Properties<Context>;
  /** Context properties that every answer depends on, such as a tenant or a locale. */
  vary?: Properties<Context>;
  /** Context properties that no answer depends on, such as a database pool. */
  services?: Properties<Context>;
  /** Change it when the shape of a loaded value changes with no change to schema or loaders. */
  version?: string;
  /** Off, every read goes to its source, while writes still invalidate. */
  enabled?: boolean;
  overrides?: Overrides;
  limits?: LimitOptions;
  cdn?: CdnOptions;
  logger?: Logger;
}
