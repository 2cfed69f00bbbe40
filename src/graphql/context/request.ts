// A `caller` function that reads the request lets guards and resolvers use the rest of it too.
import { ServerResponse } from 'node:http';
import { significantHeadersOf, type RequestHeaders } from './headers.js';
import { isObject, WRAPPED } from './services.js';

/** A request as Node, Express, Fastify, Koa or `fetch` holds it. */
export interface HttpRequest {
  readonly headers: RequestHeaders;
  readonly url?: string | URL;
  /** The URL as it came, before a router took off its own path. */
  readonly originalUrl?: string;
  readonly socket?: { readonly remoteAddress?: string };
  readonly res?: unknown;
}

/** Hono's context holds its own request, which holds that of `fetch`. */
const MAX_WRAPPERS = 2;

/** The parameters of a GET, which each key already holds as far as they matter to it. */
const OPERATION_PARAMETERS = /[?&](query|variables|operationName|extensions)=[^&]*/g;

/** The request that a context's property is, or wraps, or holds the headers of. */
export function requestIn(name: PropertyKey, value: unknown, depth = 0): HttpRequest | undefined {
  if (!isObject(value) || depth > MAX_WRAPPERS) return undefined;
  if (name === 'headers') return { headers: value as RequestHeaders };
  if ('headers' in value && value.headers && typeof value.headers === 'object') {
    return value as HttpRequest;
  }
  for (const inner of WRAPPED) {
    const request = requestIn(inner, Reflect.get(value, inner), depth + 1);
    if (request) return request;
  }
  return undefined;
}

/** All that a guard could tell senders apart by: their address, the URL and the headers. */
export function senderOf({ headers, url, originalUrl, socket }: HttpRequest): string {
  const place = String(originalUrl ?? url).replace(OPERATION_PARAMETERS, '');
  return `${socket?.remoteAddress} ${place}\n${significantHeadersOf(headers)}`;
}

/** The status and the headers that have been set so far on a request's response. */
export function replyOf({ res }: HttpRequest): string {
  return res instanceof ServerResponse ? res.statusCode + JSON.stringify(res.getHeaders()) : '';
}
