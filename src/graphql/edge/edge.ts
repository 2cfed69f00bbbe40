import type { Validity } from '../request.js';
import type { Runtime } from '../runtime.js';

export type CdnOptions = Record<string, never>;

/** What browsers and CDNs may keep, and how it is purged. */
export class Edge {
  constructor(
    readonly runtime: Runtime,
    readonly options: CdnOptions | undefined,
  ) {}

  async start(): Promise<void> {}

  async stop(): Promise<void> {}

  /** No validity means that nothing may be kept. */
  headers(validity: Validity | undefined, _method: string | undefined): Record<string, string> {
    return { 'cache-control': validity?.private ? 'private, no-cache' : 'no-store' };
  }
}
