import { hash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export interface Context {
  /** The hash of the bearer token. A resolver that reads it makes its response private. */
  token: string | null;
  /** The client's address, for the rate limits of mutations. */
  address: string;
}

export const NOBODY: Context = { token: null, address: '' };

export function hashToken(token: string): string {
  return hash('sha256', token);
}

/** Runs for every request, hits included, so it does no I/O. */
export function contextOf(request: IncomingMessage, proxyHops: number): Context {
  const bearer = request.headers.authorization?.match(/^Bearer +(\S+)$/i)?.[1];
  // Each trusted proxy appends one address. The client may have made up any before those.
  const forwarded =
    proxyHops > 0 && request.headers['x-forwarded-for']?.toString().split(',').at(-proxyHops);
  return {
    token: bearer ? hashToken(bearer) : null,
    address: forwarded ? forwarded.trim() : (request.socket.remoteAddress ?? ''),
  };
}
