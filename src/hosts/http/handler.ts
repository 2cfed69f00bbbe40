import type { ServerResponse } from 'node:http';
import { HeaderMap, type ApolloServer, type ApolloServerPlugin } from '@apollo/server';
import { OperationTypeNode } from 'graphql';
import type { Admission } from '../../freshness/admission.js';
import { asError } from '../../engine/source.js';
import { HANDOFF, type Handoff } from '../apollo.js';
import type { Edge } from '../../cdn/cdn.js';
import type { PersistedQueries } from '../persisted-queries.js';
import type { Executor } from '../../graphql/execution/executor.js';
import { isThenable } from '../../graphql/fields/resolution.js';
import type { Limits } from '../../graphql/limits/limits.js';
import { Refusal } from '../../graphql/limits/refusal.js';
import type { Observer } from '../../operator/observer.js';
import { CacheRequest } from '../../graphql/operation.js';
import type { Runtime } from '../../graphql/runtime.js';
import { Envelopes, type Envelope } from './envelopes.js';
import {
  hasJsonType,
  parseBody,
  plainParameters,
  readPayload,
  searchOf,
  type Incoming,
} from './incoming.js';
import type { Answer, Memo } from '../../graphql/responses.js';
import { forward, send, sendHit, sendRefusal, toBytes } from './respond.js';

export interface HandlerOptions<Context, Request extends Incoming = Incoming> {
  /** Runs for every request, memo hits included. */
  context?: (request: Request, response: ServerResponse) => Context | Promise<Context>;
  /** Keeps responses even though other plugins take part in requests. A hit runs none of their hooks. */
  hitsSkipPlugins?: boolean;
}

export interface FrontParts {
  readonly runtime: Runtime;
  readonly memo: Memo;
  readonly edge: Edge;
  readonly persistedQueries: PersistedQueries;
  readonly limits: Limits;
  readonly observer: Observer;
  readonly plugin: ApolloServerPlugin;
  readonly executor: Executor | undefined;
}

interface Exchange<Context> {
  readonly request: Incoming;
  readonly response: ServerResponse;
  readonly payload: string;
  readonly context: Context;
  readonly admission: Admission;
  readonly arrivedAt: number;
  /** The memo key, if the envelope was known on arrival. */
  readonly key: string | undefined;
}

/** Answers from the memo if it can, else runs a known operation itself, else asks Apollo. */
export class Front<Context extends object, Request extends Incoming> {
  private readonly envelopes = new Envelopes();
  private hasOtherHooks: boolean | undefined;

  constructor(
    private readonly parts: FrontParts,
    private readonly apollo: ApolloServer<Context>,
    private readonly options: HandlerOptions<Context, Request>,
  ) {}

  readonly handle = (request: Request, response: ServerResponse): void => {
    readPayload(request, (payload) => {
      if (payload instanceof Refusal) return sendRefusal(this.parts.edge, response, payload);
      this.answer(request, response, payload).catch((error: unknown) => this.fail(response, error));
    });
  };

  private async answer(request: Request, response: ServerResponse, payload: string) {
    const { runtime, memo, edge, observer } = this.parts;
    const arrivedAt = performance.now();
    let context: Context;
    try {
      const made = this.options.context?.(request, response) ?? ({} as Context);
      context = isThenable(made) ? await made : made;
    } catch (error) {
      const thrower = () => Promise.reject(asError(error));
      return forward(response, await this.askApollo(request, response, undefined, thrower));
    }

    const admission = await runtime.engine.freshness.barrier();
    const traced = observer.wantsTrace((name) => request.headers[name]?.toString());
    const envelope = traced ? undefined : this.envelopes.find(request);
    const key = envelope && this.memoKey(envelope, context, payload);
    if (key && !admission.unsynced) {
      const now = runtime.engine.clock.now();
      const kept = memo.find(key, context, now);
      if (kept) {
        sendHit(edge, response, kept, now);
        return observer.hit(kept.usage, arrivedAt);
      }
    }
    return this.execute(
      { request, response, payload, context, admission, arrivedAt, key },
      envelope,
    );
  }

  private async execute(exchange: Exchange<Context>, envelope: Envelope | undefined) {
    const { runtime, executor, edge, persistedQueries, limits, observer } = this.parts;
    const { request, payload, context, admission } = exchange;
    const body = request.method === 'POST' && hasJsonType(request) ? parseBody(payload) : undefined;

    const parameters =
      envelope && !this.otherHooks() && plainParameters(request, body, persistedQueries);
    const prepared = parameters && executor?.find(parameters.query, parameters.operationName);
    const isMutation = prepared && prepared.operation.operation === OperationTypeNode.MUTATION;
    if (!executor || !prepared || (isMutation && request.method !== 'POST')) {
      limits.checkBody(body ?? Object.fromEntries(new URLSearchParams(searchOf(request))));
      return this.executeInApollo(exchange, body, { admission });
    }

    const cacheRequest = new CacheRequest(runtime, copyOf(context), admission);
    cacheRequest.isMutation = isMutation === true;
    const result = await executor.run(prepared, parameters.variables, cacheRequest.root.context);
    if (result.errors) {
      return this.executeInApollo(exchange, body, { admission, request: cacheRequest, result });
    }
    const answer = {
      body: toBytes(`${JSON.stringify(result)}\n`),
      contentType: envelope.contentType,
      validity: cacheRequest.validity(),
    };
    send(edge, exchange.response, answer, cacheRequest.outcome);
    observer.executed(cacheRequest, exchange.arrivedAt);
    this.keep(exchange, envelope, answer, cacheRequest);
  }

