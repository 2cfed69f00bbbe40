import type { CdnOptions, FrontDoorPurge } from '../options.js';

/** One place to send purges. */
export interface Target {
  /** Names it in logs and in Postgres, so it holds no secret. */
  readonly name: string;
  purge(keys: readonly string[], signal: AbortSignal): Promise<void>;
}

export class PurgeRefused extends Error {
  constructor(
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

export function targetsOf(options: CdnOptions): Target[] {
  if (options.provider === 'varnish') {
    return [...new Set(options.urls.map((url) => new URL(url).href))].map((url) =>
      varnish(url, options.token),
    );
  }
  if (options.provider === 'front-door') return options.purge ? [frontDoor(options.purge)] : [];
  if (options.provider === 'fastly') {
    return [fastly(options.serviceId, options.token, options.apiUrl)];
  }
  return [cloudflare(options.zoneId, options.token, options.apiUrl)];
}

function varnish(url: string, token: string): Target {
  return {
    name: `Varnish at ${url}`,
    async purge(keys, signal) {
      const headers = { ...bearer(token), 'xkey-purge': keys.join(' ') };
      const { response } = await call(url, { method: 'PURGE', headers, signal });
      // A Varnish with other rules hands the request to its backend, which may well say 200.
      if (!response.headers.has('xkey-purged')) {
        throw new PurgeRefused('It answered, but not as frescor.vcl does');
      }
    },
  };
}

function fastly(serviceId: string, token: string, api = 'https://api.fastly.com'): Target {
  return {
    name: `Fastly service ${serviceId}`,
    async purge(keys, signal) {
      // Not a soft purge, which would let the stale windows serve what was replaced.
      const request = json({ 'fastly-key': token }, { surrogate_keys: keys });
      await call(join(api, `/service/${serviceId}/purge`), { ...request, signal });
    },
  };
}

function cloudflare(
  zoneId: string,
  token: string,
  api = 'https://api.cloudflare.com/client/v4',
): Target {
  return {
    name: `Cloudflare zone ${zoneId}`,
    async purge(tags, signal) {
      const request = json(bearer(token), { tags });
      const { text } = await call(join(api, `/zones/${zoneId}/purge_cache`), {
        ...request,
        signal,
      });
      if (propertyOf(text, 'success') !== true) throw new PurgeRefused(excerpt(text));
    },
  };
}

function frontDoor(options: FrontDoorPurge): Target {
  const { endpointId, tenantId, clientId, clientSecret } = options;
  const { apiUrl = 'https://management.azure.com' } = options;
  const { loginUrl = 'https://login.microsoftonline.com' } = options;
  const body = new URLSearchParams({
    grant_type: 'client_credentials',
    client_id: clientId,
    client_secret: clientSecret,
    scope: join(apiUrl, '/.default'),
  });
  return {
    name: `Front Door endpoint ${endpointId}`,
    async purge(folders, signal) {
      // Calls are a minute apart, so a token is not worth keeping.
      const tokenUrl = join(loginUrl, `/${tenantId}/oauth2/v2.0/token`);
      const token = propertyOf((await call(tokenUrl, { body, signal })).text, 'access_token');
      if (typeof token !== 'string') throw new PurgeRefused('Signing in to Azure gave no token');
      const request = json(bearer(token), { contentPaths: folders.map((path) => `${path}*`) });
      const url = join(apiUrl, `${endpointId}/purge?api-version=2023-05-01`);
      await call(url, { ...request, signal });
    },
  };
}

async function call(url: string, request: RequestInit) {
  // A redirect would carry the credentials somewhere that nobody named.
  const response = await fetch(url, { method: 'POST', redirect: 'error', ...request });
  const text = await response.text();
  if (response.ok) return { response, text };
  const retryAfterMs = 1000 * Number(response.headers.get('retry-after')) || 0;
  throw new PurgeRefused(`HTTP ${response.status} ${excerpt(text)}`, retryAfterMs);
}

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const join = (base: string, path: string) => base.replace(/\/$/, '') + path;
const excerpt = (text: string) => text.slice(0, 200).replace(/\s+/g, ' ').trim();
const propertyOf = (text: string, name: string) =>
  (JSON.parse(text) as Record<string, unknown> | null)?.[name];

const json = (headers: Record<string, string>, body: object) => ({
  headers: { ...headers, 'content-type': 'application/json' },
  body: JSON.stringify(body),
});
