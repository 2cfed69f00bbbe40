import { retentionOf, type Policy } from '../engine/entry.js';
import { isRecord, keyText } from '../common/keys.js';
import { asError, type Source, type Lookup } from '../engine/source.js';
import {
  fillTagTemplate,
  normalizeTag,
  parseTagTemplate,
  type TagTemplate,
} from '../common/tags.js';
import type { Mistake } from './policy/mistakes.js';
import type { FieldPlan, SchemaPlan } from './policy/plan.js';
import { policyOfHeldRows } from './policy/selection.js';
import { CacheRequest } from './operation.js';
import type { Runtime } from './runtime.js';
import { LoadScope, scopeOf, type Scope } from './scope.js';

interface CommonLoaderOptions<Key, Value> {
  /** Begins the key of each entry: `catalog:event` gives `catalog:event:42`. */
  name: string;
  /** The types and fields whose policy applies. Elsewhere, the first one's does. */
  serves?: readonly string[];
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

const UNCACHED: Policy = { label: '', maxAge: 0, staleWhileRevalidate: 0, staleIfError: 0 };

/** Loads values by key through the cache. Declare it once; each request gets its own batches. */
export class Loader<Context, Key, Value> {
  readonly name: string;
  /** Empty if the tags come from a function. */
  templates: readonly TagTemplate[];
  /** The fields whose own policy this loader follows. */
  readonly fields = new Set<FieldPlan>();
  /** The policy everywhere else. */
  fallback: Policy | undefined;
  /** Fields that hold this loader's rows in a page or a union, and need a stricter policy. */
  private readonly holders = new Map<FieldPlan, () => Policy>();
  private retention = 0;

  constructor(
    private readonly runtime: Runtime,
    readonly options: LoaderOptions<Context, Key, Value>,
  ) {
    const { name, tags } = options;
    if (!/^[\w.-]+(:[\w.-]+)*$/.test(name)) {
      throw new TypeError(`Expected a loader name such as "catalog:event", but got "${name}".`);
    }
    if (!('loadOne' in options) && !('load' in options && 'keyOf' in options)) {
      throw new TypeError(`Expected loader "${name}" to have load and keyOf, or loadOne.`);
    }
    this.name = name;
    this.templates = typeof tags === 'function' ? [] : (tags ?? []).map(parseTagTemplate);
  }

  get tagged(): boolean {
    return typeof this.options.tags === 'function' || this.templates.length > 0;
  }

  get approximate(): boolean {
    return this.options.approximate ?? false;
  }

  load(context: Context, key: Key): Promise<Value> {
    const scope = this.enter(context);
    const policy = this.policyIn(scope);
    const entryKey = this.entryKey(scope, key);
    const entry = policy.maxAge > 0 && this.peek(scope, entryKey, policy);
    if (!entry) return this.fetch(scope, { key: entryKey, argument: key, policy });
    scope.lastHit = entry;
    return (entry.settled ??= Promise.resolve(entry.value)) as Promise<Value>;
  }

  /** Rejects if any key fails. */
  loadMany(context: Context, keys: readonly Key[]): Promise<Value[]> {
    const scope = this.enter(context);
    const policy = this.policyIn(scope);
    const values: Value[] = [];
    const misses: Promise<unknown>[] = [];
    for (const argument of keys) {
      const key = this.entryKey(scope, argument);
      const entry = policy.maxAge > 0 ? this.peek(scope, key, policy) : undefined;
      const index = values.push(entry?.value as Value) - 1;
      if (entry) continue;
      const fetched = this.fetch(scope, { key, argument, policy });
      misses.push(fetched.then((value) => (values[index] = value)));
    }
    return misses.length === 0 ? Promise.resolve(values) : Promise.all(misses).then(() => values);
  }

  /** A value newer than the one that this request has read, which proved to be out of date. */
  reload(context: Context, argument: Key): Promise<Value> {
    const scope = this.enter(context);
    const { request } = scope;
    const key = this.entryKey(scope, argument);
    const seen = request.reading.reads.findLast(({ entry }) => entry.key === key);
    const newerThan = seen?.entry.loadedAt ?? this.runtime.engine.clock.now();
    return this.fetch(scope, { key, argument, policy: this.policyIn(scope), newerThan });
  }

  /** After a commit, caches the new value. It is read again, so the last writer's always wins. */
  async writeThrough(context: Context, key: Key): Promise<Value> {
    const { request } = this.enter(context);
    await request.settle();
    return this.load(request.root.context as Context, key);
  }

