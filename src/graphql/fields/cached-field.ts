import type { GraphQLResolveInfo } from 'graphql';
import { digest, keyText } from '../../common/keys.js';
import { isThenable } from '../../common/thenable.js';
import { Amended, asError, Unshareable, type Source } from '../../engine/source.js';
import type { Operation, OperationParts } from '../operation.js';
import { locationOf } from '../policy/mistakes.js';
import type { FieldPlan } from '../policy/plan.js';
import type { FieldScope } from './scope.js';
import type { Call } from './scopes.js';

/** A resolver that looks at these may answer differently for the same parent and arguments. */
const REQUEST_SPECIFIC_INFO = new Set<string | symbol>([
  'fieldNodes',
  'fragments',
  'operation',
  'variableValues',
  'path',
  'rootValue',
]);

/** How long a resolver that could not be cached is run without trying. */
const PASS_MS = 60_000;

/** Stands for a result that was handed to its own call, so that any other must run by itself. */
const NOT_SHARED = Symbol('not shared');

/** One call that missed memory. */
interface Attempt extends Call {
  readonly scope: FieldScope;
  readonly tags: readonly string[];
  /** Whether its key holds the caller. */
  readonly private: boolean;
  /** Gives the call a result that is not cached. */
  readonly answer: (value: unknown) => void;
  ran: boolean;
  /** What its resolver threw, as it was thrown. */
  failure?: { readonly thrown: unknown };
}

/** Caches what an ordinary resolver returns, by its parent and its arguments. */
export class CachedField {
  private readonly keyPrefix: string;
  /** Until then the resolver just runs, which saves a lock. It never changes an answer. */
  private passUntil = 0;

  private constructor(
    private readonly parts: OperationParts,
    private readonly field: FieldPlan,
  ) {
    this.keyPrefix = `field:${field.coordinate}:`;
  }

  /** Undefined for a field with no lifetime of its own, or one that a loader serves. */
  static of(parts: OperationParts, field: FieldPlan): CachedField | undefined {
    const { hasResolver, inherits, defaulted, served, policy, entities } = field;
    const isCached = hasResolver && !inherits && !defaulted && !served && policy.maxAge > 0;
    // A router's batches differ from one request to the next, so a copy of one would go unused.
    return isCached && !entities ? new CachedField(parts, field) : undefined;
  }

  mayServe({ kind, usesCache, use, readSet }: Operation, scope: FieldScope): boolean {
    if (kind !== 'query' || !usesCache || scope.policy.maxAge === 0 || use.wrote) return false;
    return readSet.startedAt >= this.passUntil;
  }

  resolve(operation: Operation, scope: FieldScope, tags: readonly string[], call: Call): unknown {
    const { reader, codec } = this.parts.engine;
    const { readSet, use, fields, batches } = operation;
    const { policy } = scope;
    const runUncached = () => fields.call(scope, call.resolve, call.parent, call.args, call.info);
    const sharedKey = this.keyOf(operation, call);
    if (sharedKey === undefined) return runUncached();
    scope.noteSource(this.keyPrefix);

    // A shared entry never read the caller, so it serves an operation that has.
    let entry = scope.private ? undefined : reader.peek(sharedKey, policy, readSet);
    let key = sharedKey;
    if (!entry && use.private) {
      const caller = operation.privateKey();
      if (caller === undefined) return runUncached();
      key = `${sharedKey}:@${digest(caller)}`;
      entry = reader.peek(key, policy, readSet);
    }
    if (entry) return codec.copy(entry);

    return new Promise((answer, reject) => {
      const attempt: Attempt = { ...call, scope, tags, private: use.private, answer, ran: false };
      batches
        .read(this.keyPrefix, { key, argument: attempt, policy }, () => this.sourceFor(operation))
        .then((value) => {
          if (value !== NOT_SHARED) answer(value);
          else if (!attempt.ran) answer(runUncached());
        })
        .catch((error: unknown) => reject(attempt.failure ? attempt.failure.thrown : error));
    });
  }

