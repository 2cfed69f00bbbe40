import type { Env } from './settings.js';

/** The cache's options for a CDN in front of the server. */
export function edgeOptions(_env: Env) {
  return {};
}
