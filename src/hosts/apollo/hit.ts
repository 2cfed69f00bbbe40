import type {
  BaseContext,
  GraphQLRequestContextExecutionDidStart as ExecutionContext,
  GraphQLResponse,
} from '@apollo/server';
import {
  Kind,
  type DocumentNode,
  type FormattedExecutionResult,
  type OperationDefinitionNode,
} from 'graphql';
import { copyTree } from '../../common/plain-tree.js';
import type { Data } from '../kept-data.js';

const standIns = new WeakMap<OperationDefinitionNode, DocumentNode>();

/** Apollo always executes something, so on a hit it is given an operation that selects nothing. */
function standInFor(operation: OperationDefinitionNode): DocumentNode {
  let standIn = standIns.get(operation);
  if (!standIn) {
    const selectionSet = { kind: Kind.SELECTION_SET, selections: [] } as const;
    const definitions = [{ ...operation, variableDefinitions: [], selectionSet }];
    standIns.set(operation, (standIn = { kind: Kind.DOCUMENT, definitions }));
  }
  return standIn;
}

/** Puts `result` in the place of the one that Apollo is about to set, before any plugin sees that. */
export function replaceResult(
  response: ExecutionContext<BaseContext>['response'],
  result: FormattedExecutionResult,
  onReplaced?: () => void,
): void {
  const set = (body: GraphQLResponse['body']) => {
    const failed = body.kind === 'single' && body.singleResult.errors;
    const value = failed ? body : { kind: 'single', singleResult: result };
    Object.defineProperty(response, 'body', { value, writable: true, enumerable: true });
    onReplaced?.();
  };
  Object.defineProperty(response, 'body', { configurable: true, set });
}

/** Answers with kept data in a server that has no gateway of ours. */
export async function executeNothing(
  requestContext: ExecutionContext<BaseContext>,
  data: Data,
): Promise<undefined> {
  const { document, operation, response } = requestContext;
  const restore = () => void Object.assign(requestContext, { document });
  // The wait lets the other plugins see the real document first.
  await Promise.resolve();
  Object.assign(requestContext, { document: standInFor(operation) });
  replaceResult(response, { data: copyTree(data), errors: undefined }, restore);
}

/**
 * Kept data that is copied only if a plugin looks at it. Most do not, and the handler can then send
 * the bytes that it sent last time.
 */
export class LazyResult {
  errors = undefined;
  readonly #kept: Data;
  #own: { data: Data | null | undefined } | undefined;

  // An own property, since plugins may spread the result.
  static readonly #data: PropertyDescriptor & ThisType<LazyResult> = {
    enumerable: true,
    configurable: true,
    get() {
      return (this.#own ??= { data: copyTree(this.#kept) }).data;
    },
    set(data: Data | null | undefined) {
      this.#own = { data };
    },
  };

  constructor(kept: Data) {
    this.#kept = kept;
    Object.defineProperty(this, 'data', LazyResult.#data);
  }

  /** Whether this response still holds the kept data and nothing else. */
  isIntactIn({ body }: Partial<GraphQLResponse>): boolean {
    if (body?.kind !== 'single' || body.singleResult !== this || this.#own) return false;
    return this.errors === undefined && Object.keys(this).join() === 'errors,data';
  }
}
