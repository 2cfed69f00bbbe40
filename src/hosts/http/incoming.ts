import type { IncomingMessage } from 'node:http';
import { brotliDecompressSync, gunzipSync, inflateSync } from 'node:zlib';
import { isRecord } from '../../common/keys.js';
import type { PersistedQueries } from '../apollo/persisted-queries.js';
import type { Variables } from '../../graphql/execution/executor.js';
import { Refusal } from '../../graphql/limits/refusal.js';

export const MAX_BODY_BYTES = 256 * 1024;

/** Express and Fastify may have parsed the body already. */
export type Incoming = IncomingMessage & { body?: unknown };

export const hasJsonType = ({ headers }: Incoming): boolean =>
  /^application\/json\s*(;|$)/i.test(headers['content-type'] ?? '');

/** Middleware has parsed a body that is not JSON, such as an upload, and may still be reading it. */
const hasParsedForm = (request: Incoming) => request.body !== undefined && !hasJsonType(request);

/** The query string of a GET or the body of a POST, one character a byte. */
export function readPayload(request: Incoming, done: (payload: string | Refusal) => void): void {
  if (request.method !== 'POST') return done(searchOf(request));
  if (hasParsedForm(request)) return done('');
  if (request.readableEnded) {
    return done(Buffer.from(JSON.stringify(request.body) ?? '').toString('latin1'));
  }
  let payload = '';
  const collect = (chunk: Buffer) => {
    payload += chunk.toString('latin1');
    if (payload.length <= MAX_BODY_BYTES) return;
    request.off('data', collect).off('end', finish);
    done(tooLarge());
  };
  const encoding = request.headers['content-encoding'];
  const finish = () => done(encoding ? decompress(payload, encoding.toLowerCase()) : payload);
  request.on('data', collect).on('end', finish);
}

function tooLarge(): Refusal {
  const message = `The request body is larger than the limit of ${MAX_BODY_BYTES} bytes.`;
  return new Refusal(413, 'BODY_TOO_LARGE', message);
}

const DECOMPRESSORS = new Map([
  ['gzip', gunzipSync],
  ['deflate', inflateSync],
  ['br', brotliDecompressSync],
]);

function decompress(payload: string, encoding: string): string | Refusal {
  if (encoding === 'identity') return payload;
  const decompressor = DECOMPRESSORS.get(encoding);
  if (!decompressor) {
    return new Refusal(415, 'BAD_REQUEST', 'Expected a content-encoding of gzip, deflate or br.');
  }
  try {
    const options = { maxOutputLength: MAX_BODY_BYTES };
    return decompressor(Buffer.from(payload, 'latin1'), options).toString('latin1');
  } catch (error) {
    if (error instanceof RangeError) return tooLarge();
    return new Refusal(400, 'BAD_REQUEST', `The request body is not valid ${encoding}.`);
  }
}

export function searchOf({ url = '' }: Incoming): string {
  const start = url.indexOf('?');
  return start < 0 ? '' : url.slice(start);
}

const utf8 = new TextDecoder('utf-8', { fatal: true });
const BEYOND_ASCII = /[\x80-\xff]/;

export function parseBody(request: Incoming, payload: string): unknown {
  if (request.method !== 'POST') return undefined;
  if (!hasJsonType(request)) return request.body;
  try {
    const text = BEYOND_ASCII.test(payload) ? utf8.decode(Buffer.from(payload, 'latin1')) : payload;
    return payload ? JSON.parse(text) : undefined;
  } catch (error) {
    const message = `The request body is not JSON in UTF-8: ${(error as Error).message}`;
    throw new Refusal(400, 'BAD_REQUEST', message);
  }
}

export interface Parameters {
  readonly query: string;
  readonly operationName: string | null | undefined;
  readonly variables: Variables;
}

/** The parameters of a plain, well-formed request. Any other is for Apollo to judge. */
export function plainParameters(
  request: Incoming,
  body: unknown,
  persisted: PersistedQueries,
): Parameters | undefined {
  const given = request.method === 'GET' ? parseSearch(searchOf(request)) : body;
  if (!isRecord(given)) return undefined;
  const { operationName, variables } = given;
  const query = queryOf(given, persisted);
  if (typeof query !== 'string') return undefined;
  if (operationName !== undefined && operationName !== null && typeof operationName !== 'string') {
    return undefined;
  }
  if (variables !== undefined && variables !== null && !isRecord(variables)) return undefined;
  return { query, operationName, variables };
}

/** Apollo itself reads no extension but `persistedQuery`, and registering one is left to it. */
function queryOf({ query, extensions }: Record<string, unknown>, persisted: PersistedQueries) {
  if (extensions === undefined) return query;
  if (!isRecord(extensions)) return undefined;
  const { persistedQuery } = extensions;
  if (persistedQuery === undefined) return query;
  if (query !== undefined || !isRecord(persistedQuery)) return undefined;
  const { version, sha256Hash } = persistedQuery;
  return version === 1 && typeof sha256Hash === 'string' ? persisted.known(sha256Hash) : undefined;
}

function parseSearch(search: string): unknown {
  const parameters = new URLSearchParams(search);
  const given: Record<string, unknown> = Object.fromEntries(parameters);
  if (Object.keys(given).length < parameters.size) return undefined;
  try {
    for (const name of ['variables', 'extensions']) {
      const text = parameters.get(name);
      if (text !== null && !isRecord((given[name] = JSON.parse(text)))) return undefined;
    }
    return given;
  } catch {
    return undefined;
  }
}
