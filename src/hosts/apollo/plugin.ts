import type {
  ApolloServerPlugin,
  BaseContext,
  GraphQLRequestContext,
  GraphQLRequestContextExecutionDidStart as ExecutionContext,
  GraphQLRequestContextWillSendResponse as ResponseContext,
  GraphQLRequestExecutionListener as ExecutionListener,
  GraphQLRequestListener,
  GraphQLResponse,
} from '@apollo/server';
import { GraphQLError } from 'graphql';
import { copyTree } from '../../common/plain-tree.js';
import { isThenable } from '../../common/thenable.js';
import { endOfTurn } from '../../common/turn.js';
import type { Admission } from '../../freshness/admission.js';
import type { Operation } from '../../graphql/operation.js';
import type { KeptResponse } from '../../graphql/responses.js';
import { cacheControlForRouter, TRACE_HEADER } from '../federation.js';
import { worstOf, type HostParts } from '../host.js';
import { dataKeyOf, dataToKeep, type Data } from '../kept-data.js';
import { LazyResult } from '../lazy-result.js';
import type { Gateway } from './gateway.js';
import { takeHandoff, type Handoff } from './handoff.js';
import { executeNothing, replaceResult } from './hit.js';
import { createHeaderMap } from './stand-ins.js';

export interface ApolloParts extends HostParts {
  /** Present once `apolloOptions` has been called. */
  readonly gateway: Gateway | undefined;
}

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
    async requestDidStart(requestContext) {
      const arrivedAt = performance.now();
      const handoff = takeHandoff(requestContext.contextValue);
      if (!handoff) await endOfTurn();
      const admitting = handoff?.admission ?? parts.operations.admit();
      const admission = isThenable(admitting) ? await admitting : admitting;
      return new ApolloRequest(
        parts,
        requestContext,
        handoff,
        admission,
        handoff?.arrivedAt ?? arrivedAt,
      );
    },
  };
}

/**
 * One operation in Apollo's pipeline. A kept response takes the place of execution alone, so every
 * other plugin still sees the request, and can refuse it.
 */
class ApolloRequest implements GraphQLRequestListener<BaseContext> {
  private readonly traced: boolean;
  private operation: Operation | undefined;
  private hasLookedUp = false;
  /** Set if the response may be kept. */
  private key: string | undefined;
  private kept: KeptResponse<Data> | undefined;

  constructor(
    private readonly parts: ApolloParts,
    { request }: GraphQLRequestContext<BaseContext>,
    private readonly handoff: Handoff | undefined,
    private readonly admission: Admission,
    private readonly arrivedAt: number,
  ) {
    this.operation = this.handoff?.operation;
    const header = (name: string) => request.http?.headers.get(name);
    this.traced = parts.operations.listener?.wantsTrace(header) ?? false;
  }

  async responseForOperation(requestContext: ExecutionContext<BaseContext>) {
    const { handoff } = this;
    const maySkip = handoff && !handoff.result && this.parts.gateway?.maySkipExecution;
    const kept = maySkip && this.lookUp(requestContext);
    if (!kept) return null;
    const singleResult = handOver(requestContext.response, handoff, kept);
    return {
      http: { headers: createHeaderMap() },
      body: { kind: 'single', singleResult } as const,
    };
  }

  // Nothing is awaited before `enter`, so that the async context is still that of Apollo's caller.
  async executionDidStart(requestContext: ExecutionContext<BaseContext>) {
    const { operations, responses, gateway } = this.parts;
    const { contextValue: context, document, operation: definition, request } = requestContext;
    const { admission, arrivedAt, handoff } = this;
    if (handoff?.result) return void gateway?.results.set(context, handoff.result);
    if (!definition) return undefined;

    const kept = this.lookUp(requestContext);
    if (kept) return this.answer(requestContext, kept);

    const { key } = this;
    const headers = request.http?.headers ?? {};
    const begun = { document, definition, context, headers, admission, arrivedAt };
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
    if (operations.asyncContext) await operation.awaitOwnTurn();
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
    // An app may commit in its own `willSendResponse`.
    if (operation?.writes) afterEveryHook(response, () => operation.settle());
  }

  /** Looks only once: a request that finds a response due must go on to refresh it. */
  private lookUp(requestContext: ExecutionContext<BaseContext>) {
    const { operations, responses, clock } = this.parts;
    const { contextValue, operation, request, queryHash, metrics } = requestContext;
    if (this.hasLookedUp) return undefined;
    this.hasLookedUp = true;
    const timed = this.traced || request.http?.headers.has(TRACE_HEADER);
    if (operation?.operation !== 'query' || this.handoff?.keepsBytes || timed) return undefined;
    this.key = dataKeyOf(queryHash, request.operationName, request.variables);
    if (this.key === undefined || this.admission.unsynced) return undefined;

    const headers = request.http?.headers ?? {};
    this.kept = responses.find<Data>(this.key, contextValue, headers, clock.now());
    if (!this.kept) return undefined;
    metrics.responseCacheHit = true;
    operations.listener?.hit(this.kept.usage, this.arrivedAt);
    return this.kept;
  }

  private answer(requestContext: ExecutionContext<BaseContext>, kept: KeptResponse<Data>) {
    const { gateway } = this.parts;
    const { contextValue, response } = requestContext;
    if (!gateway) return executeNothing(requestContext, kept.body);
    const { handoff } = this;
    if (!handoff) return void gateway.results.set(contextValue, { data: copyTree(kept.body) });
    gateway.results.set(contextValue, {});
    return replaceResult(requestContext, handOver(response, handoff, kept));
  }
}

/** The result of a hit. If no plugin changes it, the handler sends the bytes that it has already. */
function handOver(
  response: Partial<GraphQLResponse>,
  handoff: Handoff,
  kept: KeptResponse<Data>,
): LazyResult {
  const result = new LazyResult(kept.body);
  afterEveryHook(response, () => {
    const { body } = response;
    if (body?.kind !== 'single' || body.singleResult !== result || !result.isIntact) return;
    handoff.intact = kept;
    // Apollo need not write out what the handler has already.
    if (handoff.encoded.has(kept)) response.body = { kind: 'single', singleResult: {} };
  });
  return result;
}

/**
 * Other plugins' `willSendResponse` runs beside this one's, and Apollo has no later hook. But it
 * returns this response from an async function, which awaits a `then` on it.
 */
function afterEveryHook(response: object, action: () => Promise<void> | void): void {
  const then = (resolve: (response: object) => void) => {
    Reflect.deleteProperty(response, 'then');
    const acting = action();
    if (acting) void acting.finally(() => resolve(response));
    else resolve(response);
  };
  // oxlint-disable-next-line unicorn/no-thenable
  Object.defineProperty(response, 'then', { configurable: true, value: then });
}