  private keyOf({ use }: Operation, { parent, args }: Call): string | undefined {
    const { codec } = this.parts.engine;
    try {
      const of = this.field.isRoot ? '' : codec.encode(parent);
      // Encoding refuses an argument, such as a class instance, whose JSON might hide a difference.
      codec.encode(args);
      const rest = digest(`${use.shape}\n${of}`).slice(0, 22);
      return `${this.keyPrefix}${use.varyKey}${keyText({ args }, true)}:${rest}`;
    } catch {
      // A parent or argument that cannot be encoded cannot be told from another.
      return undefined;
    }
  }

  private sourceFor(operation: Operation): Source<Attempt> {
    return {
      name: this.field.coordinate,
      retention: 0,
      transientArguments: true,
      tagsOf: ({ tags }) => tags,
      load: (attempts) => Promise.all(attempts.map((attempt) => this.run(operation, attempt))),
    };
  }

  private async run(operation: Operation, attempt: Attempt): Promise<unknown> {
    const { resolve, parent, args, scope } = attempt;
    let readRequest = false;
    const info = new Proxy(attempt.info, {
      get(target, name) {
        readRequest ||= REQUEST_SPECIFIC_INFO.has(name);
        return target[name as keyof GraphQLResolveInfo];
      },
    });
    attempt.ran = true;
    let value: unknown;
    let waited: boolean;
    try {
      const result = operation.fields.call(scope, resolve, parent, args, info);
      waited = isThenable(result);
      value = await result;
    } catch (thrown) {
      attempt.failure = { thrown };
      return asError(thrown);
    }
    if (value instanceof Error) return value;

    // A resolver that reshapes its parent, or hands on what loaders hold, gains nothing by a copy.
    const needsNone = scope.usedLoader === 'yes' || (!waited && !this.field.isRoot);
    if (needsNone || readRequest || scope.hinted) {
      this.passUntil = operation.readSet.startedAt + PASS_MS;
    } else if (this.isEncodable(value) && !readRequest) {
      const amended = this.amend(operation, attempt, value);
      if (amended) return amended;
    }
    if (waited && scope.usedLoader !== 'yes') operation.readSet.bypassed = true;
    attempt.answer(value);
    return new Unshareable(NOT_SHARED);
  }

  /** Encoding runs the value's getters, while what they read can still stop it being kept. */
  private isEncodable(value: unknown): boolean {
    const { codec, events } = this.parts.engine;
    try {
      codec.encode(value);
      return true;
    } catch (error) {
      events.emit('unencodable', this.field.coordinate, error);
      return false;
    }
  }

  /** The value with all that it may depend on, or undefined if its key cannot vouch for it. */
  private amend(operation: Operation, attempt: Attempt, value: unknown): Amended | undefined {
    const { use, readSet, journalPosition } = operation;
    use.review();
    const { undeclaredName: name } = use;
    if (name && !use.unkeepable) {
      this.parts.mistakes.report({
        coordinate: this.field.coordinate,
        message: `is not cached by itself, since context.${name} was read; list "${name}" under caller, vary or services`,
        location: locationOf(this.field.field),
      });
    }
    if (name || use.unkeepable || use.wrote) return undefined;
    if (attempt.private ? !use.callerHolds() : use.private) return undefined;

    const journaled = this.parts.engine.journal.since(journalPosition);
    const withLoaders = attempt.scope.usedLoader === 'maybe';
    if (!journaled || (withLoaders && readSet.expiresAt <= readSet.startedAt)) return undefined;
    // A DataLoader of the request's own may have read the row at any time since the request began.
    return new Amended(value, {
      tags: withLoaders ? [...new Set([...journaled.tags, ...readSet.tags()])] : journaled.tags,
      sequence: Math.min(readSet.sequence, journaled.sequence),
      startedAt: readSet.startedAt,
      cap: withLoaders ? readSet.expiresAt : Infinity,
    });
  }
}
