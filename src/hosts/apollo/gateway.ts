import {
  execute,
  type DocumentNode,
  type ExecutionResult,
  type GraphQLSchema,
  type OperationDefinitionNode,
} from 'graphql';
import type { Executor, Prepared, Variables } from '../../graphql/execution/executor.js';
import { OperationHints } from '../../graphql/fields/operation-hints.js';
import type { Operations } from '../../graphql/operations.js';
import { isInstrumented, runWithin } from '../instrumented.js';
import { OtherPlugins } from './other-plugins.js';
import type { ApolloSettings } from './settings.js';

/** @internal */
export interface GatewayRequest {
  readonly context: object;
  readonly source: string;
  readonly request: { operationName?: string; variables?: Record<string, unknown> };
  readonly document: DocumentNode;
  readonly operation?: OperationDefinitionNode;
}

type Announce = (update: { apiSchema: GraphQLSchema; coreSupergraphSdl: string }) => void;

/** Apollo takes another executor only as a gateway, which keeps `formatError` and every hook. */
export class Gateway {
  /** The server's own options, once a handler has been given the server. */
  settings: (() => ApolloSettings) | undefined;
  /** Results that need no execution, by the context of their operation. */
  readonly results = new WeakMap<object, ExecutionResult>();
  readonly otherPlugins = new OtherPlugins();

  constructor(
    private readonly schema: GraphQLSchema,
    readonly executor: Executor,
    private readonly operations: Operations,
  ) {}

  /** Whether no plugin and no tracer would miss it if a hit skipped Apollo's execution. */
  get maySkipExecution(): boolean {
    return !this.otherPlugins.hookExecution && this.settings?.().hasUnwatchedHooks === false;
  }

  /** The value of Apollo's `gateway` option. */
  option() {
    let announce: Announce;
    return {
      onSchemaLoadOrUpdate(listener: Announce) {
        announce = listener;
        return () => {};
      },
      load: async () => {
        announce({ apiSchema: this.schema, coreSupergraphSdl: '' });
        return { executor: this.execute };
      },
      async stop() {},
    };
  }

  run(prepared: Prepared, variables: Variables, context: object) {
    const settings = this.settings?.();
    const rootValue = settings?.rootValueOf(prepared.document);
    const fieldResolver = settings?.fieldResolver;
    const operation = this.operations.of(context);
    const cacheControl = operation && new OperationHints(operation);
    const options = { rootValue, fieldResolver, cacheControl };
    return this.executor.run(prepared, variables, context, options);
  }

  private readonly execute = async (given: GatewayRequest): Promise<ExecutionResult> => {
    const { context, request, document, operation } = given;
    const { operationName, variables } = request;
    const { schema } = this;
    // graphql-js words the error for an operation that is not in the document.
    if (!operation) return execute({ schema, document, operationName });
    if (!isInstrumented(execute)) return this.resultOf(given, operation);
    const args = {
      schema,
      document,
      operationName,
      variableValues: variables,
      contextValue: context,
    };
    return runWithin(execute, args, operation, () => this.resultOf(given, operation));
  };

  private resultOf(given: GatewayRequest, operation: OperationDefinitionNode) {
    const { context, source, request, document } = given;
    const ready = this.results.get(context);
    this.results.delete(context);
    if (ready) return ready;
    if (!this.operations.of(context)) {
      throw new TypeError(
        "Expected the cache's plugins beside its gateway. Pass your own as apolloOptions(schema, plugins).",
      );
    }
    const prepared = this.executor.prepare(source, request.operationName, document, operation);
    return this.run(prepared, request.variables, context);
  }
}
