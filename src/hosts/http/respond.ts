import type { ServerResponse } from 'node:http';
import type { HTTPGraphQLResponse } from '@apollo/server';
import { digest } from '../../common/keys.js';
import type { Outcome } from '../../engine/read-set.js';
import { NEVER_KEEP, type Edge } from '../../cdn/cdn.js';
import type { Validity } from '../../graphql/operation.js';
import type { Refusal } from '../../graphql/limits/refusal.js';
import type { Answer, KeptAnswer } from '../../graphql/responses.js';

export const toBytes = (text: string): string =>
  Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString('latin1');

/** Places in a list of headers. A 304 leaves out the two that describe the body. */
const AFTER_CONTENT_HEADERS = 4;
const ETAG_NAME = 6;

const etags = new WeakMap<Validity, string>();

export function sendHit(edge: Edge, response: ServerResponse, kept: KeptAnswer, now: number): void {
  const isGet = response.req.method === 'GET';
  if (isGet && (response.hasHeader('vary') || response.hasHeader('set-cookie'))) {
    return write(response, 200, headersOf(edge, response, kept, 'HIT', now), kept.body);
  }
  if (!kept.headers || now > kept.headersUntil) {
    kept.headers = headersOf(edge, response, kept, 'HIT', now);
    // They hold until `s-maxage` loses its next second.
    const remaining = (kept.validity?.expiresAt ?? now) - now;
    kept.headersUntil = isGet ? now + (remaining % 1000) : Infinity;
  }
  write(response, 200, kept.headers, kept.body);
}

export function send(
  edge: Edge,
  response: ServerResponse,
  { body, contentType, validity }: Answer,
  outcome: Outcome,
  status = 200,
): void {
  const now = edge.runtime.engine.clock.now();
  const answer = {
    body,
    contentType,
    validity: edge.unlessOvertaken(validity, response.req.method),
  };
  write(response, status, headersOf(edge, response, answer, outcome, now), body);
}

function write(response: ServerResponse, status: number, headers: string[], body: string): void {
  const etag = headers[ETAG_NAME] === 'etag' ? headers[ETAG_NAME + 1] : undefined;
  const held = etag && response.req.headers['if-none-match'];
  // A CDN that compresses marks the tag as weak, and a client may list several.
  if (held && (held === '*' || held.includes(etag))) {
    response.writeHead(304, headers.slice(AFTER_CONTENT_HEADERS)).end();
  } else {
    response.writeHead(status, headers).end(body, 'latin1');
  }
}

function headersOf(
  edge: Edge,
  response: ServerResponse,
  { body, contentType, validity }: Answer,
  outcome: Outcome,
  now: number,
): string[] {
  const { method } = response.req;
  const length = String(body.length);
  const headers = ['content-type', contentType, 'content-length', length, 'x-cache', outcome];
  if (!validity || method !== 'GET') {
    headers.push('cache-control', edge.headersAt(now, validity, method)['cache-control']);
    return headers;
  }

  // An outer layer, such as CORS or a session, may have fitted the response to its caller.
  const outerVary = response.getHeader('vary')?.toString();
  const fitted = response.hasHeader('set-cookie') || (outerVary && !edge.keepsApart(outerVary));
  const caching = edge.headersAt(now, fitted ? { ...validity, private: true } : validity, method);
  headers.push('etag', etagOf(edge, validity, body));
  for (const [name, value] of Object.entries(caching)) {
    headers.push(name, name === 'vary' && outerVary ? `${outerVary}, ${value}` : value);
  }
  return headers;
}

/** It covers the keys too: a CDN may keep its old ones after a 304. */
function etagOf(edge: Edge, validity: Validity, body: string): string {
  let etag = etags.get(validity);
  if (!etag) {
    etag = `"${digest(`${edge.keysOf(validity)}\n${body}`).slice(0, 22)}"`;
    etags.set(validity, etag);
  }
  return etag;
}

export function sendRefusal(
  edge: Edge,
  response: ServerResponse,
  { status, code, message }: Refusal,
): void {
  const body = toBytes(JSON.stringify({ errors: [{ message, extensions: { code } }] }));
  const contentType = 'application/json; charset=utf-8';
  if (status === 413) response.setHeader('connection', 'close');
  send(edge, response, { body, contentType, validity: undefined }, 'BYPASS', status);
}

/** Sends Apollo's response as it is, streamed or not. */
export async function forward(response: ServerResponse, { status, body }: HTTPGraphQLResponse) {
  response.statusCode = status ?? 200;
  if (!response.hasHeader('x-cache')) response.setHeader('x-cache', 'BYPASS');
  response.setHeader('cache-control', NEVER_KEEP);
  if (body.kind === 'complete') return void response.end(body.string);
  for await (const chunk of body.asyncIterator) response.write(chunk);
  response.end();
}
