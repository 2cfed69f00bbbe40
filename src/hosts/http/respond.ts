import type { ServerResponse } from 'node:http';
import { hash } from 'node:crypto';
import { Socket } from 'node:net';
import type { HTTPGraphQLResponse } from '@apollo/server';
import { digest } from '../../common/keys.js';
import type { Outcome } from '../../engine/read-set.js';
import type { Refusal } from '../../graphql/limits/refusal.js';
import type { Operation } from '../../graphql/operation.js';
import type { KeptResponse } from '../../graphql/responses.js';
import type { Validity } from '../../graphql/validity.js';
import { NEVER_KEEP, type HostParts, type HttpCaching } from '../host.js';

export interface Body {
  /** UTF-8. Node sends a latin1 string in one write with its headers, and a Buffer with no copy. */
  readonly bytes: string | Buffer;
  readonly contentType: string;
  /** The headers of a hit, made once and used until `headersUntil`. */
  headers: string[] | undefined;
  headersUntil: number;
}

/** From this size, a copy for each client that is slow to read would add up. */
const LARGE_BYTES = 64 * 1024;

export function bodyOf(text: string, contentType: string): Body {
  let bytes: string | Buffer = text;
  if (text.length >= LARGE_BYTES) bytes = Buffer.from(text);
  else if (Buffer.byteLength(text) > text.length) bytes = Buffer.from(text).toString('latin1');
  return { bytes, contentType, headers: undefined, headersUntil: 0 };
}

/** Places in a list of headers. A 304 leaves out the two that describe the body. */
const AFTER_CONTENT_HEADERS = 4;
const ETAG_NAME = 6;

const etags = new WeakMap<Validity, string>();

export function sendHit(
  caching: HttpCaching,
  response: ServerResponse,
  { body, validity }: KeptResponse<Body>,
  now: number,
): void {
  const isGet = response.req.method === 'GET';
  if (response.hasHeader('cache-control') || (isGet && mayBeFitted(response))) {
    return write(response, 200, headersOf(caching, response, body, validity, 'HIT', now), body);
  }
  if (!body.headers || now > body.headersUntil) {
    body.headers = headersOf(caching, response, body, validity, 'HIT', now);
    // They hold until `s-maxage` loses its next second.
    body.headersUntil = isGet ? now + ((validity.expiresAt - now) % 1000) : Infinity;
  }
  write(response, 200, body.headers, body);
}

export function send(
  { caching, clock }: Pick<HostParts, 'caching' | 'clock'>,
  response: ServerResponse,
  body: Body,
  validity: Validity | undefined,
  outcome: Outcome,
  status = 200,
): void {
  const shareable = caching.unlessOvertaken(validity, response.req.method);
  if (shareable !== validity) noteFailure(caching, response);
  write(
    response,
    status,
    headersOf(caching, response, body, shareable, outcome, clock.now()),
    body,
  );
}

/** Tells the CDN that the next response to this URL may be kept, though this one may not. */
export function noteFailure(
  caching: HttpCaching,
  response: ServerResponse,
  operation?: Operation,
): void {
  if (response.req.method !== 'GET' || isHooked(response)) return;
  if (response.hasHeader('cache-control') || response.hasHeader('set-cookie')) return;
  for (const [name, value] of Object.entries(caching.headersOfFailure(operation) ?? {})) {
    response.appendHeader(name, value);
  }
}

function write(response: ServerResponse, status: number, headers: string[], { bytes }: Body): void {
  const etag = headers[ETAG_NAME] === 'etag' ? headers[ETAG_NAME + 1] : undefined;
  const held = etag && response.req.headers['if-none-match'];
  // A CDN that compresses marks the tag as weak, and a client may list several.
  if (held && (held === '*' || held.includes(etag))) {
    response.writeHead(304, headers.slice(AFTER_CONTENT_HEADERS)).end();
  } else if (typeof bytes === 'string' && !keepsEncoding(response)) {
    response.writeHead(status, headers).end(Buffer.from(bytes, 'latin1'));
  } else {
    response.writeHead(status, headers).end(bytes, 'latin1');
  }
}

