import type { Validity } from '../request.js';

/** The headers that tell browsers and CDNs what they may keep. No validity means nothing. */
export function cacheHeaders(validity: Validity | undefined): Record<string, string> {
  return { 'cache-control': validity?.private ? 'private, no-cache' : 'no-store' };
}