  /** Takes this loader's policies from the schema. */
  bind(plan: SchemaPlan): Mistake[] {
    const serves = this.options.serves ?? [];
    this.fields.clear();
    for (const field of plan.fields.values()) {
      if (!serves.includes(field.coordinate) && !serves.includes(field.returns.name)) continue;
      this.fields.add(field);
      field.served = true;
      field.kind = field.hasResolver ? 'direct' : field.kind;
      if (!this.tagged) this.templates = field.tags;
    }
    this.fallback = serves[0] === undefined ? undefined : plan.policies.get(serves[0]);
    for (const field of plan.fields.values()) {
      const stricter = this.fallback && policyOfHeldRows(plan, field, serves, this.fallback);
      if (stricter) this.holders.set(field, stricter);
    }
    const policies = [...this.fields].map(({ policy }) => policy);
    this.retention = Math.max(...[this.fallback ?? UNCACHED, ...policies].map(retentionOf));
    const message = `loader "${this.name}" serves it, but the schema has no such type or field`;
    return serves
      .filter((coordinate) => !plan.policies.has(coordinate))
      .map((coordinate) => ({ coordinate, message }));
  }

  /** This loader as the engine sees it, loading with one request's context. */
  sourceFor(request: CacheRequest): Source<Key> {
    const { name, options, retention } = this;
    return {
      name,
      retention,
      mergeKey: 'loadOne' in options ? undefined : `${name}:${request.varyKey}`,
      tagsOf: (key) => this.tagsOf(key, request.context),
      load: (keys) => this.query([...keys], new LoadScope(request, name).context as Context),
      capOf: (value) =>
        value === null ? undefined : options.expiresAt?.(value as NonNullable<Value>)?.getTime(),
    };
  }

  private enter(context: Context): Scope {
    let scope = scopeOf(context);
    if (!scope) {
      this.runtime.report({
        coordinate: `Loader "${this.name}"`,
        message: "is not cached outside a request; pass the resolver's context, or use cache.run",
      });
      scope = new CacheRequest(this.runtime, context ?? {}, { unsynced: true, redisTicks: 0 }).root;
    }
    scope.noteLoader();
    return scope;
  }

  private policyIn({ field, policy, bypass, request }: Scope): Policy {
    // Nothing invalidates an untagged entry, so only its source can show a mutation's own write.
    if (bypass || !this.runtime.enabled || (request.isMutation && !this.tagged)) return UNCACHED;
    const followsField = field && !field.writes && (this.fields.has(field) || !this.fallback);
    if (followsField) return policy ?? UNCACHED;
    return (field && this.holders.get(field)?.()) ?? this.fallback ?? UNCACHED;
  }

  private entryKey({ request }: Scope, key: Key): string {
    if (key === undefined || key === null) {
      throw new TypeError(`Expected a key for loader "${this.name}", but got ${key as null}.`);
    }
    return `${this.name}:${request.varyKey}${keyText(key)}`;
  }

  private peek({ request }: Scope, key: string, policy: Policy) {
    return this.runtime.engine.reader.peek(key, policy, request.reading);
  }

  private fetch({ request, bypass }: Scope, want: Lookup<Key>): Promise<Value> {
    const createSource = () => this.sourceFor(request);
    if (want.policy.maxAge > 0)
      return request.read(this.name, want, createSource) as Promise<Value>;
    const value = request.bypass(this.name, want, createSource) as Promise<Value>;
    // A mutation may read, write and read again, so its resolver never gets a remembered value.
    return bypass ? value.finally(() => request.clearLoaders()) : value;
  }

  private tagsOf(key: Key, context: object): readonly string[] {
    const { tags } = this.options;
    if (typeof tags === 'function') return tags(key).map(normalizeTag);
    return this.templates.map((template) =>
      fillTagTemplate(template, (name) => {
        if (isRecord(key) && name in key) return key[name];
        if (this.runtime.vary.includes(name)) return Reflect.get(context, name);
        const free = template.names.filter((other) => !this.runtime.vary.includes(other));
        if (!isRecord(key) && free.every((other) => other === name)) return key;
        throw new TypeError(
          `Loader "${this.name}" has the tag "${template.source}", but "${name}" is neither in its key nor a vary property.`,
        );
      }),
    );
  }

  private async query(keys: Key[], context: Context): Promise<unknown[]> {
    const { options } = this;
    if ('loadOne' in options) {
      const loadOne = async (key: Key) => (await options.loadOne(key, context)) ?? null;
      return Promise.all(keys.map((key) => loadOne(key).catch(asError)));
    }
    const rows = await options.load(keys, context);
    if (!Array.isArray(rows)) {
      throw new TypeError(
        `Expected loader "${this.name}" to give an array of rows, but got ${typeof rows}.`,
      );
    }
    const byKey = new Map<string, unknown>();
    for (const row of rows as Value[]) {
      if (row === null || row === undefined) continue;
      const key = keyText(options.keyOf(row));
      if (byKey.has(key)) {
        throw new TypeError(`Expected one row a key from loader "${this.name}", but got several.`);
      }
      byKey.set(key, row);
    }
    const asked = keys.map(keyText);
    const values = asked.map((key) => byKey.get(key) ?? null);
    if (values.includes(null) && new Set([...asked, ...byKey.keys()]).size > new Set(asked).size) {
      this.runtime.report({
        coordinate: `Loader "${this.name}"`,
        message:
          'gave a row for a key that was not asked for; spell keys as the rows do (case, leading zeros)',
      });
    }
    return values;
  }
}
