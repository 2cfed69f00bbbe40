import { digest, isRecord, keyText } from '../../common/keys.js';
import {
  fillTagTemplate,
  normalizeTag,
  parseTagTemplate,
  type TagTemplate,
} from '../../common/tags.js';
import type { Policy } from '../../engine/entry.js';
import type { Lookup } from '../../engine/source.js';
import { isObject } from '../context/services.js';
import type { FieldScope } from '../fields/scope.js';
import type { Operation } from '../operation.js';
import type { Operations } from '../operations.js';
import type { Mistake } from '../policy/mistakes.js';
import type { FieldPlan, SchemaPlan } from '../policy/plan.js';
import { strictestOf } from '../policy/selection.js';
import { runTask } from '../tasks.js';
import { Binding, UNCACHED } from './binding.js';
import { isLoadContext } from './load-context.js';
import { checkLoaderOptions, type LoaderOptions } from './options.js';
import { LoaderSource } from './source.js';

export type AnyLoader = Loader<never, never, unknown>;

/** How one call of a loader is cached. */
interface Access {
  readonly operation: Operation;
  readonly policy: Policy;
  readonly private: boolean;
  /** Begins each of its keys. */
  readonly keyPrefix: string;
  /** Fields whose tags its entries must carry, since the loader has none of its own. */
  readonly tagged: readonly FieldScope[] | undefined;
  /** No operation is known to be reading. */
  readonly stray: boolean;
}

/** Loads values by key through the cache. Declare it once; each request gets its own batches. */
export class Loader<Context, Key, Value> {
  readonly name: string;
  /** @internal Empty if the tags come from a function. */
  templates: readonly TagTemplate[];
  /** @internal Nothing emits one of its tags, so it is not cached. */
  hasDeadTag = false;
  private binding: Binding;
  private readonly keyPrefix: string;
  private readonly hasOwnTags: boolean;
  /** Lets the calls made with a context that belongs to no operation share batches. */
  private readonly detached = new WeakMap<object, Operation>();

  /** @internal */
  constructor(
    private readonly operations: Operations,
    readonly options: LoaderOptions<Context, Key, Value>,
  ) {
    checkLoaderOptions(options);
    const { name, tags } = options;
    this.name = name;
    this.keyPrefix = `${name}:`;
    this.templates = typeof tags === 'function' ? [] : (tags ?? []).map(parseTagTemplate);
    this.hasOwnTags = typeof tags === 'function' || this.templates.length > 0;
    this.binding = new Binding(undefined, name, [], true);
  }

  load(context: Context, argument: Key): Promise<Value> {
    const access = this.access(context);
    const { fields, copyOf } = access.operation;
    const lookup = this.lookupOf(access, argument);
    const entry = this.peek(access, lookup);
    if (!entry) return fields.fromLoader(this.fetch(access, lookup));
    const value = copyOf(entry) as Value;
    return fields.fromLoader(Promise.resolve(value), value);
  }

  /** Rejects if any key fails. */
  loadMany(context: Context, keys: readonly Key[]): Promise<Value[]> {
    const access = this.access(context);
    const { fields, copyOf } = access.operation;
    const values: Value[] = [];
    const misses: Promise<unknown>[] = [];
    for (const lookup of keys.map((argument) => this.lookupOf(access, argument))) {
      const entry = this.peek(access, lookup);
      const index = values.push((entry && copyOf(entry)) as Value) - 1;
      if (!entry) misses.push(this.fetch(access, lookup).then((value) => (values[index] = value)));
    }
    if (misses.length === 0) return fields.fromLoader(Promise.resolve(values), values);
    return fields.fromLoader(Promise.all(misses).then(() => values));
  }

  /** A value newer than the one that this request has read, which proved to be out of date. */
  reload(context: Context, argument: Key): Promise<Value> {
    const access = this.access(context);
    const lookup = this.lookupOf(access, argument);
    const seen = access.operation.readSet.reads.findLast(({ entry }) => entry.key === lookup.key);
    const newerThan = seen?.entry.loadedAt ?? this.operations.engine.clock.now();
    return this.fetch(access, { ...lookup, newerThan });
  }

  /** After a commit, caches the new value. It is read again, so the last writer's always wins. */
  async writeThrough(context: Context, key: Key): Promise<Value> {
    const { operations } = this;
    const writes = operations.of(context)?.writes;
    // Nothing invalidates an untagged entry, so only its source can show the write.
    if (writes && !this.tagged) return this.load(context, key);
    await (writes ? writes.settle({ continues: true }) : operations.engine.freshness.settle());
    return runTask(operations, context as object, (own) => this.load(own as Context, key));
  }

  /** @internal */
  get tagged(): boolean {
    return this.hasOwnTags || this.templates.length > 0;
  }

  /** @internal */
  get approximate(): boolean {
    return this.options.approximate ?? false;
  }

  /** @internal The fields whose own policy this loader follows. */
  get fields(): ReadonlySet<FieldPlan> {
    return this.binding.fields;
  }

  /** @internal The policy everywhere else. */
  get fallback(): Policy | undefined {
    return this.binding.fallback;
  }

  /** @internal */
  get retention(): number {
    return this.binding.retention;
  }

  /** @internal Takes this loader's policies from the schema. */
  bind(plan: SchemaPlan): Mistake[] {
    this.binding = new Binding(plan, this.name, this.options.serves ?? [], this.hasOwnTags);
    if (!this.hasOwnTags) this.templates = this.binding.tags;
    return this.binding.mistakes;
  }

