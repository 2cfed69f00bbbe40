import type { KeyHeader } from './keys.js';
import type { CdnOptions } from './options.js';

/** How a CDN reads a response. */
export interface Provider {
  /** Absent if it cannot purge by tag. */
  readonly keyHeader?: KeyHeader;
  /** A Cache-Control that only this CDN obeys. */
  readonly controlHeader?: string;
  readonly obeysVary: boolean;
  /** After one `private` response, it passes that URL through for minutes (hit-for-pass). */
  readonly remembersPrivate?: boolean;
}

/**
 * The CDNs take more, but a proxy on the way may not: by default, nginx answers 502 if all of a
 * response's headers pass 4 KiB. This leaves 1.5 KiB for the others.
 */
const MAX_KEY_BYTES = 2560;

export const PROVIDERS: Record<CdnOptions['provider'], Provider> = {
  varnish: {
    keyHeader: { name: 'xkey', separator: ' ', maxBytes: MAX_KEY_BYTES },
    controlHeader: 'surrogate-control',
    obeysVary: true,
  },
  fastly: {
    keyHeader: { name: 'surrogate-key', separator: ' ', maxBytes: MAX_KEY_BYTES },
    controlHeader: 'surrogate-control',
    obeysVary: true,
    remembersPrivate: true,
  },
  cloudflare: {
    keyHeader: { name: 'cache-tag', separator: ',', maxBytes: MAX_KEY_BYTES },
    controlHeader: 'cloudflare-cdn-cache-control',
    obeysVary: false,
  },
  'front-door': { obeysVary: false },
};
