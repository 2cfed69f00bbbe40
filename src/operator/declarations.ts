import type { AnyLoader } from '../graphql/loaders/loader.js';
import type { SchemaPlan } from '../graphql/policy/plan.js';
import type { FollowedTable } from '../postgres/follow-table.js';
import type { KeyedTable } from '../postgres/key-tags.js';

/** What the app has told the cache. */
export interface Declarations {
  readonly loaders: ReadonlyMap<string, AnyLoader>;
  readonly tables: readonly FollowedTable[];
  /** Undefined until the cache has started. */
  readonly plan: () => SchemaPlan | undefined;
  /** The tables of `frescor follow`, which may change while the server runs. */
  keyedTables(): readonly KeyedTable[];
  /** The names of tables that are followed but in doubt. They are not among `keyedTables`. */
  suspendedTables(): readonly string[];
}

/** The policy label and the source name of the entries that hold SQL results. */
export const SQL = 'sql';

/** The loader that an entry's key belongs to: the one with the longest name that begins it. */
export function loaderOf({ loaders }: Declarations, key: string) {
  for (let end = key.lastIndexOf(':'); end > 0; end = key.lastIndexOf(':', end - 1)) {
    const loader = loaders.get(key.slice(0, end));
    if (loader) return loader;
  }
  return undefined;
}

/** A loader's name, the coordinate of a field that is cached by itself, or a statement's shape. */
export function sourceOf(declarations: Declarations, key: string): string {
  return loaderOf(declarations, key)?.name ?? key.split(':', 2)[1] ?? '';
}
