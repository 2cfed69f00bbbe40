import { auditServer } from 'graphql-http';
import { beforeAll, expect, it } from 'vitest';
import { freshDatabase, startReplica } from '../support/index.js';

let url: string;

beforeAll(async () => {
  ({ url } = await startReplica({ DATABASE_URL: (await freshDatabase()).url }));
});

/**
 * The audit asks for `__typename`, which has no policy and so is never kept. A cached field beside
 * it sends the same requests through the memo. GETs carry the header that the CSRF rule asks for.
 */
async function audit(field: string) {
  const outcomes = { GET: [] as unknown[], POST: [] as unknown[] };
  const widen = (text: string) => text.replace(/(\{[ +]|%7B\+)(?=__typename)/, `$1${field}`);
  const fetchFn = async (target: string, init: RequestInit = {}) => {
    const method = init.method === 'POST' ? 'POST' : 'GET';
    const isQuery = !/mutation/.test(target + (init.body as string));
    const headers = new Headers(init.headers);
    if (method === 'GET') headers.set('apollo-require-preflight', 'true');
    const body = isQuery && typeof init.body === 'string' ? widen(init.body) : init.body;
    const response = await fetch(isQuery ? widen(target) : target, { ...init, headers, body });
    outcomes[method].push(response.headers.get('x-cache'));
    return response;
  };
  const results = await auditServer({ url, fetchFn });
  const failures = results.flatMap((result) =>
    result.status === 'ok' ? [] : [`${result.name}: ${result.reason}`],
  );
  return { results, failures, outcomes };
}

it.each([
  ['as it is', ''],
  ['with a cached field', 'cities{name},'],
])('passes every MUST of the graphql-http audit, cold and warm: %s', async (_, field) => {
  const cold = await audit(field);
  expect(cold.results.filter(({ name }) => name.startsWith('MUST')).length).toBeGreaterThan(10);
  expect(cold.failures.filter((failure) => failure.startsWith('MUST'))).toEqual([]);

  // By the third round, operations are compiled and answers are kept.
  for (let round = 0; round < 3; round++) {
    const warm = await audit(field);
    expect(warm.failures.toSorted()).toEqual(cold.failures.toSorted());
    if (!field) continue;
    expect(warm.outcomes.GET).toContain('HIT');
    expect(warm.outcomes.POST).toContain('HIT');
  }
});
