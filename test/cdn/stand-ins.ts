// The purge APIs of the hosted CDNs as their documentation gives them, on loopback.
import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { listen } from './shop.js';

type Reply = [status: number, body: object, headers?: Record<string, string>];
type Accept = (keys: unknown, limit: number) => boolean;

const TOKEN = 'purge-token';
const ENDPOINT =
  '/subscriptions/s1/resourceGroups/g1/providers/Microsoft.Cdn/profiles/p1/afdEndpoints/e1';

async function standIn<Options>(
  now: () => number,
  optionsFor: (origin: string) => Options,
  answer: (request: IncomingMessage, body: string, accept: Accept) => Reply,
) {
  const calls: { at: number; keys: string[] }[] = [];
  /** Replies to give, one a request, before any is taken seriously. */
  const faults: Reply[] = [];
  const attempts: number[] = [];
  const accept: Accept = (keys, limit) => {
    if (!Array.isArray(keys) || keys.length === 0 || keys.length > limit) return false;
    return calls.push({ at: now(), keys }) > 0;
  };
  const { origin } = await listen(async (request, response) => {
    const received = await text(request);
    attempts.push(now());
    const [status, body, headers] =
      faults.shift() ?? (request.method === 'POST' ? answer(request, received, accept) : [405, {}]);
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(JSON.stringify(body));
  });
  const purged = () => calls.flatMap(({ keys }) => keys);
  return { options: optionsFor(origin), calls, faults, attempts, purged };
}

const jsonOf = ({ headers }: IncomingMessage, body: string) =>
  headers['content-type'] === 'application/json' ? JSON.parse(body) : {};

export const startFastly = (now = Date.now) =>
  standIn(
    now,
    (apiUrl) => ({ provider: 'fastly' as const, serviceId: 'SVC1', token: TOKEN, apiUrl }),
    (request, body, accept) => {
      if (request.headers['fastly-key'] !== TOKEN) return [401, { msg: 'Bad credentials' }];
      if (request.url !== '/service/SVC1/purge') return [404, { msg: 'Not found' }];
      const keys = jsonOf(request, body).surrogate_keys;
      if (!accept(keys, 256)) return [400, { msg: 'Bad keys' }];
      return [200, Object.fromEntries(keys.map((key: string) => [key, '1-1-1']))];
    },
  );

export const startCloudflare = (now = Date.now) =>
  standIn(
    now,
    (origin) => ({
      provider: 'cloudflare' as const,
      zoneId: 'zone1',
      token: TOKEN,
      apiUrl: `${origin}/client/v4`,
    }),
    (request, body, accept) => {
      if (request.headers.authorization !== `Bearer ${TOKEN}`) return [403, { success: false }];
      if (request.url !== '/client/v4/zones/zone1/purge_cache') return [404, { success: false }];
      const success = accept(jsonOf(request, body).tags, 100);
      return [success ? 200 : 400, { success, errors: [], result: { id: 'zone1' } }];
    },
  );

export const startFrontDoor = (now = Date.now) =>
  standIn(
    now,
    (origin) => ({
      provider: 'front-door' as const,
      purge: {
        endpointId: ENDPOINT,
        tenantId: 'tenant1',
        clientId: 'client1',
        clientSecret: 'a~secret&more',
        apiUrl: origin,
        loginUrl: `${origin}/login`,
      },
    }),
    (request, body, accept) => {
      if (request.url === '/login/tenant1/oauth2/v2.0/token') {
        const form = Object.fromEntries(new URLSearchParams(body));
        const known =
          form.grant_type === 'client_credentials' &&
          form.client_id === 'client1' &&
          form.client_secret === 'a~secret&more' &&
          form.scope === `http://${request.headers.host}/.default`;
        return known ? [200, { access_token: TOKEN }] : [401, { error: 'invalid_client' }];
      }
      if (request.headers.authorization !== `Bearer ${TOKEN}`) return [401, {}];
      if (request.url !== `${ENDPOINT}/purge?api-version=2023-05-01`) return [404, {}];
      return [accept(jsonOf(request, body).contentPaths, 100) ? 202 : 400, {}];
    },
  );
