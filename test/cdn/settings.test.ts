import { expect, test } from 'vitest';
import { cdnOptions } from '../../src/app/cdn.js';
import { worstStalenessMs } from '../../src/cdn/timing.js';
import { createCache } from '../../src/index.js';

// No cache here is started, so nothing is ever sent to these addresses.
const LOCAL = 'http://127.0.0.1:1';
const sql = async () => [];
const fastly = { provider: 'fastly', serviceId: 'svc', token: 'token', apiUrl: LOCAL };
const purgersOf = (env: Record<string, string>) =>
  createCache({ sql, ...cdnOptions(env) }).caching.purgers;

test('each CDN is set up from the environment', () => {
  const common = { CDN_TOKEN: 'token', CDN_API_URL: LOCAL };
  const varnish = { ...common, CDN: ' Varnish ', VARNISH_URLS: `${LOCAL}, ${LOCAL}/, ${LOCAL}0,` };
  expect(purgersOf(varnish)).toHaveLength(2);
  expect(purgersOf({ ...varnish, CDN: '' })).toEqual([]);
  expect(purgersOf({ CDN: 'front-door' })).toEqual([]);
  expect(cdnOptions({ ...common, CDN: 'fastly', FASTLY_SERVICE_ID: 'svc' }).cdn).toMatchObject(
    fastly,
  );
  expect(
    cdnOptions({ ...common, CDN: 'cloudflare', CLOUDFLARE_ZONE_ID: 'z', CLOUDFLARE_PLAN: 'Pro' })
      .cdn,
  ).toMatchObject({ zoneId: 'z', plan: 'pro', token: 'token', apiUrl: LOCAL });
  const frontDoor = {
    CDN: 'front-door',
    FRONT_DOOR_ENDPOINT_ID: '/subscriptions/s/resourcegroups/g/profiles/p/afdendpoints/e',
    AZURE_TENANT_ID: 't',
    AZURE_CLIENT_ID: 'c',
    AZURE_CLIENT_SECRET: 's',
    AZURE_AUTHORITY_HOST: LOCAL,
    CDN_API_URL: LOCAL,
  };
  expect(purgersOf(frontDoor)).toHaveLength(1);
});

test.each([
  [{ CDN: 'akamai' }, 'CDN is "akamai"; expected one of varnish, fastly'],
  [{ CDN: 'varnish', VARNISH_URLS: LOCAL }, 'CDN_TOKEN is not set'],
  [{ CDN: 'varnish', VARNISH_URLS: 'varnish:80', CDN_TOKEN: 't' }, 'VARNISH_URLS is "varnish:80"'],
  [{ CDN: 'fastly', FASTLY_SERVICE_ID: 's', CDN_TOKEN: 'a\nb' }, 'CDN_TOKEN is set (value hidden)'],
  [{ CDN: 'front-door', FRONT_DOOR_ENDPOINT_ID: '/x' }, 'AZURE_CLIENT_SECRET is not set'],
])('%j is refused', (env, message) => {
  expect(() => cdnOptions(env)).toThrow(message);
});

test.each([
  [{ sql, cdn: { provider: 'akamai' } }, 'Bad cdn.provider: expected varnish, fastly'],
  [{ sql, cdn: { ...fastly, token: undefined } }, 'Bad cdn.token'],
  [{ sql, cdn: { ...fastly, serviceId: '../other' } }, 'Bad cdn.serviceId'],
  [{ sql, cdn: { ...fastly, assets: { user: 'a b' } } }, 'Bad cdn.assets.user'],
  [{ cdn: fastly }, 'Expected `pool` or `sql` beside `cdn`'],
  [{ cdn: { provider: 'front-door', varyHeaders: ['x-tenant'] } }, 'drops Accept-Language'],
  [{ cdn: { provider: 'front-door', assets: { user: '/avatars' } } }, 'Expected `cdn.purge`'],
])('the options %j are refused', (options: any, message) => {
  expect(() => createCache(options)).toThrow(message);
});

test('no CDN may lag by more than 30 s', () => {
  const providers = ['varnish', 'fastly', 'cloudflare', 'front-door'] as const;
  const worst = providers.map((provider) => worstStalenessMs({ provider }));
  expect(worst).toEqual([10_000, 16_240, 18_000, 29_000]);
});
