import { once } from 'node:events';
import { Agent, type IncomingMessage, request as httpRequest } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { tokenOf } from '../bench/dataset.js';
import { example, type Request } from '../bench/requests.js';
import { VIEWERS } from './graph.js';

const READS_A_WRITE = 1000;

const agent = new Agent({ keepAlive: true });

/** A first page of 20 posts, with their authors and like counts. */
export const readFeed = (viewer: number, expected = '"hasNextPage":true'): Request => ({
  query: example('Feed'),
  token: tokenOf(viewer),
  expected,
});

export const writePost = (author: number, body = 'A post from the benchmark'): Request => ({
  query: example('CreatePost'),
  variables: { input: { body } },
  token: tokenOf(author),
  expected: '"createPost":{"id"',
});

/** Viewers drawn evenly. A write is a post by one of the 1,000 most followed, drawn by Zipf's law. */
export function mixedTraffic(): () => Request {
  let sent = 0;
  let state = 1;
  const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  return () =>
    ++sent % (READS_A_WRITE + 1) === 0
      ? writePost(Math.floor(1000 ** random()))
      : readFeed(VIEWERS[Math.floor(random() * VIEWERS.length)] ?? 0);
}

/** Sends one request, and throws unless its answer is the expected one. */
export async function send(port: number, { query, variables, token, expected }: Request) {
  const start = performance.now();
  const headers = { 'content-type': 'application/json', authorization: `Bearer ${token}` };
  const outgoing = httpRequest({
    host: '127.0.0.1',
    port,
    path: '/graphql',
    method: 'POST',
    agent,
    headers,
  });
  const [response] = (await once(
    outgoing.end(JSON.stringify({ query, variables })),
    'response',
  )) as [IncomingMessage];
  const body = await text(response);
  if (!body.includes(expected) || body.includes('"errors":[')) {
    throw new Error(`Expected ${expected} and no errors, received ${body}`);
  }
  return { body, ms: performance.now() - start };
}

/**
 * Sends at a fixed rate, however slow the answers, and returns the latencies. Each counts from
 * when its request was due, so a stall is charged to every request that it delays.
 */
export async function sendPaced(
  port: number,
  next: () => Request,
  perSecond: number,
  seconds: number,
) {
  const start = performance.now();
  const answers: Promise<number>[] = [];
  for (let index = 0; index < perSecond * seconds; index++) {
    const due = start + (index * 1000) / perSecond;
    while (performance.now() < due) await sleep(due - performance.now());
    const answer = send(port, next()).then(() => performance.now() - due);
    // A failure is reported below, once all are sent.
    answer.catch(() => {});
    answers.push(answer);
  }
  return Promise.all(answers);
}
