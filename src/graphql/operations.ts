import { AsyncLocalStorage } from 'node:async_hooks';
import type { DocumentNode, OperationDefinitionNode } from 'graphql';
import type { Engine } from '../engine/engine.js';
import type { ReadSet } from '../engine/read-set.js';
import type { Admission } from '../freshness/admission.js';
import { SeenObjects } from './context/context-use.js';
import type { ContextRoles } from './context/roles.js';
import { isObject } from './context/services.js';
import { copyContext, watchContext, watchCopies } from './context/watch.js';
import { Operation, type OperationParts, type OperationRequest } from './operation.js';
import type { MistakeLog } from './policy/mistakes.js';
import { EMPTY_PLAN, planOperation, type OperationPlan } from './policy/operation-plan.js';
import type { SchemaPlan } from './policy/plan.js';
import type { Writes } from './writes.js';

/** Hears of finished operations and of hits, for metrics and traces. */
export interface OperationListener {
  /** A traced request is neither answered from a kept response nor kept. */
  wantsTrace(header: (name: string) => string | undefined): boolean;
  /** The entries to add to a traced response's `extensions`. */
  trace(operation: Operation): Record<string, unknown>;
  executed(operation: Operation): void;
  /** What to remember with a kept response. It comes back with each hit. */
  usageOf(operation: Operation): unknown;
  hit(usage: unknown, arrivedAt: number): void;
}

/** What a host knows of a request that it is about to execute. */
export interface HostRequest extends Omit<OperationRequest, 'kind' | 'plan'> {
  readonly document: DocumentNode;
  readonly definition: OperationDefinitionNode;
}

/** An operation with this admission reads from the sources. */
export const NEVER_ADMITTED: Admission = { unsynced: true, redisTicks: 0 };

/** Begins operations, and finds the one that a context or the running code belongs to. */
export class Operations implements OperationParts {
  readonly seen = new SeenObjects();
  readonly writing = new Set<Writes>();
  /** The property of a context that holds its operation. */
  readonly key = Symbol('frescor.operation');
  asyncContext: AsyncLocalStorage<Operation | undefined> | undefined;
  listener: OperationListener | undefined;
  /** Undefined until the cache has started with a schema. */
  plan: SchemaPlan | undefined;
  private readonly plans = new WeakMap<OperationDefinitionNode, OperationPlan>();

  constructor(
    readonly engine: Engine,
    readonly roles: ContextRoles,
    readonly mistakes: MistakeLog,
    readonly enabled: boolean,
  ) {}

  /** Leave to read now, or once this replica has seen every write made before the call. */
  admit(): Admission | Promise<Admission> {
    const { freshness } = this.engine;
    return freshness.admitNow() ?? freshness.barrier();
  }

  /** The context must be this operation's own object, since it is watched from now on. */
  begin({ document, definition, context, headers, admission, arrivedAt }: HostRequest) {
    let plan = this.plans.get(definition);
    if (!plan) {
      plan = this.plan ? planOperation(this.plan, document, definition) : EMPTY_PLAN;
      this.plans.set(definition, plan);
    }
    const kind = definition.operation;
    return this.attach({ kind, plan, context, headers, admission, arrivedAt });
  }

  /** An operation for `cache.run`, with a copy of the context. */
  beginTask(given: object, admission: Admission): Operation {
    const outer = this.of(given);
    const context = outer ? outer.use.quietly(() => copyContext(given)) : copyContext(given);
    const headers = outer?.headers ?? {};
    const plan = EMPTY_PLAN;
    return this.attach({ kind: 'task', plan, context, headers, admission, arrivedAt: 0 });
  }

  /** For a context that no host has begun. It is left as it is, and nothing is cached for it. */
  detached(context: object, kind: 'mutation' | 'subscription'): Operation {
    const admission = NEVER_ADMITTED;
    const plan = EMPTY_PLAN;
    return new Operation(this, { kind, plan, context, headers: {}, admission, arrivedAt: 0 });
  }

  /** A copy of a context, or an object that inherits from one, may differ, and so has none. */
  of(context: unknown): Operation | undefined {
    if (!isObject(context)) return undefined;
    const operation = (context as Record<symbol, Operation | undefined>)[this.key];
    return operation?.context === context ? operation : undefined;
  }

  /**
   * The caller may be a mutation's resolver, whose transaction is still open. So each mutation that
   * is running sends the tags again at its end, and none fails because the outbox is away.
   */
  invalidate(tags: readonly string[]): Promise<void> {
    const { freshness } = this.engine;
    for (const writes of this.writing) writes.add(tags);
    return this.writing.size > 0 ? freshness.invalidate(tags) : freshness.invalidateDurably(tags);
  }

  /** For a read that no tag covers: neither the response nor the field at work may be kept. */
  forbidKeeping(context: object): void {
    const operation = this.of(context);
    if (!operation) return this.engine.journal.record(undefined);
    operation.readSet.forbidKeeping();
    for (const scope of operation.fields.candidates) scope.usedLoader = 'maybe';
  }

  /** From now on, operations run in an async context. It gives the reads of the one at work. */
  trackAsyncContext(): () => ReadSet | undefined {
    const storage = (this.asyncContext ??= new AsyncLocalStorage());
    // Node 20 follows promises only from the first use, which must not be within a request.
    storage.run(this.detached({}, 'subscription'), () => {});
    return () => {
      const operation = storage.getStore();
      return operation?.onlyReads && operation.usesCache ? operation.readSet : undefined;
    };
  }

  private attach(request: OperationRequest): Operation {
    const { context } = request;
    const operation = new Operation(this, request);
    if (operation.usesCache) {
      watchContext(context, operation.use);
      if (operation.use.lacksCaller) watchCopies(context);
    }
    Object.defineProperty(context, this.key, { value: operation, configurable: true });
    return operation;
  }
}
