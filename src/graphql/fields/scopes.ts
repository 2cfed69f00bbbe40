import type { FieldNode, GraphQLFieldResolver, GraphQLResolveInfo } from 'graphql';
import { isThenable } from '../../common/thenable.js';
import type { Policy } from '../../engine/entry.js';
import type { FieldPlan } from '../policy/plan.js';
import { isSameLifetime } from '../policy/selection.js';
import { FieldScope, type ScopeOwner } from './scope.js';

export type Resolver = GraphQLFieldResolver<unknown, unknown, Record<string, unknown>>;

/** One call of a resolver, less its context. */
export interface Call {
  readonly resolve: Resolver;
  readonly parent: unknown;
  readonly args: Record<string, unknown>;
  readonly info: GraphQLResolveInfo;
}

/**
 * The fields of one operation, and which of them is at work. All resolvers get the same context,
 * so that cannot say. While a resolver runs, it is the one. After it has awaited, it may be any of
 * those that have not finished, and a loader then keeps to the strictest of them.
 */
export class FieldScopes {
  /** Counts calls, as a sign that the operation is not waiting. */
  calls = 0;
  /** Some field has only `defaultMaxAge`, which never shares between callers. */
  usedDefault = false;
  private readonly byNode = new Map<FieldNode | undefined, FieldScope>();
  private running: FieldScope | undefined;
  private readonly pending = new Set<FieldScope>();
  /** What a loader last returned, and its value if memory had it. */
  private loaderPromise: Promise<unknown> | undefined;
  private loaderValue: unknown;

  constructor(
    private readonly owner: ScopeOwner,
    private readonly context: object,
    private readonly beneathPrivate: ReadonlySet<FieldNode>,
  ) {}

  /** The first use of a field narrows the response to that field's policy. */
  enter(field: FieldPlan, policy: Policy, node: FieldNode | undefined): FieldScope {
    this.calls++;
    const first = this.byNode.get(node);
    for (let scope = first; scope; scope = scope.next) {
      if (scope.field === field && isSameLifetime(scope.declared, policy)) return scope;
    }
    const { readSet, use } = this.owner;
    const isPrivate = field.private || (node !== undefined && this.beneathPrivate.has(node));
    const scope = new FieldScope(this.owner, field, node, policy, isPrivate);
    scope.next = first;
    this.byNode.set(node, scope);
    if (isPrivate) use.private = true;
    if (field.defaulted && !field.inherits) this.usedDefault = true;
    if (!field.inherits) readSet.limit(readSet.startedAt + policy.maxAge, policy);
    return scope;
  }

  call(
    scope: FieldScope,
    resolve: Resolver,
    parent: unknown,
    args: Record<string, unknown>,
    info: GraphQLResolveInfo,
  ): unknown {
    const outer = this.running;
    this.running = scope;
    let result: unknown;
    try {
      result = resolve(parent, args, this.context, info);
    } finally {
      this.running = outer;
    }
    if (!isThenable(result)) return result;
    // A resolver that only returns a loader's promise has nothing left to do.
    if (result === this.loaderPromise)
      return this.loaderValue === undefined ? result : this.loaderValue;

    // An ORM's lazy promise runs its query each time that it is awaited, so that is done once.
    const promise = Promise.resolve(result);
    scope.onSettled ??= this.settler(scope);
    if (scope.pending++ === 0) this.pending.add(scope);
    promise.then(scope.onSettled, scope.onSettled);
    return promise;
  }

  // V8 puts a function that is written as a property's value in its old generation, where it would
  // hold the whole operation until a full collection.
  private settler(scope: FieldScope): () => void {
    return () => {
      if (--scope.pending === 0) this.pending.delete(scope);
    };
  }

  /** Notes what a loader is about to return. With a value, execution need not wait for it. */
  fromLoader<T>(promise: Promise<T>, value?: T): Promise<T> {
    this.loaderPromise = promise;
    this.loaderValue = value;
    return promise;
  }

  /** The fields whose resolver may be the code that is running now. */
  get candidates(): readonly FieldScope[] {
    return this.running ? [this.running] : [...this.pending];
  }

  /** The field at work, if there is no doubt about it. */
  get current(): FieldScope | undefined {
    return this.running ?? (this.pending.size === 1 ? this.candidates[0] : undefined);
  }

  /** The scopes of the fields that have one of these names in the response. */
  *named(names: readonly (string | number)[]): Iterable<FieldScope> {
    for (const [node, first] of this.byNode) {
      if (!node || !names.includes((node.alias ?? node.name).value)) continue;
      for (let scope: FieldScope | undefined = first; scope; scope = scope.next) yield scope;
    }
  }
}
