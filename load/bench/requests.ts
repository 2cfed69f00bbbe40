import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { parse, print, separateOperations, stripIgnoredCharacters } from 'graphql';
import type { Call } from './driver.js';

export interface Request {
  query: string;
  variables?: object;
  token?: string;
  /** Text that the right answer contains. */
  expected: string;
}

export type Transport = 'post' | 'get' | 'persisted';

const examplesFile = new URL('../../examples/operations.graphql', import.meta.url);

/** The text of each example operation, by name. */
export const examples = new Map(
  Object.entries(separateOperations(parse(readFileSync(examplesFile, 'utf8')))).map(
    ([name, document]) => [name, stripIgnoredCharacters(print(document))],
  ),
);

export function example(name: string) {
  const query = examples.get(name);
  if (!query) throw new Error(`examples/operations.graphql has no operation named ${name}`);
  return query;
}

export const isMutation = (query: string) => query.startsWith('mutation');

export const persistedQuery = (query: string) => ({
  persistedQuery: { version: 1, sha256Hash: createHash('sha256').update(query).digest('hex') },
});

/** A request as it goes on the wire. A persisted query goes by GET, unless it is a mutation. */
export function toCall(request: Request, transport: Transport = 'post'): Call {
  const { query, variables, token } = request;
  const fields =
    transport === 'persisted'
      ? { variables, extensions: persistedQuery(query) }
      : { query, variables };
  const authorization = token ? `authorization: Bearer ${token}\r\n` : '';
  const headers = `HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n${authorization}`;

  let message: string;
  if (transport === 'post' || isMutation(query)) {
    const body = JSON.stringify(fields);
    message = `POST /graphql ${headers}content-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
  } else {
    const search = new URLSearchParams();
    for (const [name, value] of Object.entries(fields)) {
      if (value) search.set(name, typeof value === 'string' ? value : JSON.stringify(value));
    }
    message = `GET /graphql?${search.toString()} ${headers}\r\n`;
  }
  return { message: Buffer.from(message), expected: Buffer.from(request.expected) };
}

/** Sends one request outside any measurement, and returns its data. */
export async function ask<Data>(
  port: number,
  { query, variables, token }: Omit<Request, 'expected'>,
  extensions?: object,
): Promise<Data> {
  const response = await fetch(`http://127.0.0.1:${port}/graphql`, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify({ query, variables, extensions }),
  });
  const { data, errors } = (await response.json()) as { data: Data; errors?: unknown };
  if (errors) throw new Error(`${query}\nwas answered with ${JSON.stringify(errors)}`);
  return data;
}
