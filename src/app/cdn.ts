import { z } from 'zod';
import type { CdnOptions } from '../index.js';
import { type Env, listOf, parseEnv, setting } from './env.js';

/** A profile image lives under /avatars/<user id>/, and is purged when its user changes. */
const assets = { user: '/avatars' };

const oneOf = <const Name extends string>(...names: Name[]) =>
  setting(`one of ${names.join(', ')}`, (text) => names.find((one) => one === text.toLowerCase()));

const parseUrl = (text: string) =>
  /^https?:\/\/[^\s@?#]+$/i.test(text) && URL.canParse(text) ? text : undefined;

const url = setting('an http or https URL with no password', parseUrl).optional();
const word = (expected: string) => z.string(expected).regex(/^[!-~]+$/, expected);
const token = word('the token that authorizes purges, with no spaces');

function varnish(env: Env): CdnOptions {
  const { VARNISH_URLS: urls, CDN_TOKEN } = parseEnv(env, {
    VARNISH_URLS: listOf('URLs such as http://varnish-1:6081,http://varnish-2:6081', parseUrl),
    CDN_TOKEN: token,
  });
  return { provider: 'varnish', urls, token: CDN_TOKEN, assets };
}

function fastly(env: Env): CdnOptions {
  const values = parseEnv(env, {
    FASTLY_SERVICE_ID: word("the service's id"),
    CDN_TOKEN: token,
    CDN_API_URL: url,
  });
  const { FASTLY_SERVICE_ID: serviceId, CDN_API_URL: apiUrl } = values;
  return { provider: 'fastly', serviceId, token: values.CDN_TOKEN, apiUrl, assets };
}

function cloudflare(env: Env): CdnOptions {
  const values = parseEnv(env, {
    CLOUDFLARE_ZONE_ID: word("the zone's id"),
    CLOUDFLARE_PLAN: oneOf('free', 'pro', 'business', 'enterprise').optional(),
    CDN_TOKEN: token,
    CDN_API_URL: url,
  });
  const { CLOUDFLARE_ZONE_ID: zoneId, CLOUDFLARE_PLAN: plan, CDN_API_URL: apiUrl } = values;
  return { provider: 'cloudflare', zoneId, plan, token: values.CDN_TOKEN, apiUrl, assets };
}

function frontDoor(env: Env): CdnOptions {
  if (!env['FRONT_DOOR_ENDPOINT_ID']?.trim()) return { provider: 'front-door' };
  const values = parseEnv(env, {
    FRONT_DOOR_ENDPOINT_ID: word("the endpoint's resource id"),
    AZURE_TENANT_ID: word("the tenant's id"),
    AZURE_CLIENT_ID: word("the service principal's client id"),
    AZURE_CLIENT_SECRET: word("the service principal's secret"),
    AZURE_AUTHORITY_HOST: url,
    CDN_API_URL: url,
  });
  const purge = {
    endpointId: values.FRONT_DOOR_ENDPOINT_ID,
    tenantId: values.AZURE_TENANT_ID,
    clientId: values.AZURE_CLIENT_ID,
    clientSecret: values.AZURE_CLIENT_SECRET,
    loginUrl: values.AZURE_AUTHORITY_HOST,
    apiUrl: values.CDN_API_URL,
  };
  return { provider: 'front-door', purge, assets };
}

/** The cache's options for a CDN in front of the server. */
export function cdnOptions(env: Env): { cdn?: CdnOptions } {
  const { CDN } = parseEnv(env, {
    CDN: oneOf('varnish', 'fastly', 'cloudflare', 'front-door').optional(),
  });
  return { cdn: CDN && { varnish, fastly, cloudflare, 'front-door': frontDoor }[CDN](env) };
}
