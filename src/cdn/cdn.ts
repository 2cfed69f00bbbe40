import type { Dependent } from '../freshness/invalidations.js';
import type { Operation } from '../graphql/operation.js';
import type { Validity } from '../graphql/validity.js';
import { NEVER_KEEP, type CacheHeaders, type HttpCaching } from '../hosts/host.js';
import { checkOptions } from './check-options.js';
import { Keys } from './keys.js';
import type { CdnOptions } from './options.js';
import { PROVIDERS, type Provider } from './providers.js';
import { createPurgers, type PurgingParts } from './purge/create-purgers.js';
import type { Purger } from './purge/purger.js';
import { UNPURGED_LIFETIME_MS, SLOWEST_SHARED_MS } from './timing.js';

export interface CdnParts extends PurgingParts {
  readonly invalidations: { isCurrent(dependent: Dependent): boolean };
  /** Whether every answer depends on a `vary` property of the context. */
  readonly varies: boolean;
}

const BY_CALLER = 'Accept, Authorization, Cookie';
const NO_STORE = { 'cache-control': NEVER_KEEP };
const PRIVATE = { 'cache-control': 'private, no-cache', vary: BY_CALLER };

/** A CDN that ignores these still answers with a body that the client can read. */
const HARMLESS_VARY = ['accept', 'accept-encoding'];

const seconds = (ms: number) => Math.floor(ms / 1000);

/** What browsers and CDNs may keep, and how it is purged. */
export class Cdn implements HttpCaching {
  readonly purgers: readonly Purger[];
  private readonly provider: Provider | undefined;
  private readonly keys: Keys;
  private readonly keyHeaders = new WeakMap<Validity, string>();
  private readonly vary: string;
  private readonly keptApart: Set<string>;

  constructor(
    private readonly parts: CdnParts,
    readonly options: CdnOptions | undefined,
  ) {
    if (options) checkOptions(options);
    const varyHeaders = options?.varyHeaders ?? [];
    this.provider = options && PROVIDERS[options.provider];
    this.keys = new Keys(parts.prefix);
    // The app may refuse callers before any field runs. With no CDN named, an unknown proxy could
    // let them in with another's copy, so copies are kept apart by credentials.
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
    const { clock, invalidations } = this.parts;
    const { tags, sequence, startedAt } = validity;
    const slow = tags.length > 0 && clock.now() - startedAt > SLOWEST_SHARED_MS;
    return slow || !invalidations.isCurrent({ tags, currentAt: sequence }) ? undefined : validity;
  }

  /** Whether a shared cache can tell apart the answers for different tenants, locales and the like. */
  get sharesVariants(): boolean {
    return !this.parts.varies || !!this.options?.varyHeaders;
  }

  headersOfFailure(operation?: Operation): CacheHeaders | undefined {
    const { controlHeader, remembersPrivate } = this.provider ?? {};
    if (!remembersPrivate || !controlHeader || !this.sharesVariants) return undefined;
    if (operation && !wouldBeShared(operation)) return undefined;
    // With no lifetime, only the requests that were already waiting for this answer can get it.
    const vary = [BY_CALLER, ...(this.options?.varyHeaders ?? [])].join(', ');
    return { 'cache-control': 'no-store, max-age=0', [controlHeader]: 'max-age=0', vary };
  }

  /** Whether the CDN would keep apart responses that vary on these headers. */
  keepsApart(vary: string): boolean {
    if (!this.provider || this.provider.obeysVary) return true;
    return vary.split(',').every((name) => this.keptApart.has(name.trim().toLowerCase()));
  }

  /** The headers of a response that is known to hold at `now`. */
  headersAt(now: number, validity: Validity | undefined, method: string | undefined): CacheHeaders {
    if (!validity || method !== 'GET') return NO_STORE;
    if (validity.private || !this.sharesVariants) return PRIVATE;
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
    const longestMs = this.longestLifeMs(validity);
    const age = seconds(Math.min(remainingMs, longestMs));
    const stale = age > 0 && longestMs === Infinity ? staleWindows(validity) : '';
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
    if (validity.tags.length === 0) return Infinity;
    if (this.keysOf(validity)) {
      return this.purgers.some(({ failing }) => failing) ? UNPURGED_LIFETIME_MS : Infinity;
    }
    return this.provider && !this.provider.keyHeader ? UNPURGED_LIFETIME_MS : 0;
  }
}

/** Whether only an error, or a fault of the cache's own, kept the response from being shared. */
function wouldBeShared({ kind, use, fields, readSet }: Operation): boolean {
  const isPublic = !use.private && !use.unkeepable && !use.hasConditions && !fields.usedDefault;
  return kind === 'query' && isPublic && readSet.expiresAt > readSet.startedAt;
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
