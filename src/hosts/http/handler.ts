import { AsyncResource } from 'node:async_hooks';
import type { ServerResponse } from 'node:http';
import type { ApolloServer, ApolloServerPlugin } from '@apollo/server';
import { isThenable } from '../../common/thenable.js';
import { asError } from '../../engine/source.js';
import type { Admission } from '../../freshness/admission.js';
import { copyContext, copyToWatch } from '../../graphql/context/watch.js';
import type { Limits } from '../../graphql/limits/limits.js';
import { Refusal } from '../../graphql/limits/refusal.js';
import type { Operation } from '../../graphql/operation.js';
import type { Validity } from '../../graphql/validity.js';
import { withHandoff, type Handoff } from '../apollo/handoff.js';
import type { PersistedQueries } from '../apollo/persisted-queries.js';
import { isOwnCacheControl, type ApolloParts } from '../apollo/plugin.js';
import { settingsOf, type ApolloSettings } from '../apollo/settings.js';
import { createHeaderMap } from '../apollo/stand-ins.js';
import { cacheControlForRouter, TRACE_HEADER } from '../federation.js';
import { Envelopes, type Envelope } from './envelopes.js';
import { parseBody, plainParameters, readPayload, searchOf, type Incoming } from './incoming.js';
import { bodyOf, forward, send, noteFailure, sendHit, sendRefusal, type Body } from './respond.js';

export interface HandlerOptions<Context, Request extends Incoming = Incoming> {
  /** Runs for every request, hits included. */
  context?: (request: Request, response: ServerResponse) => Context | Promise<Context>;
  /** Answers hits without Apollo, even though other plugins take part in requests. */
  hitsSkipPlugins?: boolean;
}

/** @internal */
export interface HandlerParts extends ApolloParts {
  readonly persistedQueries: PersistedQueries;
  readonly limits: Limits;
  readonly plugin: ApolloServerPlugin;
}

interface Arrival<Request> {
  readonly request: Request;
  readonly response: ServerResponse;
  readonly payload: string;
  readonly arrivedAt: number;
  /** What the host's middleware has set, such as an `AsyncLocalStorage`. */
  readonly asyncContext: AsyncResource;
}

interface Exchange<Context> extends Arrival<Incoming> {
  readonly context: Context;
  readonly admission: Admission;
  /** The key of its response, if its envelope was known on arrival. V8 hashes one string only once. */
  readonly key: string | undefined;
}

const REPLAYED_HEADERS = new Set(['content-type', 'cache-control']);

/** @internal Sends a kept response if it can, else runs a known operation, else asks Apollo. */
export class Handler<Context extends object, Request extends Incoming> {
  private readonly envelopes = new Envelopes();
  /** What Apollo made of each response that the plugin keeps as data. */
  private readonly encoded = new WeakMap<object, Body>();
  private arrivals: Arrival<Request>[] = [];
  private known: ApolloSettings | undefined;

  constructor(
    private readonly parts: HandlerParts,
    private readonly apollo: ApolloServer<Context>,
    private readonly options: HandlerOptions<Context, Request>,
  ) {
    if (parts.gateway) parts.gateway.settings = this.settings;
  }

  readonly handle = (request: Request, response: ServerResponse): void => {
    const asyncContext = new AsyncResource('frescor.request');
    readPayload(request, (payload) => {
      if (payload instanceof Refusal) return sendRefusal(response, payload);
      const arrival = { request, response, payload, arrivedAt: performance.now(), asyncContext };
      if (this.arrivals.push(arrival) === 1) setImmediate(this.answerAll);
    });
  };

  /** Reading all sockets and then writing to them all is much faster than taking turns. */
  private readonly answerAll = (): void => {
    const { arrivals } = this;
    this.arrivals = [];
    for (const arrival of arrivals) {
      try {
        const answered = arrival.asyncContext.runInAsyncScope(this.makeContext, undefined, arrival);
        answered?.catch((error: unknown) => this.fail(arrival.response, error));
      } catch (error) {
        this.fail(arrival.response, error);
      }
    }
  };