  private async executeInApollo(exchange: Exchange<Context>, body: unknown, handoff: Handoff) {
    const { request, response, context } = exchange;
    const carried = Array.isArray(body) ? {} : { [HANDOFF]: handoff };
    const reply = await this.askApollo(request, response, body, async () =>
      Object.assign(copyOf(context), carried),
    );
    const contentType = reply.headers.get('content-type');
    if (!handoff.request || !contentType || reply.body.kind !== 'complete') {
      return forward(response, reply);
    }

    const status = reply.status ?? 200;
    const succeeded = handoff.succeeded && status === 200;
    // A header that a plugin added, such as a cookie, would be missing from a hit.
    const plain = [...reply.headers.keys()].every((name) => REPLAYED_HEADERS.has(name));
    const validity = succeeded && plain ? handoff.request.validity() : undefined;
    const answer = { body: toBytes(reply.body.string), contentType, validity };
    send(this.parts.edge, response, answer, handoff.request.outcome, status);
    this.parts.observer.executed(handoff.request, exchange.arrivedAt);

    const envelope = succeeded && this.envelopes.accept(request, contentType);
    if (envelope) this.keep(exchange, envelope, answer, handoff.request);
  }

  private async askApollo(
    request: Incoming,
    response: ServerResponse,
    body: unknown,
    context: () => Promise<Context>,
  ) {
    const headers = new HeaderMap();
    for (const [name, value] of Object.entries(request.headers)) {
      if (value !== undefined) headers.set(name, [value].flat().join(', '));
    }
    const method = request.method ?? '';
    const httpGraphQLRequest = { method, headers, search: searchOf(request), body };
    const reply = await this.apollo.executeHTTPGraphQLRequest({ httpGraphQLRequest, context });
    for (const [name, value] of reply.headers) response.setHeader(name, value);
    return reply;
  }

  private keep(
    { context, payload, key: knownKey }: Exchange<Context>,
    envelope: Envelope,
    answer: Answer,
    request: CacheRequest,
  ): void {
    // Another plugin may refuse a request for any reason, and a hit would not ask it.
    if (!answer.validity || (this.otherHooks() && !this.options.hitsSkipPlugins)) return;
    const perCaller = answer.validity.private || this.otherHooks();
    const key = knownKey ?? this.memoKey(envelope, context, payload);
    this.parts.memo.keep(key, perCaller ? context : undefined, answer, request);
  }

  private memoKey(envelope: Envelope, context: Context, payload: string): string {
    return `${envelope.id} ${this.parts.runtime.varyKey(context)} ${payload}`;
  }

  /** Whether other plugins take part in requests. Apollo does not publish its list, so doubt is a yes. */
  private otherHooks(): boolean {
    type Listed = ApolloServerPlugin & { __internal_plugin_id__?: string };
    const { internals } = this.apollo as unknown as { internals?: { plugins?: Listed[] } };
    return (this.hasOtherHooks ??=
      internals?.plugins?.some(
        (plugin) =>
          plugin !== this.parts.plugin &&
          plugin.requestDidStart !== undefined &&
          !PASSIVE_PLUGINS.has(plugin.__internal_plugin_id__ ?? ''),
      ) ?? true);
  }

  private fail(response: ServerResponse, error: unknown): void {
    if (error instanceof Refusal) return sendRefusal(this.parts.edge, response, error);
    this.parts.runtime.logger.warn(`A request failed: ${asError(error).stack}`);
    if (response.headersSent) response.destroy();
    else
      sendRefusal(
        this.parts.edge,
        response,
        new Refusal(500, 'INTERNAL_SERVER_ERROR', 'Internal server error.'),
      );
  }
}

/** Apollo installs these by itself, and they never refuse or count a request. */
const PASSIVE_PLUGINS = new Set(['CacheControl', 'DisableSuggestions', 'InlineTrace']);

const REPLAYED_HEADERS = new Set(['content-type', 'cache-control']);

/** As in Apollo, each operation gets its own shallow copy of the context. */
function copyOf<Context extends object>(context: Context): Context {
  return Object.assign(Object.create(Object.getPrototypeOf(context) as object) as Context, context);
}
