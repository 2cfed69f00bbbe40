import type { Loader } from './loader.js';
import type { SchemaPlan } from './policy/plan.js';
import type { Runtime } from './runtime.js';

/** The parts of a cache that the tools which watch and explain it look at. */
export interface Inspectable {
  readonly runtime: Runtime;
  readonly memo: { readonly answers: Readonly<Record<'count' | 'bytes' | 'maxBytes', number>> };
  readonly loaders: ReadonlyMap<string, Loader<never, never, unknown>>;
  /** Undefined until the cache has started. */
  readonly plan: SchemaPlan | undefined;
}