  // These steps make no promise unless they have to wait, so a hit makes none.
  private readonly makeContext = (arrival: Arrival<Request>): Promise<void> | undefined => {
    let made: Context | Promise<Context>;
    try {
      made = this.options.context?.(arrival.request, arrival.response) ?? ({} as Context);
    } catch (error) {
      return this.refuseContext(arrival, error);
    }
    if (!isThenable(made)) return this.admit(arrival, made);
    return Promise.resolve(made).then(
      (context) => this.admit(arrival, context ?? ({} as Context)),
      (error: unknown) => this.refuseContext(arrival, error),
    );
  };

  private admit(arrival: Arrival<Request>, context: Context): Promise<void> | undefined {
    const admission = this.parts.operations.admit();
    if (!isThenable(admission)) return this.answer(arrival, context, admission);
    return admission.then((later) => this.answer(arrival, context, later));
  }

  private answer(arrival: Arrival<Request>, context: Context, admission: Admission) {
    const { operations, responses, caching, clock } = this.parts;
    const { request, response, payload } = arrival;
    const { listener } = operations;
    const traced =
      TRACE_HEADER in request.headers ||
      listener?.wantsTrace((name) => request.headers[name]?.toString());
    const envelope = traced ? undefined : this.envelopes.find(request);
    const key = envelope && envelope.mark + payload;
    if (key && !admission.unsynced) {
      const now = clock.now();
      const kept = responses.find<Body>(key, context, request.headers, now);
      if (kept) {
        this.informRouter(response, kept.validity);
        sendHit(caching, response, kept, now);
        listener?.hit(kept.usage, arrival.arrivedAt);
        return undefined;
      }
    }
    const { arrivedAt, asyncContext } = arrival;
    const exchange = {
      request,
      response,
      payload,
      arrivedAt,
      asyncContext,
      context,
      admission,
      key,
    };
    return this.execute(exchange, envelope);
  }

  private async execute(exchange: Exchange<Context>, envelope: Envelope | undefined) {
    const { operations, gateway, persistedQueries, limits } = this.parts;
    const { request, payload, admission, arrivedAt } = exchange;
    const body = parseBody(request, payload);

    const settings = envelope && this.settings();
    const parameters =
      settings && !settings.hasOtherHooks && plainParameters(request, body, persistedQueries);
    const prepared =
      parameters && gateway?.executor.find(parameters.query, parameters.operationName);
    const isQuery = prepared && prepared.operation.operation === 'query';
    if (!gateway || !prepared || (!isQuery && request.method !== 'POST')) {
      limits.checkBody(body ?? Object.fromEntries(new URLSearchParams(searchOf(request))));
      return this.executeInApollo(exchange, body);
    }

    const context = isQuery ? copyToWatch(exchange.context) : copyContext(exchange.context);
    const { document, operation: definition } = prepared;
    const operation = operations.begin({
      document,
      definition,
      context,
      headers: request.headers,
      admission,
      arrivedAt,
    });
    if (operations.asyncContext) await operation.awaitOwnTurn();
    // A result that is ready is awaited too, so that a turn's answers are written together.
    const result = await operation.run(() => gateway.run(prepared, parameters.variables, context));
    operation.finish(result.errors);
    if (result.errors) return this.executeInApollo(exchange, body, { operation, result });

    if (operation.writes) await operation.settle();
    const text = settings.stringifyResult({
      errors: undefined,
      data: result.data,
      extensions: undefined,
    });
    const own = bodyOf(isThenable(text) ? await text : text, envelope.contentType);
    const sent = this.keep(exchange, envelope, operation, own);
    if (admission.unsynced) noteFailure(this.parts.caching, exchange.response, operation);
    this.informRouter(exchange.response, operation.validity);
    send(this.parts, exchange.response, sent, operation.validity, operation.outcome);
  }

