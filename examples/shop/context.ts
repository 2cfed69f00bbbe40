import { createHash } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';

export interface Context {
  /** The tenant. */
  shop: string;
  /** The hash of the session cookie. Whose it is, a loader finds out. */
  session: string | undefined;
  response: ServerResponse;
}

export const hashOf = (secret: string) => createHash('sha256').update(secret).digest('hex');

/** This runs for every request, hits included, so it asks no database. */
export function contextOf(
  shop: string,
  request: IncomingMessage,
  response: ServerResponse,
): Context {
  const cookie = /(?:^|;\s*)session=([\w-]+)/.exec(request.headers.cookie ?? '')?.[1];
  return { shop, session: cookie && hashOf(cookie), response };
}
