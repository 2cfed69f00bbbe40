import assert from 'node:assert/strict';
import { query } from '../../tools/postgres.js';
import { createDataset, SIZES, tokenOf, type Dataset } from './dataset.js';
import { drive } from './driver.js';
import { readCases, writeCases, type Case } from './operation-cases.js';
import { ask, example, examples, persistedQuery, toCall, type Transport } from './requests.js';
import type { Operations, OperationTimes } from './results.js';
import { startSubject, type Subject } from './subjects.js';

// Three runs of writes must not use up the small data's 200 users.
const WRITES = { warmUp: 15, timed: 45 };
const READS = { warmUp: 200, timed: 200 };
const LONGEST_RUN_SECONDS = 0.5;

async function createSpares({ url, feedReader }: Dataset) {
  const insert = async (statement: string) =>
    (
      await query<{ id: string }>(url, `${statement} FROM generate_series(1, 200) RETURNING id`, [
        feedReader,
      ])
    ).map(({ id }) => id);
  return {
    events: await insert(
      `INSERT INTO events (organizer_id, title, city, starts_at) SELECT $1, 'Spare', 'Recife', now()`,
    ),
    posts: await insert(
      `INSERT INTO posts (author_id, body, created_at) SELECT $1, 'Spare', now() - interval '1 year'`,
    ),
  };
}

async function timeAll(data: Dataset, only: string[] | undefined) {
  const reads = readCases(data);
  const cases = { ...reads, ...writeCases(await createSpares(data)) };
  const untimed = [...examples.keys()].filter((name) => !cases[name]);
  assert.deepEqual(untimed, [], 'Give these operations their variables in operation-cases.ts.');
  const cached = await startSubject('frescor', data.url);
  const uncached = await startSubject('frescor', data.url, { env: { CACHE_ENABLED: 'false' } });

  async function timeCase(name: string, makeRequest: Case): Promise<OperationTimes> {
    const counts = reads[name] ? READS : WRITES;
    let count = 0;
    function nextRequest() {
      const { query = example(name), ...rest } = makeRequest(count++);
      return { query, token: tokenOf(data.feedReader), expected: '{"data":{', ...rest };
    }
    async function time({ port }: Subject, transport: Transport) {
      const next = () => toCall(nextRequest(), transport);
      const load = { next, connections: 1, seconds: LONGEST_RUN_SECONDS };
      await drive(port, { ...load, requests: counts.warmUp });
      return (await drive(port, { ...load, requests: counts.timed })).p50Ms;
    }

    const times: OperationTimes = { post: await time(cached, 'post') };
    if (reads[name]) times.get = await time(cached, 'get');
    const request = nextRequest();
    // A document that is sent only once cannot be persisted.
    if (request.query === nextRequest().query) {
      await ask(cached.port, request, persistedQuery(request.query));
      times.persisted = await time(cached, 'persisted');
    }
    return { ...times, uncached: await time(uncached, 'post') };
  }

  const times = new Map<string, OperationTimes>();
  for (const [name, makeRequest] of Object.entries(cases)) {
    if (!only || only.includes(name)) times.set(name, await timeCase(name, makeRequest));
  }
  await Promise.all([cached.stop(), uncached.stop()]);
  return times;
}

/** Times each operation on one connection, on the demo's data and on ten times the usual size. */
export async function timeOperations(only?: string[]): Promise<Operations> {
  const small = await timeAll(await createDataset(SIZES.small), only);
  const tenfold = await timeAll(await createDataset(SIZES.tenfold), only);
  return Object.fromEntries(
    [...small].map(([name, times]) => [name, { small: times, tenfold: tenfold.get(name) ?? {} }]),
  );
}
