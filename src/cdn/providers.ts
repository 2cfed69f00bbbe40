import type { KeyHeader } from './keys.js';
import type { CdnOptions } from './options.js';

/** How a CDN reads a response. */
export interface Provider {
  /** Absent if it cannot purge by tag. */
  readonly keyHeader?: KeyHeader;
  /** A Cache-Control that only this CDN obeys. */
  readonly controlHeader?: string;
  readonly obeysVary: boolean;
}

export const PROVIDERS: Record<CdnOptions['provider'], Provider> = {
  varnish: {
    // Varnish's default `http_resp_hdr_len` is 8 KiB.
    keyHeader: { name: 'xkey', separator: ' ', maxBytes: 8000 },
    controlHeader: 'surrogate-control',
    obeysVary: true,
  },
  fastly: {
    keyHeader: { name: 'surrogate-key', separator: ' ', maxBytes: 16_000 },
    controlHeader: 'surrogate-control',
    obeysVary: true,
  },
  cloudflare: {
    keyHeader: { name: 'cache-tag', separator: ',', maxBytes: 16_000 },
    controlHeader: 'cloudflare-cdn-cache-control',
    obeysVary: false,
  },
  'front-door': { obeysVary: false },
};
