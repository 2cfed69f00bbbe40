import type {
  ApolloServerPlugin,
  BaseContext,
  GraphQLRequestContext,
  GraphQLRequestContextExecutionDidStart as ExecutionContext,
  GraphQLRequestContextWillSendResponse as ResponseContext,
  GraphQLRequestExecutionListener as ExecutionListener,
  GraphQLRequestListener,
} from '@apollo/server';
import { GraphQLError, parse, type DocumentNode, type OperationDefinitionNode } from 'graphql';
import { copyTree } from '../../common/plain-tree.js';
import type { Admission } from '../../freshness/admission.js';
import type { Operation } from '../../graphql/operation.js';
import type { KeptResponse } from '../../graphql/responses.js';
import { cacheControlForRouter, TRACE_HEADER } from '../federation.js';
import { worstOf, type HostParts } from '../host.js';
import { dataKeyOf, dataToKeep, type Data } from '../kept-data.js';
import type { Gateway } from './gateway.js';
import { takeHandoff, type Handoff } from './handoff.js';

export interface ApolloParts extends HostParts {
  /** Present once `apolloOptions` has been called. */
  readonly gateway: Gateway | undefined;
}

const [CHEAPEST_QUERY] = parse('{ __typename }').definitions as [OperationDefinitionNode];

/** Whether the app set this header. Apollo's own would let a browser keep what cannot be purged. */
export const isOwnCacheControl = (value: string | undefined): boolean =>
  value !== undefined &&
  !/^(no-store|private, no-cache, must-revalidate|max-age=\d+, (public|private))$/.test(value);

export function createPlugin(parts: ApolloParts): ApolloServerPlugin {
  return {
    async serverWillStart({ schema }) {
      await parts.start(schema);
      return { serverWillStop: () => parts.stop() };
    },
    requestDidStart: async (requestContext) => new ApolloRequest(parts, requestContext),
  };
}

/**
 * One operation in Apollo's pipeline. A kept response takes the place of execution alone, so every
 * other plugin still sees the request, and can refuse it.
 */
class ApolloRequest implements GraphQLRequestListener<BaseContext> {
  private readonly handoff: Handoff | undefined;
  private readonly arrivedAt: number;
  private readonly traced: boolean;
  private admission: Admission | undefined;
  private operation: Operation | undefined;
  private kept: KeptResponse<Data> | undefined;

  constructor(
    private readonly parts: ApolloParts,
    { contextValue, request }: GraphQLRequestContext<BaseContext>,
  ) {
    this.handoff = takeHandoff(contextValue);
    this.arrivedAt = this.handoff?.arrivedAt ?? performance.now();
    this.operation = this.handoff?.operation;
    const header = (name: string) => request.http?.headers.get(name);
    this.traced = parts.operations.listener?.wantsTrace(header) ?? false;
  }

  async didResolveOperation(): Promise<void> {
    this.admission = this.handoff?.admission ?? (await this.parts.operations.admit());
  }

