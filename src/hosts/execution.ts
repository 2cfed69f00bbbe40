import { hash } from 'node:crypto';
import {
  getOperationAST,
  GraphQLError,
  print,
  type DocumentNode,
  type ExecutionArgs,
  type ExecutionResult,
} from 'graphql';
import { nonce } from '../common/nonce.js';
import { isThenable } from '../common/thenable.js';
import type { Outcome } from '../engine/read-set.js';
import { copyContext } from '../graphql/context/watch.js';
import type { Operation } from '../graphql/operation.js';
import { NEVER_ADMITTED } from '../graphql/operations.js';
import type { HostParts } from './host.js';
import { isInstrumented, runWithin } from './instrumented.js';
import { dataKeyOf, dataToKeep, type Data } from './kept-data.js';
import { LazyResult } from './lazy-result.js';

/** @internal */
export type Result = ExecutionResult | AsyncIterable<ExecutionResult>;

/** @internal */
export type Execute = (args: ExecutionArgs) => Result | Promise<Result>;

/** @internal */
export interface ExecutionOptions {
  /** Whether a kept response may take the place of `execute`. */
  readonly mayKeep: boolean;
  /** Whether resolvers must get the host's own context object, and not a copy. */
  readonly ownsContext: boolean;
  readonly headers?: Headers;
}

const digests = new WeakMap<DocumentNode, string>();

/**
 * @internal One operation, for a host that lets us wrap its `execute` and `subscribe` functions.
 * The host calls `run`, and then `settle` before it answers.
 */
export class Execution {
  outcome: Outcome = 'BYPASS';
  ran = false;
  private operation: Operation | undefined;

  constructor(
    private readonly parts: HostParts,
    private readonly options: ExecutionOptions,
  ) {}

  async run(execute: Execute, args: ExecutionArgs): Promise<Result> {
    const { operations, responses, clock } = this.parts;
    const { mayKeep, ownsContext, headers: sent } = this.options;
    const { schema, document, operationName, variableValues, rootValue } = args;
    this.ran = true;
    const arrivedAt = performance.now();
    const given: unknown = args.contextValue ?? {};
    const definition = getOperationAST(document, operationName);
    const isServed = this.parts.isServing(schema) || (await this.parts.serves(schema));
    if (!isServed || !definition || typeof given !== 'object' || !given) return execute(args);

    const isQuery = definition.operation === 'query';
    const admitting = isQuery && mayHoldCaller(rootValue) ? NEVER_ADMITTED : operations.admit();
    const admission = isThenable(admitting) ? await admitting : admitting;
    // With no headers to tell them apart, callers who are not yet known must not pass for one guest.
    const headers = sent ?? { authorization: nonce() };
    const traced = sent && operations.listener?.wantsTrace((name) => sent.get(name) ?? undefined);
    const key =
      mayKeep && isQuery && !traced
        ? dataKeyOf(digestOf(document), operationName, variableValues)
        : undefined;
    const mayFind = key !== undefined && !admission.unsynced;
    const kept = mayFind && responses.find<Data>(key, given, headers, clock.now());
    if (kept) {
      this.outcome = 'HIT';
      operations.listener?.hit(kept.usage, arrivedAt);
      const answer = () => new LazyResult(kept.body);
      if (!isInstrumented(execute)) return answer();
      return runWithin(execute, { ...args, contextValue: copyContext(given) }, definition, answer);
    }

    const context = ownsContext && !operations.of(given) ? given : copyContext(given);
    const begun = { document, definition, context, headers, admission, arrivedAt };
    const operation = (this.operation = operations.begin(begun));
    if (operations.asyncContext) await operation.awaitOwnTurn();
    let result: Result;
    try {
      result = await operation.run(() => execute({ ...args, contextValue: context }));
    } catch (error) {
      operation.finish([new GraphQLError(String(error))]);
      await this.settle();
      throw error;
    }
    if (Symbol.asyncIterator in result) return within(operation, result);

    const { data, errors, extensions } = result;
    operation.finish(errors);
    this.outcome = operation.outcome;
    if (key !== undefined && data && !extensions) {
      responses.keep(key, operation, false, () => dataToKeep(data));
    }
    if (!traced) return result;
    return { ...result, extensions: { ...extensions, ...operations.listener?.trace(operation) } };
  }

  /** Undefined unless it was a mutation. */
  settle(): Promise<void> | undefined {
    return this.operation?.settle();
  }
}

/** No key holds the root value. Yoga's recipe for sockets only carries two functions in it. */
const mayHoldCaller = (rootValue: unknown) =>
  rootValue != null && Object.keys(rootValue).sort().join() !== 'execute,subscribe';

/** Not of the client's text: a plugin may have rewritten the document since. */
function digestOf(document: DocumentNode): string {
  let digest = digests.get(document);
  if (!digest) digests.set(document, (digest = hash('sha256', print(document), 'base64url')));
  return digest;
}

/**
 * Resolves a subscription's events, or a response's deferred parts, within their operation. Both
 * may come long after it began, so they read from the sources.
 */
function within(
  operation: Operation,
  results: AsyncIterable<ExecutionResult>,
): AsyncIterableIterator<ExecutionResult> {
  if (operation.kind !== 'subscription') {
    operation.readSet.forbidKeeping();
    operation.finish();
  }
  const iterator = results[Symbol.asyncIterator]();
  // Not a generator, whose `return` would wait for the next event before it unsubscribed.
  return {
    next: () => operation.run(() => iterator.next()),
    return: async (value) => (await iterator.return?.(value)) ?? { done: true, value: undefined },
    throw: (error: Error) => iterator.throw?.(error) ?? Promise.reject(error),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