  private async executeInApollo(
    exchange: Exchange<Context>,
    body: unknown,
    executed?: Pick<Handoff, 'operation' | 'result'>,
  ) {
    const { request, response, admission, arrivedAt } = exchange;
    const skipsApollo = this.options.hitsSkipPlugins || !this.settings().hasOtherHooks;
    const keepsBytes = skipsApollo && !(TRACE_HEADER in request.headers);
    const handoff: Handoff = {
      admission,
      arrivedAt,
      keepsBytes,
      encoded: this.encoded,
      ...executed,
    };
    const context = copyContext(exchange.context);
    const reply = await this.askApollo(request, response, body, async () =>
      Array.isArray(body) ? context : withHandoff(context, handoff),
    );
    const { operation, outcome, intact } = handoff;
    if (operation?.writes) await operation.settle();
    const text = reply.body.kind === 'complete' ? reply.body.string : '';
    const failed = operation
      ? admission.unsynced || text.startsWith('{"errors"')
      : text.includes('"PERSISTED_QUERY_NOT_FOUND"');
    // A header that a plugin added, such as a cookie, would be missing from a hit.
    const plain = [...reply.headers.keys()].every((name) => REPLAYED_HEADERS.has(name));
    if (failed && plain) noteFailure(this.parts.caching, response, operation);
    const contentType = reply.headers.get('content-type');
    if (!outcome || !contentType || reply.body.kind !== 'complete') return forward(response, reply);

    const status = reply.status ?? 200;
    const validity = status === 200 && plain ? handoff.validity : undefined;
    const known = intact && this.encoded.get(intact);
    let sent = known ? { ...known, contentType } : bodyOf(reply.body.string, contentType);
    if (intact && !known) this.encoded.set(intact, sent);
    const envelope = status === 200 && keepsBytes && this.envelopes.accept(request, contentType);
    const ownHeader = isOwnCacheControl(reply.headers.get('cache-control'));
    if (envelope && validity && operation && !ownHeader) {
      sent = this.keep(exchange, envelope, operation, sent);
    }
    this.informRouter(response, validity);
    send(this.parts, response, sent, validity, outcome, status);
  }

  private informRouter(response: ServerResponse, validity: Validity | undefined): void {
    const value = cacheControlForRouter(this.parts, validity, response.req.method);
    if (value && !response.hasHeader('cache-control')) response.setHeader('cache-control', value);
  }

  private async askApollo(
    request: Incoming,
    response: ServerResponse,
    body: unknown,
    context: () => Promise<Context>,
  ) {
    const headers = createHeaderMap();
    for (const [name, value] of Object.entries(request.headers)) {
      if (value !== undefined) headers.set(name, Array.isArray(value) ? value.join(', ') : value);
    }
    const method = request.method ?? '';
    const httpGraphQLRequest = { method, headers, search: searchOf(request), body };
    const reply = await this.apollo.executeHTTPGraphQLRequest({ httpGraphQLRequest, context });
    for (const [name, value] of reply.headers) {
      if (name !== 'cache-control' || isOwnCacheControl(value)) response.setHeader(name, value);
    }
    return reply;
  }

  /** Apollo formats what a context function throws. */
  private async refuseContext({ request, response }: Arrival<Request>, error: unknown) {
    const thrower = () => Promise.reject(error);
    return forward(response, await this.askApollo(request, response, undefined, thrower));
  }

  /** Gives the body to send. Requests that raced for one large answer all send the same bytes. */
  private keep(exchange: Exchange<Context>, envelope: Envelope, operation: Operation, body: Body) {
    const { responses, clock } = this.parts;
    const key = exchange.key ?? envelope.mark + exchange.payload;
    if (!operation.validity) return body;
    if (typeof body.bytes !== 'string') {
      const { context, request } = exchange;
      const { bytes } =
        responses.find<Body>(key, context, request.headers, clock.now())?.body ?? {};
      if (typeof bytes === 'object' && bytes.equals(body.bytes)) return { ...body, bytes };
    }
    const perCaller = this.settings().hasOtherHooks;
    responses.keep(key, operation, perCaller, () => ({ body, bytes: body.bytes.length }));
    return body;
  }

  /** Apollo adds plugins of its own as it starts, so they are read at the first request. */
  private readonly settings = (): ApolloSettings =>
    (this.known ??= settingsOf(this.apollo, this.parts.plugin, this.parts.gateway?.otherPlugins));

  private fail(response: ServerResponse, error: unknown): void {
    if (error instanceof Refusal) return sendRefusal(response, error);
    this.parts.logger.warn(`A request failed: ${asError(error).stack}`);
    if (response.headersSent) response.destroy();
    else sendRefusal(response, new Refusal(500, 'INTERNAL_SERVER_ERROR', 'Internal server error.'));
  }
}
