interface CommonLoaderOptions<Key, Value> {
  /** Begins the key of each entry: `catalog:event` gives `catalog:event:42`. */
  name: string;
  /** The types and fields whose policy applies. Elsewhere, the first one's does. */
  serves?: readonly string[];
  /**
   * Whether each caller has entries of their own. By default they do if the loader serves something
   * private. `PUBLIC` says that a value depends on its key alone, whoever asks.
   */
  scope?: 'PUBLIC' | 'PRIVATE';
  /** `{key}` is the key; any other `{name}` is a property of the key, or a vary property. */
  tags?: readonly string[] | ((key: Key) => readonly string[]);
  /** The tags cover only some changes, so `maxAge` is the real bound. It is not audited. */
  approximate?: boolean;
  /** The time at which a value stops being true with no write, such as a token's expiry. */
  expiresAt?: (value: NonNullable<Value>) => Date | null | undefined;
}

export interface BatchLoaderOptions<Context, Key, Row> extends CommonLoaderOptions<Key, Row> {
  /** The rows for these keys, in any order. A key with no row gives null. */
  load: (keys: Key[], context: Context) => PromiseLike<readonly Row[]>;
  keyOf: (row: Row) => NoInfer<Key> | string | number | bigint;
}

export interface SingleLoaderOptions<Context, Key, Value> extends CommonLoaderOptions<Key, Value> {
  loadOne: (key: Key, context: Context) => PromiseLike<Value>;
}

export type LoaderOptions<Context, Key, Value> =
  | BatchLoaderOptions<Context, Key, Value>
  | SingleLoaderOptions<Context, Key, Value>;

export function checkLoaderOptions<Context, Key, Value>(
  options: LoaderOptions<Context, Key, Value>,
): void {
  const { name, scope } = options;
  if (!/^[\w.-]+(:[\w.-]+)*$/.test(name)) {
    throw new TypeError(`Expected a loader name such as "catalog:event", but got "${name}".`);
  }
  if (!('loadOne' in options) && !('load' in options && 'keyOf' in options)) {
    throw new TypeError(`Expected loader "${name}" to have load and keyOf, or loadOne.`);
  }
  if (scope !== undefined && !['PUBLIC', 'PRIVATE'].includes(scope)) {
    throw new TypeError(`Expected loader "${name}" to be PUBLIC or PRIVATE, but got "${scope}".`);
  }
}
