import type { ServerResponse } from 'node:http';
import type { HTTPGraphQLResponse } from '@apollo/server';
import type { Outcome } from '../../cache/reading.js';
import type { Edge } from '../edge/edge.js';
import type { Refusal } from './incoming.js';
import type { Answer, KeptAnswer } from './memo.js';

export const toBytes = (text: string): string => Buffer.from(text).toString('latin1');

function headersOf(
  edge: Edge,
  response: ServerResponse,
  { body, contentType, validity }: Answer,
  outcome: Outcome,
): string[] {
  return Object.entries({
    'content-type': contentType,
    'content-length': String(body.length),
    'x-cache': outcome,
    ...edge.headers(validity, response.req.method),
  }).flat();
}

export function sendHit(
  edge: Edge,
  response: ServerResponse,
  kept: KeptAnswer,
  _now: number,
): void {
  response
    .writeHead(200, (kept.headers ??= headersOf(edge, response, kept, 'HIT')))
    .end(kept.body, 'latin1');
}

export function send(
  edge: Edge,
  response: ServerResponse,
  answer: Answer,
  outcome: Outcome,
  status = 200,
) {
  response.writeHead(status, headersOf(edge, response, answer, outcome)).end(answer.body, 'latin1');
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
  response.setHeader('cache-control', 'no-store');
  if (body.kind === 'complete') return void response.end(body.string);
  for await (const chunk of body.asyncIterator) response.write(chunk);
  response.end();
}