/** Middleware that wraps `end`, and adapters for serverless hosts, may take any string for UTF-8. */
const keepsEncoding = (response: ServerResponse) =>
  response.socket instanceof Socket && !Object.hasOwn(response, 'end');

/** Session middleware hooks `writeHead`, to set its cookie at the last moment. */
const isHooked = (response: ServerResponse) => Object.hasOwn(response, 'writeHead');

const mayBeFitted = (response: ServerResponse) =>
  response.hasHeader('vary') || response.hasHeader('set-cookie') || isHooked(response);

function headersOf(
  caching: HttpCaching,
  response: ServerResponse,
  body: Body,
  validity: Validity | undefined,
  outcome: Outcome,
  now: number,
): string[] {
  const { method } = response.req;
  const length = String(body.bytes.length);
  const headers = ['content-type', body.contentType, 'content-length', length, 'x-cache', outcome];
  if (response.hasHeader('cache-control')) return headers;
  if (!validity || method !== 'GET') return [...headers, 'cache-control', NEVER_KEEP];

  // An outer layer, such as CORS or a session, may have fitted the response to its caller.
  const outerVary = response.getHeader('vary')?.toString();
  const fitted = response.hasHeader('set-cookie') || (outerVary && !caching.keepsApart(outerVary));
  const forCaller = caching.headers(validity, method)['cache-control'];
  const own = fitted ? { 'cache-control': forCaller } : caching.headersAt(now, validity, method);
  if (isHooked(response)) unshareIfFitted(caching, response, Object.keys(own), forCaller);
  headers.push('etag', etagOf(caching, validity, body));
  for (const [name, value] of Object.entries(own)) {
    headers.push(name, name === 'vary' && outerVary ? `${outerVary}, ${value}` : value);
  }
  return headers;
}

/** Withdraws the headers that share a response, if a hook fits it to its caller after all. */
function unshareIfFitted(
  caching: HttpCaching,
  response: ServerResponse,
  names: readonly string[],
  forCaller: string,
): void {
  const setHeader = response.setHeader.bind(response);
  response.setHeader = (given, value) => {
    const name = given.toLowerCase();
    if (name === 'set-cookie' || (name === 'vary' && !caching.keepsApart(String(value)))) {
      for (const shared of names) if (shared !== 'vary') response.removeHeader(shared);
      setHeader('cache-control', forCaller);
    }
    return setHeader(given, value);
  };
}

/** It covers the keys too: a CDN may keep its old ones after a 304. */
function etagOf(caching: HttpCaching, validity: Validity, { bytes }: Body): string {
  let etag = etags.get(validity);
  if (!etag) {
    etag = `"${digest(`${caching.keysOf(validity)}\n${hash('sha256', bytes)}`).slice(0, 22)}"`;
    etags.set(validity, etag);
  }
  return etag;
}

export function sendRefusal(response: ServerResponse, { status, code, message }: Refusal): void {
  const text = JSON.stringify({ errors: [{ message, extensions: { code } }] });
  if (status === 413) response.setHeader('connection', 'close');
  response.writeHead(status, {
    'content-type': 'application/json; charset=utf-8',
    'content-length': Buffer.byteLength(text),
    'x-cache': 'BYPASS',
    'cache-control': NEVER_KEEP,
  });
  response.end(text);
}

/** Sends Apollo's response as it is, streamed or not. */
export async function forward(response: ServerResponse, { status, body }: HTTPGraphQLResponse) {
  response.statusCode = status ?? 200;
  if (!response.hasHeader('x-cache')) response.setHeader('x-cache', 'BYPASS');
  if (!response.hasHeader('cache-control')) response.setHeader('cache-control', NEVER_KEEP);
  if (body.kind === 'complete') return void response.end(body.string);
  for await (const chunk of body.asyncIterator) response.write(chunk);
  response.end();
}
