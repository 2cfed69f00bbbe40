import { LRUCache } from 'lru-cache';
import { hasJsonType, type Incoming } from './incoming.js';

export interface Envelope {
  /** Begins the key of each response to a request that comes in this envelope. */
  readonly mark: string;
  /** The type that Apollo answered with. */
  readonly contentType: string;
}

/**
 * The combinations of method and content headers that Apollo has accepted. Only these skip it, so
 * its rules on CSRF and on content negotiation hold for hits too.
 */
export class Envelopes {
  private readonly accepted = new LRUCache<string, Envelope>({ max: 200 });
  private readonly ids = new Map<string, number>();
  /** Most requests are like the one before, and comparing costs less than making a key. */
  private last: { method?: string; type?: string; accept?: string; envelope: Envelope } | undefined;

  find(request: Incoming): Envelope | undefined {
    const { last } = this;
    const { method, headers } = request;
    const { 'content-type': type, accept } = headers;
    if (last && last.type === type && last.accept === accept && last.method === method) {
      return last.envelope;
    }
    const envelope = this.accepted.get(keyOf(request));
    if (envelope && hasJsonType(request)) this.last = { method, type, accept, envelope };
    return envelope;
  }

  accept(request: Incoming, contentType: string): Envelope | undefined {
    // Apollo may also have let it in for a header of the host's own, which the key leaves out, as
    // it does any body but JSON.
    const isPlainGet = request.method === 'GET' && hasPreflightHeader(request);
    if (!hasJsonType(request) && !isPlainGet) return undefined;
    const kind = `${request.method} ${contentType}`;
    if (!this.ids.has(kind)) this.ids.set(kind, this.ids.size);
    const envelope = { mark: `${this.ids.get(kind)} `, contentType };
    this.accepted.set(keyOf(request), envelope);
    return envelope;
  }
}

const hasPreflightHeader = ({ headers }: Incoming) =>
  Boolean(headers['apollo-require-preflight'] || headers['x-apollo-operation-name']);

function keyOf(request: Incoming): string {
  const { method, headers } = request;
  return `${method}\n${headers['content-type']}\n${headers.accept}\n${hasPreflightHeader(request)}`;
}
