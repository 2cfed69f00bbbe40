import type { ServerResponse } from 'node:http';
import type { HTTPGraphQLResponse } from '@apollo/server';
import type { Outcome } from '../../cache/reading.js';
import { cacheHeaders } from './cache-headers.js';
import type { Refusal } from './incoming.js';
import type { Answer, KeptAnswer } from './memo.js';

export const toBytes = (text: string): string => Buffer.from(text).toString('latin1');

function headersOf({ body, contentType, validity }: Answer, outcome: Outcome): string[] {
  return Object.entries({
    'content-type': contentType,
    'content-length': String(body.length),
    'x-cache': outcome,
    ...cacheHeaders(validity),
  }).flat();
}

export function sendHit(response: ServerResponse, kept: KeptAnswer): void {
  response.writeHead(200, (kept.headers ??= headersOf(kept, 'HIT'))).end(kept.body, 'latin1');
}

export function send(response: ServerResponse, answer: Answer, outcome: Outcome, status = 200) {
  response.writeHead(status, headersOf(answer, outcome)).end(answer.body, 'latin1');
}

export function sendRefusal(response: ServerResponse, { status, code, message }: Refusal): void {
  const body = toBytes(JSON.stringify({ errors: [{ message, extensions: { code } }] }));
  const contentType = 'application/json; charset=utf-8';
  if (status === 413) response.setHeader('connection', 'close');
  send(response, { body, contentType, validity: undefined }, 'BYPASS', status);
}

/** Sends Apollo's response as it is, streamed or not. */
export async function forward(response: ServerResponse, { status, body }: HTTPGraphQLResponse) {
  response.statusCode = status ?? 200;
  if (!response.hasHeader('x-cache')) response.setHeader('x-cache', 'BYPASS');
  response.setHeader('cache-control', 'no-store');
  if (body.kind === 'complete') return void response.end(body.string);
  for await (const chunk of body.asyncIterator) response.write(chunk);
  response.end();
}
