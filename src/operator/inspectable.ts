import type { Logger } from '../common/logger.js';
import type { Engine } from '../engine/engine.js';
import type { AnyLoader } from '../graphql/loaders/loader.js';
import type { SchemaPlan } from '../graphql/policy/plan.js';

/** The parts of a cache that the operator looks at. */
export interface Inspectable {
  readonly engine: Engine;
  readonly logger: Logger;
  readonly responses: { readonly store: Readonly<Record<'count' | 'bytes' | 'maxBytes', number>> };
  readonly loaders: ReadonlyMap<string, AnyLoader>;
  /** Undefined until the cache has started. */
  readonly plan: SchemaPlan | undefined;
}