  /** @internal Asks the source for a shared entry's value, with no tier in between. */
  async loadUncached(context: object, key: Key): Promise<unknown> {
    const operation = this.operations.of(context) ?? this.detachedFor(context);
    const [value] = await new LoaderSource(this.operations, this, operation, false, true).load([
      key,
    ]);
    return value;
  }

  /** @internal */
  tagsOf(key: Key, context: object): readonly string[] {
    const { tags } = this.options;
    const { vary } = this.operations.roles;
    if (typeof tags === 'function') return tags(key).map(normalizeTag);
    return this.templates.map((template) =>
      fillTagTemplate(template, (name) => {
        if (isRecord(key) && name in key) return key[name];
        if (vary.includes(name)) return Reflect.get(context, name);
        const free = template.names.filter((other) => !vary.includes(other));
        if (!isRecord(key) && free.every((other) => other === name)) return key;
        throw new TypeError(
          `Loader "${this.name}" has the tag "${template.source}", but "${name}" is neither in its key nor a vary property.`,
        );
      }),
    );
  }

  private access(context: Context): Access {
    const { binding, options } = this;
    const own = this.operations.of(context);
    const operation = own ?? this.detachedFor(context);
    const { candidates } = operation.fields;

    let policy: Policy | undefined;
    let isPrivate = candidates.length === 0 && binding.isPrivateIn(undefined);
    let tagged: FieldScope[] | undefined;
    for (const scope of candidates) {
      const there = binding.policyIn(scope);
      policy = policy ? strictestOf(policy, there) : there;
      isPrivate ||= binding.isPrivateIn(scope);
      if (scope.tags && !this.hasOwnTags) (tagged ??= []).push(scope);
      if (candidates.length === 1) scope.usedLoader = 'yes';
      else if (scope.usedLoader === 'no') scope.usedLoader = 'maybe';
      scope.noteSource(this.keyPrefix);
    }
    policy ??= binding.fallback ?? UNCACHED;
    if (options.scope) isPrivate = options.scope === 'PRIVATE';

    // Nothing invalidates an untagged entry, so only its source can show a mutation's own write.
    const mayBeWritten = operation.kind === 'mutation' && !this.tagged;
    if (!operation.usesCache || this.hasDeadTag || mayBeWritten) policy = UNCACHED;
    let keyPrefix = this.keyPrefix + operation.use.varyKey;
    if (isPrivate) operation.use.private = true;
    if (isPrivate && policy.maxAge > 0) {
      const caller = operation.privateKey();
      if (caller === undefined) policy = UNCACHED;
      else keyPrefix += `@${digest(caller)}:`;
    }
    const stray = !own && !isLoadContext(context);
    if (stray) {
      this.operations.mistakes.report({
        coordinate: `Loader "${this.name}"`,
        message:
          "is not cached outside a request; pass the resolver's own context, or use cache.run",
      });
    }
    return { operation, policy, private: isPrivate, keyPrefix, tagged, stray };
  }

  private detachedFor(given: unknown): Operation {
    const context = isObject(given) ? given : {};
    let operation = this.detached.get(context);
    if (!operation) {
      this.detached.set(context, (operation = this.operations.detached(context, 'subscription')));
    }
    return operation;
  }

  private lookupOf({ keyPrefix, policy, tagged, operation }: Access, argument: Key): Lookup<Key> {
    if (argument === undefined || argument === null) {
      throw new TypeError(`Expected a key for loader "${this.name}", but got ${argument as null}.`);
    }
    // Rows are matched to keys in any order of properties, but one value may depend on that order.
    const key = keyPrefix + keyText(argument, 'loadOne' in this.options);
    const uncovered =
      policy.maxAge > 0 && tagged?.find((scope) => !this.covers(scope, argument, operation));
    if (!uncovered) return { key, argument, policy };
    this.operations.mistakes.report({
      coordinate: uncovered.field.coordinate,
      message: `its tags do not reach the entries of loader "${this.name}", so those are not cached; give the loader tags of its own`,
    });
    return { key, argument, policy: UNCACHED };
  }

  /** Otherwise the field's tag would end the response, and the old entry would fill the next one. */
  private covers(scope: FieldScope, key: Key, { context }: Operation): boolean {
    const tags = this.fields.has(scope.field) ? this.tagsOf(key, context) : [];
    return tags.length > 0 && tags.every((tag) => scope.tags?.has(tag));
  }

  private peek({ operation }: Access, { key, policy }: Lookup<Key>) {
    if (policy.maxAge === 0) return undefined;
    return this.operations.engine.reader.peek(key, policy, operation.readSet);
  }

  private fetch(access: Access, lookup: Lookup<Key>): Promise<Value> {
    const { operations } = this;
    const { operation, private: isPrivate } = access;
    const uncached = lookup.policy.maxAge === 0;
    const name = isPrivate ? `${this.name} private` : this.name;
    const createSource = () => new LoaderSource(operations, this, operation, isPrivate, uncached);
    if (!uncached) return operation.batches.read(name, lookup, createSource) as Promise<Value>;
    const value = operation.batches.bypass(name, lookup, createSource) as Promise<Value>;
    // Whichever operation is waiting for this value has no record of it, and must not be kept.
    return access.stray ? value.finally(() => operations.engine.journal.record(undefined)) : value;
  }
}
