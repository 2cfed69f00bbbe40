interface Shared {
  /**
   * The request headers that the `vary` context properties come from, and that the CDN keeps
   * apart; `[]` if they come from the URL alone. Without it, such responses are not shared.
   */
  varyHeaders?: readonly string[];
  /**
   * With `{ user: '/avatars' }`, the tag `user:7` also purges the files under `/avatars/7/`. For a
   * table of `frescor follow`, name its key column: `{ 'users.id': '/avatars' }`.
   */
  assets?: Readonly<Record<string, string>>;
}

export interface VarnishOptions extends Shared {
  provider: 'varnish';
  /** Every Varnish server, each by its own address. */
  urls: readonly string[];
  token: string;
}

export interface FastlyOptions extends Shared {
  provider: 'fastly';
  serviceId: string;
  token: string;
  apiUrl?: string;
}

export type CloudflarePlan = 'free' | 'pro' | 'business' | 'enterprise';

export interface CloudflareOptions extends Shared {
  provider: 'cloudflare';
  zoneId: string;
  token: string;
  /** Sets the pace of purges. The default is `free`. */
  plan?: CloudflarePlan;
  apiUrl?: string;
}

export interface FrontDoorPurge {
  /** The endpoint's resource id: `/subscriptions/…/afdEndpoints/…`. */
  endpointId: string;
  tenantId: string;
  clientId: string;
  clientSecret: string;
  apiUrl?: string;
  loginUrl?: string;
}

export interface FrontDoorOptions extends Shared {
  provider: 'front-door';
  /** Only `assets` need it: API responses expire sooner than Front Door can purge them. */
  purge?: FrontDoorPurge;
}

export type CdnOptions = VarnishOptions | FastlyOptions | CloudflareOptions | FrontDoorOptions;
