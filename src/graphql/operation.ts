import type { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import type { GraphQLError } from 'graphql';
import { isThenable } from '../common/thenable.js';
import type { Engine } from '../engine/engine.js';
import type { Entry } from '../engine/entry.js';
import type { Outcome, ReadSet } from '../engine/read-set.js';
import type { Admission } from '../freshness/admission.js';
import { isBadValue } from './bad-values.js';
import { Batches } from './batches.js';
import { ContextUse, type ReadListener, type SeenObjects } from './context/context-use.js';
import type { RequestHeaders } from './context/headers.js';
import type { ContextRoles } from './context/roles.js';
import { FieldScopes } from './fields/scopes.js';
import { locationOf, type MistakeLog } from './policy/mistakes.js';
import type { OperationPlan } from './policy/operation-plan.js';
import { Validity } from './validity.js';
import { noticeOwnSources } from './waiting.js';
import { Writes } from './writes.js';

/**
 * A `task` is the work of `cache.run`. A `subscription` is one event, which may come before its
 * write has settled, and so reads from the sources.
 */
export type OperationKind = 'query' | 'mutation' | 'subscription' | 'task';

/** What all the operations of one cache share. */
export interface OperationParts {
  readonly engine: Engine;
  readonly enabled: boolean;
  readonly roles: ContextRoles;
  readonly seen: SeenObjects;
  readonly mistakes: MistakeLog;
  /** The mutations whose resolvers are running. */
  readonly writing: Set<Writes>;
  /** Present only with a pool, since it slows every promise in the process. */
  readonly asyncContext: AsyncLocalStorage<Operation | undefined> | undefined;
  readonly listener: { executed(operation: Operation): void } | undefined;
}

export interface OperationRequest {
  readonly kind: OperationKind;
  readonly plan: OperationPlan;
  /** This operation's own object, which its resolvers get. */
  readonly context: object;
  readonly headers: RequestHeaders;
  readonly admission: Admission;
  /** From `performance.now()`. */
  readonly arrivedAt: number;
}

const ADVICE = {
  caller: (name: string) => `reads the caller (context.${name}) but is public; add scope: PRIVATE`,
  undeclared: (name: string) =>
    `reads context.${name}, so it is not cached; list "${name}" under caller, vary or services`,
  request: (name: string) =>
    `reads context.${name}, which is listed under services but knows the caller, so it is not cached; copy what it needs into a caller or vary property`,
  reply: (name: string) =>
    `sets a header or the status through the request's ${name}, which a hit would not, so it is not cached`,
};

/** One GraphQL operation's dealings with the cache, from `begin` to `finish`. */
export class Operation {
  readonly kind: OperationKind;
  readonly context: object;
  readonly headers: RequestHeaders;
  readonly arrivedAt: number;
  readonly readSet: ReadSet;
  readonly use: ContextUse;
  readonly fields: FieldScopes;
  readonly batches: Batches;
  /** Present for a mutation that must settle. */
  readonly writes: Writes | undefined;
  /** Where the journal stood when it began to read. */
  journalPosition: number;
  finished = false;
  /** Set by `finish`, if the response may be kept. */
  validity: Validity | undefined;
  private copies: Map<Entry, unknown> | undefined;

  constructor(
    private readonly parts: OperationParts,
    { kind, plan, context, headers, admission, arrivedAt }: OperationRequest,
  ) {
    const { engine, roles, seen } = parts;
    this.kind = kind;
    this.context = context;
    this.headers = headers;
    this.arrivedAt = arrivedAt;
    const readSet = (this.readSet = engine.begin(admission));
    this.journalPosition = engine.journal.position;
    this.use = new ContextUse(context, headers, readSet.startedAt, roles, seen, this.noteRead);
    this.fields = new FieldScopes(this, context, plan.beneathPrivate);
    this.batches = new Batches(engine.reader, readSet, this.copyOf, this.onlyReads);
    const settles = kind === 'mutation' && !plan.writeBehind;
    this.writes = settles ? new Writes(engine.freshness, readSet, admission) : undefined;

    this.use.private = plan.private;
    for (const { policy, defaulted } of plan.properties) {
      readSet.limit(readSet.startedAt + policy.maxAge, policy);
      this.fields.usedDefault ||= defaulted;
    }
  }

  get onlyReads(): boolean {
    return this.kind === 'query' || this.kind === 'task';
  }

  /**
   * A mutation neither reads nor fills the cache, since its transaction may be open. `@writeBehind`
   * is its author's word that it may. A context that has outlived its operation reads nothing either.
   */
  get usesCache(): boolean {
    if (!this.parts.enabled || this.finished || this.use.changedVary) return false;
    return this.onlyReads || (this.kind === 'mutation' && !this.writes);
  }

  get outcome(): Outcome {
    return this.kind === 'mutation' ? 'BYPASS' : this.readSet.outcome;
  }

  /** This operation's own copy of an entry's value, the same each time. */
  readonly copyOf = (entry: Entry): unknown => {
    if (typeof entry.value !== 'object') return entry.value;
    let copy = (this.copies ??= new Map()).get(entry);
    if (copy === undefined) this.copies.set(entry, (copy = this.parts.engine.codec.copy(entry)));
    return copy;
  };

  /** The key of the caller for a private result, or undefined if none may be kept. */
  privateKey(): string | undefined {
    const { roles, mistakes } = this.parts;
    if (!roles.knowsCaller) return undefined;
    if (this.use.callerKey === undefined) {
      mistakes.report({
        coordinate: 'The caller',
        message:
          'is not plain data, or is set only while resolving, so private results are not cached; make it in the context function, with a toJSON method if it is a class',
      });
    }
    return this.use.callerKey;
  }

  /**
   * With a pool, call it before executing. Requests that arrive together would otherwise run step
   * by step beside each other, and each would depend on the SQL of them all.
   */
  async awaitOwnTurn(): Promise<void> {
    const { readSet } = this;
    await readSet.waitFor(setImmediate());
    if (readSet.reads.length > 0 || readSet.bypassed) return;
    this.journalPosition = this.parts.engine.journal.position;
  }

  /** Executes within this operation's async context, which is how the pool knows of it. */
  run<T>(execute: () => T): T {
    const { asyncContext } = this.parts;
    const result = asyncContext ? asyncContext.run(this, execute) : execute();
    if (this.kind === 'query' && isThenable(result)) noticeOwnSources(this);
    return result;
  }

  /** The same for the rest of the calling code, where a server gives no way to wrap execution. */
  enter(): void {
    this.parts.asyncContext?.enterWith(this);
    if (this.kind === 'query') noticeOwnSources(this);
  }

  /** Call it as soon as execution ends. A mutation must then `settle` before it is answered. */
  finish(errors?: readonly GraphQLError[]): void {
    if (this.finished) return;
    if (errors) this.fail(errors);
    else if (this.kind === 'query' && this.usesCache) this.validity = this.judge();
    this.finished = true;
    this.parts.listener?.executed(this);
  }

  /** Makes a mutation's writes visible everywhere. Call it last, after the app's own commit. */
  settle(): Promise<void> | undefined {
    return this.writes?.settle();
  }

  private judge(): Validity | undefined {
    const { readSet, use } = this;
    const { expiresAt, startedAt, sequence } = readSet;
    if (readSet.unsynced || expiresAt <= startedAt || expiresAt === Infinity) return undefined;
    use.review();
    if (use.unkeepable) return undefined;

    const isPrivate = use.private || this.fields.usedDefault;
    if (isPrivate) use.callerHolds();
    if (isPrivate && this.privateKey() === undefined) return undefined;

    const journaled = this.parts.engine.journal.since(this.journalPosition, () => readSet.tags());
    // While it waited for a query, it gained its neighbours' tags, and their writes would end it.
    // Its next run will be answered from memory, alone, and that one is kept.
    if (!journaled || (journaled.tags.length > 0 && readSet.queried)) return undefined;
    readSet.addTags(journaled.tags);
    const since = Math.min(sequence, journaled.sequence);
    return new Validity(readSet, since, isPrivate || use.hasConditions);
  }

  /** An entry that cannot be sent is evicted, so that its error does not outlive the bad row. */
  private fail(errors: readonly GraphQLError[]): void {
    // A load that failed leaves no read behind, and must not pass for a hit.
    this.readSet.bypassed = true;
    const names = new Set(errors.filter(isBadValue).flatMap(({ path = [] }) => path));
    if (names.size === 0) return;
    const prefixes = [...this.fields.named([...names])].flatMap((scope) => scope.keyPrefixes);
    const suspects = this.readSet.reads
      .map(({ entry }) => entry)
      .filter(({ key }) => prefixes.some((prefix) => key.startsWith(prefix)));
    this.parts.engine.reader.evict(suspects);
  }

  private noteRead: ReadListener = (kind, name) => {
    const scope = this.fields.current;
    if (this.kind !== 'query' || this.finished) return;
    if (!scope) {
      // Where several fields are at work, a property that stops caching is still worth naming.
      const matters = kind !== 'caller' && this.readSet.expiresAt > this.readSet.startedAt;
      if (matters)
        this.parts.mistakes.report({ coordinate: 'A resolver', message: ADVICE[kind](name) });
      return;
    }
    const { field, policy } = scope;
    if (policy.maxAge === 0) return;
    if (kind === 'caller' && (scope.private || field.inherits || field.defaulted)) return;
    const location = locationOf(field.field);
    this.parts.mistakes.report({
      coordinate: field.coordinate,
      message: ADVICE[kind](name),
      location,
    });
  };
}
