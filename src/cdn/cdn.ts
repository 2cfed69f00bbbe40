import type { Logger } from '../common/logger.js';
import type { Engine } from '../engine/engine.js';
import type { ContextRoles } from '../graphql/context/roles.js';
import type { Validity } from '../graphql/validity.js';
import { NEVER_KEEP, type CacheHeaders, type HttpCaching } from '../hosts/host.js';
import { checkOptions } from './check-options.js';
import { Keys } from './keys.js';
import type { CdnOptions } from './options.js';
import { PROVIDERS, type Provider } from './providers.js';
import { createPurgers } from './purge/create-purgers.js';
import type { Purger } from './purge/purger.js';
import { FRONT_DOOR_LIFETIME_MS, SLOWEST_SHARED_MS } from './timing.js';

export type { CdnOptions };

const BY_CALLER = 'Accept, Authorization, Cookie';
const NO_STORE = { 'cache-control': NEVER_KEEP };
const PRIVATE = { 'cache-control': 'private, no-cache', vary: BY_CALLER };

/** A CDN that ignores these still answers with a body that the client can read. */
const HARMLESS_VARY = ['accept', 'accept-encoding'];

const seconds = (ms: number) => Math.floor(ms / 1000);

/** What browsers and CDNs may keep, and how it is purged. */
export class Edge implements HttpCaching {
  readonly purgers: readonly Purger[];
  private readonly provider: Provider | undefined;
  private readonly keys: Keys;
  private readonly keyHeaders = new WeakMap<Validity, string>();
  private readonly vary: string;
  private readonly keptApart: Set<string>;

  constructor(
    private readonly parts: { engine: Engine; roles: ContextRoles; logger: Logger },
    readonly options: CdnOptions | undefined,
  ) {
    if (options) checkOptions(options);
    const varyHeaders = options?.varyHeaders ?? [];
    this.provider = options && PROVIDERS[options.provider];
    this.keys = new Keys(parts.engine.prefix);
    // A host may turn callers away before any field runs. A cache that nobody named must not let them in.
    this.vary = options ? ['Accept', ...varyHeaders].join(', ') : BY_CALLER;
    this.keptApart = new Set([...HARMLESS_VARY, ...varyHeaders.map((name) => name.toLowerCase())]);
    this.purgers = options ? createPurgers(parts, options) : [];
  }

  async start(): Promise<void> {
    await Promise.all(this.purgers.map((purger) => purger.start()));
  }

  async stop(): Promise<void> {
    await Promise.all(this.purgers.map((purger) => purger.stop()));
  }

  /** The app's middleware may add a cookie or a `Vary` that no plugin can see. */
  headers(validity: Validity | undefined, method: string | undefined): CacheHeaders {
    // Apollo's integrations replace the Vary that a CORS layer has set.
    return validity && method === 'GET' ? { ...PRIVATE, vary: `${BY_CALLER}, Origin` } : NO_STORE;
  }

  /** Withdraws the validity of a response that could reach a CDN after its own purge. */
  unlessOvertaken(validity: Validity | undefined, method: string | undefined) {
    if (!validity || !this.provider || method !== 'GET' || validity.private) return validity;
    const { clock, invalidations } = this.parts.engine;
    const { tags, sequence, startedAt } = validity;
    const slow = tags.length > 0 && clock.now() - startedAt > SLOWEST_SHARED_MS;
    return slow || !invalidations.isCurrent({ tags, currentAt: sequence }) ? undefined : validity;
  }

  /** Whether the CDN would keep apart responses that vary on these headers. */
  keepsApart(vary: string): boolean {
    if (!this.provider || this.provider.obeysVary) return true;
    return vary.split(',').every((name) => this.keptApart.has(name.trim().toLowerCase()));
  }

  /** The headers of a response that is known to hold at `now`. */
  headersAt(now: number, validity: Validity | undefined, method: string | undefined): CacheHeaders {
    if (!validity || method !== 'GET') return NO_STORE;
    const unknownVariant = this.parts.roles.vary.length > 0 && !this.options?.varyHeaders;
    if (validity.private || unknownVariant) return PRIVATE;
    return this.sharedHeaders(validity, validity.expiresAt - now);
  }

  /** The response's tags as its CDN reads them; empty if they are not to go out, or do not fit. */
  keysOf(validity: Validity): string {
    const header = this.provider?.keyHeader;
    if (!header || validity.private) return '';
    let keys = this.keyHeaders.get(validity);
    if (keys === undefined) {
      keys = this.keys.toHeader(validity.tags, header) ?? '';
      this.keyHeaders.set(validity, keys);
    }
    return keys;
  }

  private sharedHeaders(validity: Validity, remainingMs: number): CacheHeaders {
    const { provider, vary } = this;
    const tagged = validity.tags.length > 0;
    const age = seconds(Math.min(remainingMs, this.longestLifeMs(validity)));
    const stale = age > 0 ? staleWindows(validity) : '';
    // Browsers obey stale windows too, and cannot be purged.
    const headers: CacheHeaders = { 'cache-control': keepFor(age, tagged ? '' : stale), vary };
    if (provider?.keyHeader && age > 0) headers[provider.keyHeader.name] = this.keysOf(validity);
    // Sent even for no time at all: after a 304, the CDN would go by the one that it holds.
    if (provider?.controlHeader) {
      headers[provider.controlHeader] = `max-age=${Math.max(age, 0)}${stale}`;
    }
    return headers;
  }

  /** A response that no purge would reach has only its lifetime to bound it. */
  private longestLifeMs(validity: Validity): number {
    if (validity.tags.length === 0 || this.keysOf(validity)) return Infinity;
    return this.provider && !this.provider.keyHeader ? FRONT_DOOR_LIFETIME_MS : 0;
  }
}

const keepFor = (age: number, stale: string) =>
  age > 0 ? `public, max-age=0, s-maxage=${age}${stale}` : 'public, no-cache, s-maxage=0';

function staleWindows({ expiresAt, staleWhileRevalidateUntil, staleIfErrorUntil }: Validity) {
  const directive = (name: string, until: number) =>
    seconds(until - expiresAt) > 0 ? `, ${name}=${seconds(until - expiresAt)}` : '';
  return (
    directive('stale-while-revalidate', staleWhileRevalidateUntil) +
    directive('stale-if-error', staleIfErrorUntil)
  );
}
