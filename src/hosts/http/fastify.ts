import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { ApolloServer } from '@apollo/server';
import type { HandlerOptions } from './handler.js';
import type { Incoming } from './incoming.js';

// Only what is used of Fastify's types, so that hosts without Fastify need not install it.
interface FastifyRequest {
  readonly raw: IncomingMessage;
  readonly body: unknown;
}

interface FastifyReply {
  readonly raw: ServerResponse;
  getHeaders(): Record<string, OutgoingHttpHeaders[string]>;
  hijack(): unknown;
}

export interface FastifyRouteOptions<Context, Request> extends Omit<
  HandlerOptions<Context>,
  'context'
> {
  /** Gets Fastify's request, with whatever its hooks added, and Node's response. */
  context?: (request: Request, response: ServerResponse) => Context | Promise<Context>;
}

/** `cache.handler` as the handler of a Fastify route. */
export function fastifyRoute<Context extends object, Request extends FastifyRequest>(
  cache: {
    handler<Given extends Incoming>(
      apollo: ApolloServer<Context>,
      options: HandlerOptions<Context, Given>,
    ): (request: Given, response: ServerResponse) => void;
  },
  apollo: ApolloServer<Context>,
  { context, ...options }: FastifyRouteOptions<Context, Request> = {},
): (request: Request, reply: FastifyReply) => void {
  const handle = cache.handler<Incoming & { fastify: Request }>(apollo, {
    ...options,
    context: context && (({ fastify }, response) => context(fastify, response)),
  });
  return (request, reply) => {
    // Fastify holds back the headers that hooks set, such as CORS, and sends none after a hijack.
    for (const [name, value] of Object.entries(reply.getHeaders())) {
      if (value !== undefined) reply.raw.setHeader(name, value);
    }
    reply.hijack();
    handle(Object.assign(request.raw, { body: request.body, fastify: request }), reply.raw);
  };
}
