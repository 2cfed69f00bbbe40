import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { worstStalenessMs } from '../../src/cdn/timing.js';
import type { Explanation } from '../../src/index.js';
import {
  defer,
  freshDatabase,
  operation,
  projectRoot,
  runCli,
  seed,
  startReplica,
  temporaryFolder,
} from '../support/index.js';

const EXAMPLES = join(projectRoot, 'examples/operations.graphql');

let explanation: Explanation;

beforeAll(async () => {
  explanation = JSON.parse((await runCli(['explain', EXAMPLES, '--cdn=varnish', '--json'])).stdout);
});

it('follows every resolver, and finds no mistake', () => {
  expect(explanation).toMatchObject({ mistakes: [], unseen: [] });
});

it.each([
  ['Event.priceCents', { tags: ['event:{id}'], staleness: { origin: 0, unreported: 66 } }],
  ['Event.viewCount', { boundedByTtl: ['catalog:views'], staleness: { origin: 5, cdn: 5 } }],
  ['Post.body', { maxAge: 3600, tags: ['post:{id}'], staleness: { origin: 0 } }],
  ['Post.viewerHasLiked', { scope: 'PRIVATE', staleness: { origin: 0, cdn: null } }],
  ['Query.events', { tags: ['event:{id}', 'events-all', 'events-in:{city_key}'] }],
  ['Query.recommendedPosts', { boundedByTtl: ['feed:recommended'], staleness: { origin: 630 } }],
  ['Trending.posts', { staleness: { origin: 360, sourceDown: 900 } }],
])('explains %s', (wanted, report) => {
  expect(explanation.fields.find(({ coordinate }) => coordinate === wanted)).toMatchObject(report);
});

it('says how long a fan can see an old price, on each page', async () => {
  const args = ['explain', EXAMPLES, '--field', 'Event.priceCents', '--cdn', 'varnish'];
  const { stdout } = await runCli(args, { env: { CACHE_TTL_LIST: '3s' } });
  const rows = stdout.split('\n').map((line) => line.trim().split(/ {2,}/));
  const purge = `${worstStalenessMs({ provider: 'varnish' }) / 1000} s`;
  expect(rows).toEqual(
    expect.arrayContaining([
      ['Event: event.priceCents', '60 s', 'public', 'none', purge, '66 s', 'event:{id}'],
      // The listing expires before a purge need have come.
      ['Events: events.items.priceCents', '60 s', 'public', 'none', '3 s', '66 s', 'event:{id}'],
      ['event:{id}', 'events: any write, except to view_count'],
    ]),
  );
});

it('finds an unknown coordinate in .env', async () => {
  const folder = temporaryFolder('explain');
  defer(() => folder.remove());
  writeFileSync(
    join(folder.path, '.env'),
    'PORT=4000\r\nCACHE_OVERRIDES=User=1m,Query.evnts=5s\r\n',
  );
  const { code, stdout } = await runCli(['explain', '--check'], { cwd: folder.path });
  expect(stdout).toMatch(/^\.env:2: Query\.evnts: an override names it/);
  expect(code).toBe(1);
});

it('agrees with the server on what each example reads, and on which are shared', async () => {
  const { url: DATABASE_URL } = await freshDatabase();
  await seed(DATABASE_URL, ['--users=10', '--events=20', '--posts=100']);
  const ADMIN_TOKEN = 'a-token-for-this-test';
  const { client, url } = await startReplica({ DATABASE_URL, ADMIN_TOKEN });
  const { signIn } = await client.data('SignIn', { handle: 'demo', password: 'frescor-demo' });
  const fan = client.with({ token: signIn.token, method: 'GET' });
  const variables = { id: '1', handle: 'demo', tag: 'music' };

  const queries = explanation.operations.filter(({ type }) => type === 'query');
  expect(queries.length).toBeGreaterThan(10);
  for (const { name, scope, fields } of queries) {
    const { headers } = await fan.request(name, variables);
    expect(headers.get('cache-control'), name).toMatch(new RegExp(`^${scope}`, 'i'));

    const traced = await fetch(url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        authorization: `Bearer ${signIn.token}`,
        'x-cache-trace': ADMIN_TOKEN,
      },
      body: JSON.stringify({ query: operation(name), variables }),
    });
    const { reads } = ((await traced.json()) as any).extensions.cache;
    expect(reads.length, name).toBeGreaterThan(0);
    for (const { key, ageMs, expiresInMs } of reads) {
      const longest = fields
        .filter(({ loaders }) => loaders.some((loader) => key.startsWith(`${loader}:`)))
        .map(({ staleness }) => staleness.unreported * 1000);
      // The trace rounds both times.
      expect(ageMs + expiresInMs - 1, `${name} ${key}`).toBeLessThanOrEqual(Math.max(...longest));
    }
  }
});
