import type { CdnOptions, CloudflarePlan } from './options.js';

/** How often the purger reads the outbox, and so the most often that it calls a CDN. */
export const STEP_MS = 100;
/** The first purge waits this long, until every replica answers fresh, or the CDN could refill with the old value. */
export const SETTLE_MS = 250;
export const SETTLE_UNDER_FAULTS_MS = 1000;
/** A response that took longer is not shared, since it could reach the CDN after the second purge. */
export const SLOWEST_SHARED_MS = 2000;
const TRANSIT_MS = 2000;
/** The second purge waits this long, until every response with the old value has reached the CDN. */
export const REPEAT_MS = SETTLE_UNDER_FAULTS_MS + SLOWEST_SHARED_MS + TRANSIT_MS;
/** Tags that would take longer than this to send give way to coarser ones. */
export const ROUND_MS = 2000;
/**
 * For a tagged response that no purge will reach: behind Front Door, or while purges fail. It lags
 * under 30 s even if two tiers of the CDN each keep it for that long.
 */
export const UNPURGED_LIFETIME_MS = 12_000;

const CLOUDFLARE_INTERVAL_MS = { free: 12_000, pro: 200, business: 100, enterprise: 100 };
const INTERVAL_MS = { varnish: STEP_MS, fastly: 500, 'front-door': 60_000 };
/** Fastly allows 100,000 purges an hour. Each key counts as one here, which makes 90,000. */
const FASTLY_MS_PER_KEY = 40;
const DELIVERY_MS = 1000;

/** For Varnish, as many as fit in one header of 8 KiB. */
export const KEYS_PER_CALL = { varnish: 100, fastly: 256, cloudflare: 100, 'front-door': 100 };

export interface CdnKind {
  readonly provider: CdnOptions['provider'];
  readonly plan?: CloudflarePlan;
}

/** The least time from a call that purges so many keys to the next, for all replicas together. */
export function pauseMs(
  { provider, plan = 'free' }: CdnKind,
  keys = KEYS_PER_CALL[provider],
): number {
  if (provider === 'cloudflare') return CLOUDFLARE_INTERVAL_MS[plan];
  return Math.max(INTERVAL_MS[provider], provider === 'fastly' ? keys * FASTLY_MS_PER_KEY : 0);
}

/** The longest that a CDN shows a tagged value after a write, as long as its purges succeed. */
export function worstStalenessMs(cdn?: CdnKind): number {
  if (!cdn) return 0;
  if (cdn.provider === 'front-door') return REPEAT_MS + 2 * UNPURGED_LIFETIME_MS;
  return REPEAT_MS + Math.max(pauseMs(cdn), 2 * ROUND_MS) + DELIVERY_MS;
}
