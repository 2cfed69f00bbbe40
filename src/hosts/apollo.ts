import type { ApolloServerPlugin, BaseContext, GraphQLRequestListener } from '@apollo/server';
import { execute, OperationTypeNode, type ExecutionResult, type GraphQLSchema } from 'graphql';
import type { Admission } from '../freshness/admission.js';
import type { Outcome } from '../engine/read-set.js';
import type { Edge } from '../cdn/cdn.js';
import type { Executor } from '../graphql/execution/executor.js';
import type { Observer } from '../operator/observer.js';
import { CacheRequest } from '../graphql/operation.js';
import type { Runtime } from '../graphql/runtime.js';
import { scopeOf } from '../graphql/scope.js';

/** What the HTTP front and the plugin pass each other, on the context of one operation. */
export interface Handoff {
  readonly admission: Admission;
  request?: CacheRequest;
  /** The operation has run already, and Apollo has only to format its errors. */
  result?: ExecutionResult;
  succeeded?: boolean;
}

export const HANDOFF = Symbol('frescor.handoff');

const handoffOf = (context: object) => (context as { [HANDOFF]?: Handoff })[HANDOFF];

const BEST_TO_WORST: Outcome[] = ['HIT', 'STALE', 'BYPASS', 'MISS'];

export interface PluginParts {
  readonly runtime: Runtime;
  readonly edge: Edge;
  readonly observer: Observer;
  start(schema: GraphQLSchema): Promise<void>;
  stop(): Promise<void>;
}

export function createPlugin(cache: PluginParts): ApolloServerPlugin {
  const { runtime, edge, observer } = cache;
  return {
    async serverWillStart({ schema }) {
      await cache.start(schema);
      return { serverWillStop: () => cache.stop() };
    },

    async requestDidStart({
      contextValue,
      request: { http: incoming },
    }): Promise<GraphQLRequestListener<BaseContext>> {
      const arrivedAt = performance.now();
      const handoff = handoffOf(contextValue);
      let request = handoff?.request;
      return {
        async executionDidStart(requestContext) {
          if (handoff?.result) return undefined;
          const admission = handoff?.admission ?? (await runtime.engine.freshness.barrier());
          request ??= new CacheRequest(runtime, contextValue, admission);
          request.isMutation = requestContext.operation?.operation === OperationTypeNode.MUTATION;
          // Type resolvers and methods of rows get this context too, so all of them are watched.
          Object.assign(requestContext, { contextValue: request.root.context });
          return {
            executionDidEnd: async () => void Object.assign(requestContext, { contextValue }),
          };
        },

        async willSendResponse({ response: { body, http }, requestIsBatched }) {
          const succeeded = body.kind === 'single' && !body.singleResult.errors;
          // A load that failed leaves no read behind, and must not pass for a hit.
          if (request && !succeeded) request.reading.bypassed = true;
          if (
            request &&
            body.kind === 'single' &&
            observer.wantsTrace((name) => incoming?.headers.get(name))
          ) {
            const { singleResult } = body;
            singleResult.extensions = { ...singleResult.extensions, ...observer.trace(request) };
            request.reading.forbidKeeping();
          }
          if (handoff) return void Object.assign(handoff, { request, succeeded });

          if (request) observer.executed(request, arrivedAt);

          // The operations of a batch share their headers.
          const outcomes = [request?.outcome ?? 'BYPASS', http.headers.get('x-cache')];
          http.headers.set(
            'x-cache',
            BEST_TO_WORST.findLast((one) => outcomes.includes(one)) ?? '',
          );
          const validity = succeeded && !requestIsBatched ? request?.validity() : undefined;
          for (const [name, value] of Object.entries(edge.headers(validity, incoming?.method))) {
            http.headers.set(name, value);
          }
        },
      };
    },
  };
}

export interface GatewayRequest {
  readonly context: object;
  readonly source: string;
  readonly request: { operationName?: string; variables?: Record<string, unknown> };
  readonly document: Parameters<Executor['prepare']>[2];
  readonly operation?: Parameters<Executor['prepare']>[3];
}

/** Apollo takes another executor only as a gateway, which keeps `formatError` and every hook. */
export function createGateway(schema: GraphQLSchema, executor: Executor) {
  const run = async ({ context, source, request, document, operation }: GatewayRequest) => {
    const { operationName, variables } = request;
    const finished = handoffOf(context)?.result;
    if (finished) return finished;
    if (!scopeOf(context)) {
      throw new TypeError(
        "Expected the cache's plugins beside its gateway. Pass your own as apolloOptions(schema, plugins).",
      );
    }
    if (!operation) return execute({ schema, document, operationName });
    const prepared = executor.prepare(source, operationName, document, operation);
    return executor.run(prepared, variables, context);
  };
  let announce: (update: { apiSchema: GraphQLSchema; coreSupergraphSdl: string }) => void;
  return {
    onSchemaLoadOrUpdate(listener: typeof announce) {
      announce = listener;
      return () => {};
    },
    async load() {
      announce({ apiSchema: schema, coreSupergraphSdl: '' });
      return { executor: run };
    },
    async stop() {},
  };
}
