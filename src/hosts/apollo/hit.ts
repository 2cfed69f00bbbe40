import type {
  BaseContext,
  GraphQLRequestContextExecutionDidStart as ExecutionContext,
  GraphQLResponse,
} from '@apollo/server';
import type { DocumentNode, FormattedExecutionResult, OperationDefinitionNode } from 'graphql';
import { copyTree } from '../../common/plain-tree.js';
import { standInFor } from '../instrumented.js';
import type { Data } from '../kept-data.js';

/** Apollo always executes something, so on a hit it is given an operation that selects nothing. */
const standIns = new WeakMap<OperationDefinitionNode, DocumentNode>();

type RequestContext = ExecutionContext<BaseContext>;

interface Replacement {
  readonly requestContext: RequestContext;
  readonly document: DocumentNode;
  /** Until it has taken its place. */
  result: FormattedExecutionResult | undefined;
  body: GraphQLResponse['body'] | undefined;
}

const REPLACEMENT = Symbol('frescor.replacement');

// V8 keeps accessors in its old generation, where ones made for a request would hold all of it.
const BODY: PropertyDescriptor & ThisType<{ [REPLACEMENT]: Replacement }> = {
  enumerable: true,
  configurable: true,
  get() {
    return this[REPLACEMENT].body;
  },
  set(body: GraphQLResponse['body']) {
    const replacement = this[REPLACEMENT];
    const { requestContext, document, result } = replacement;
    const failed = body.kind === 'single' && body.singleResult.errors;
    replacement.body = result && !failed ? { kind: 'single', singleResult: result } : body;
    replacement.result = undefined;
    setDocument(requestContext, document);
  },
};

function setDocument(requestContext: { document: DocumentNode }, document: DocumentNode): void {
  requestContext.document = document;
}

/** Puts `result` in the place of the one that Apollo is about to set, before any plugin sees that. */
export function replaceResult(
  requestContext: RequestContext,
  result: FormattedExecutionResult,
): void {
  const { response, document } = requestContext;
  const value: Replacement = { requestContext, document, result, body: undefined };
  Object.defineProperty(response, REPLACEMENT, { value });
  Object.defineProperty(response, 'body', BODY);
}

/** Answers with kept data in a server that has no gateway of ours. */
export async function executeNothing(
  requestContext: RequestContext,
  data: Data,
): Promise<undefined> {
  // The wait lets the other plugins see the real document first.
  await Promise.resolve();
  replaceResult(requestContext, { data: copyTree(data), errors: undefined });
  const { document, operation } = requestContext;
  let standIn = standIns.get(operation);
  if (!standIn) standIns.set(operation, (standIn = standInFor(document, operation)));
  setDocument(requestContext, standIn);
}