  // Nothing is awaited before `enter`, so that the async context is still that of Apollo's caller.
  async executionDidStart(requestContext: ExecutionContext<BaseContext>) {
    const { operations, responses, gateway, clock } = this.parts;
    const { contextValue: context, document, operation: definition, request } = requestContext;
    const { admission, arrivedAt, handoff } = this;
    if (handoff?.result) return void gateway?.results.set(context, handoff.result);
    if (!definition || !admission) return undefined;

    const headers = request.http?.headers;
    const credentials = {
      authorization: headers?.get('authorization'),
      cookie: headers?.get('cookie'),
    };
    const timed = this.traced || headers?.has(TRACE_HEADER);
    const mayKeep = definition.operation === 'query' && !handoff?.keepsBytes && !timed;
    const key = mayKeep
      ? dataKeyOf(requestContext.queryHash, request.operationName, request.variables)
      : undefined;
    if (key !== undefined && !admission.unsynced) {
      this.kept = responses.find<Data>(key, context, credentials, clock.now());
      if (this.kept) return this.answer(requestContext, this.kept);
    }

    const begun = { document, definition, context, credentials, admission, arrivedAt };
    const operation = (this.operation = operations.begin(begun));
    operation.enter();
    const listener: ExecutionListener<BaseContext> = {
      executionDidEnd: async (error) => {
        const { errors, response, overallCachePolicy } = requestContext;
        // Apollo's own `info.cacheControl` is what a method of a row gets.
        if (overallCachePolicy.scope === 'PRIVATE') operation.use.private = true;
        if (response.body?.kind !== 'single') operation.readSet.forbidKeeping();
        operation.finish(error ? [new GraphQLError(error.message)] : errors);
        const data = response.body?.kind === 'single' && response.body.singleResult.data;
        // A plugin's hook on each field does not run on a hit, and may depend on the caller.
        if (key !== undefined && data) responses.keep(key, operation, true, () => dataToKeep(data));
        if (!handoff) await operation.settle();
      },
    };
    // A gateway is not told of the server's `fieldResolver`. With this hook, Apollo applies it.
    if (gateway && !gateway.settings) listener.willResolveField = () => {};
    return listener;
  }

  async willSendResponse({ response, request, requestIsBatched }: ResponseContext<BaseContext>) {
    const { operations, caching } = this.parts;
    const { operation, kept, handoff } = this;
    const { body, http } = response;
    const succeeded = body.kind === 'single' && !body.singleResult.errors && !this.traced;
    if (operation && this.traced && body.kind === 'single') {
      const { singleResult } = body;
      const trace = operations.listener?.trace(operation);
      singleResult.extensions = { ...singleResult.extensions, ...trace };
    }
    const outcome = kept ? 'HIT' : operation?.outcome;
    const validity = succeeded ? (kept ?? operation)?.validity : undefined;
    if (handoff) return void Object.assign(handoff, { operation, outcome, validity });

    http.headers.set('x-cache', worstOf([outcome ?? 'BYPASS', http.headers.get('x-cache')]));
    if (!isOwnCacheControl(http.headers.get('cache-control'))) {
      const own = requestIsBatched ? undefined : validity;
      const method = request.http?.method;
      const forRouter = cacheControlForRouter(this.parts, own, method);
      const headers = forRouter ? { 'cache-control': forRouter } : caching.headers(own, method);
      for (const [name, value] of Object.entries(headers)) http.headers.set(name, value);
    }
    if (operation?.writes) settleLast(response, operation);
  }

  private async answer(requestContext: ExecutionContext<BaseContext>, kept: KeptResponse<Data>) {
    const { gateway, operations } = this.parts;
    const { contextValue, document, operation, response, metrics } = requestContext;
    const result = { data: copyTree(kept.body) };
    metrics.responseCacheHit = true;
    operations.listener?.hit(kept.usage, this.arrivedAt);
    if (gateway) return void gateway.results.set(contextValue, result);

    // Apollo always executes something, so it is given next to nothing. The wait lets the other
    // plugins see the real document first.
    const standIn: DocumentNode = {
      kind: document.kind,
      definitions: [{ ...CHEAPEST_QUERY, name: operation.name }],
    };
    await Promise.resolve();
    Object.assign(requestContext, { document: standIn });
    return {
      async executionDidEnd(error?: Error) {
        Object.assign(requestContext, { document });
        if (!error)
          response.body = { kind: 'single', singleResult: { ...result, errors: undefined } };
      },
    };
  }
}

/**
 * An app may commit in its own `willSendResponse`, which runs beside this plugin's, and Apollo has
 * no later hook. But it returns this response from an async function, which awaits a `then` on it.
 */
function settleLast(response: object, operation: Operation): void {
  // oxlint-disable-next-line unicorn/no-thenable
  Object.defineProperty(response, 'then', {
    configurable: true,
    value(resolve: (response: object) => void) {
      Reflect.deleteProperty(response, 'then');
      void operation.settle()?.finally(() => resolve(response));
    },
  });
}
