import { lazy } from '../common/lazy.js';
import type { CdnOptions } from './options.js';

const zod = lazy<typeof import('zod')>('zod');

function optionsSchema() {
  const { z } = zod();
  const matching = (pattern: RegExp, expected: string) =>
    z.string(expected).regex(pattern, expected);

  const id = matching(/^\w[\w.-]*$/, 'an id of letters, digits, dots and dashes');
  const secret = matching(/^[!-~]+$/, 'a secret with no spaces or line breaks');
  const url = matching(/^https?:\/\/[^\s@?#]+$/i, 'an http or https URL with no password').refine(
    (text) => URL.canParse(text),
    'a valid URL',
  );

  const shared = {
    varyHeaders: z.array(matching(/^[\w-]+$/, 'the name of a header')).optional(),
    assets: z
      .record(id, matching(/^(?=.{2,32}$)(\/[\w-]+)+$/, 'a short path such as /avatars'))
      .optional(),
  };

  return z.discriminatedUnion(
    'provider',
    [
      z.object({
        ...shared,
        provider: z.literal('varnish'),
        urls: z.array(url, 'a list of URLs').min(1, 'at least one URL'),
        token: secret,
      }),
      z.object({
        ...shared,
        provider: z.literal('fastly'),
        serviceId: id,
        token: secret,
        apiUrl: url.optional(),
      }),
      z.object({
        ...shared,
        provider: z.literal('cloudflare'),
        zoneId: id,
        token: secret,
        plan: z
          .enum(['free', 'pro', 'business', 'enterprise'], 'free, pro, business or enterprise')
          .optional(),
        apiUrl: url.optional(),
      }),
      z.object({
        ...shared,
        provider: z.literal('front-door'),
        varyHeaders: z
          .tuple(
            [],
            'none, since Front Door keeps no header apart, and drops Accept-Language: put the value in the URL',
          )
          .optional(),
        purge: z
          .object({
            endpointId: matching(
              /^\/subscriptions\/[^\s?#]+\/afdEndpoints\/[\w-]+$/i,
              'a resource id such as /subscriptions/…/afdEndpoints/name',
            ),
            tenantId: id,
            clientId: id,
            clientSecret: secret,
            apiUrl: url.optional(),
            loginUrl: url.optional(),
          })
          .optional(),
      }),
    ],
    'varnish, fastly, cloudflare or front-door',
  );
}

/** A mistake here would otherwise show only as purges that never arrive. */
export function checkOptions(options: CdnOptions): void {
  const issues = optionsSchema().safeParse(options).error?.issues;
  if (!issues) return;
  const lines = issues.map(
    ({ path, message }) => `Bad ${['cdn', ...path].join('.')}: expected ${message}.`,
  );
  throw new TypeError(lines.join('\n'));
}
