// What the operator's surfaces cost warm reads: wrk against servers with and without ADMIN_TOKEN.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { findProgram } from '../tools/binaries.js';
import { run, temporaryFolder } from '../tools/processes.js';
import { leaveServerCore } from './bench/cores.js';
import { createDataset, SIZES, tokenOf } from './bench/dataset.js';
import { ask, example } from './bench/requests.js';
import { startSubject, type Subject } from './bench/subjects.js';
import { positive } from './flags.js';
import { median, percentile } from './statistics.js';

const ADMIN_TOKEN = 'the-benchmarks-own-token';
/** As often as the live page asks for its report. */
const TURN_SECONDS = 2;

const { pairs, rounds, only } = program
  .option(
    '--pairs <n>',
    'pairs of new servers, since no two processes are equally fast',
    positive,
    5,
  )
  .option('--rounds <n>', 'turns for each server and read', positive, 2)
  .option('--only <read>', 'event, feed or long-tail')
  .parse()
  .opts<{ pairs: number; rounds: number; only?: string }>();

await leaveServerCore();
const wrk = await findProgram('wrk');
const data = await createDataset(SIZES.small);
const token = tokenOf(data.feedReader);
const script = join(temporaryFolder('wrk').path, 'post.lua');

// wrk puts a random event's id in the place of each 999.
const READS = {
  event: { query: example('Event'), variables: { id: 1 } },
  feed: { query: example('Feed'), variables: { first: 20 } },
  'long-tail': {
    query: `query ($a: ID!, $b: ID!, $c: ID!) { a: event(id: $a) { ...E } b: event(id: $b) { ...E } c: event(id: $c) { ...E } } fragment E on Event { id title priceCents organizer { id displayName } }`,
    variables: { a: 999, b: 999, c: 999 },
  },
};

/** Requests a second. Both servers get the operator's requests, so that the client works equally hard. */
async function turn({ port, env }: Subject, read: { query: string }) {
  const body = JSON.stringify(read);
  const varied = `math.randomseed(${process.hrtime()[1]})
    local function id() return math.random(${SIZES.small.events}) end
    function request() return wrk.format(nil, nil, nil, (wrk.body:gsub("999", id))) end`;
  writeFileSync(
    script,
    `wrk.method = "POST"; wrk.body = [[${body}]]
    wrk.headers["content-type"] = "application/json"; wrk.headers.authorization = "Bearer ${token}"
    ${body.includes('999') ? varied : ''}`,
  );
  // wrk only counts statuses, and this throws on an answer with errors.
  await ask(port, { ...read, token });
  const origin = `http://127.0.0.1:${port}`;
  const load = run(wrk, ['-t1', '-c64', `-d${TURN_SECONDS}s`, '-s', script, `${origin}/graphql`]);
  await sleep(TURN_SECONDS * 500);
  for (const path of ['/metrics', '/cache/report']) {
    const response = await fetch(origin + path, {
      headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    });
    await response.text();
    if (response.ok !== 'ADMIN_TOKEN' in env)
      throw new Error(`${path} answered ${response.status}`);
  }
  const report = await load;
  if (/Non-2xx|Socket errors/.test(report)) throw new Error(report);
  return Number(/Requests\/sec:\s*([\d.]+)/.exec(report)?.[1]);
}

const results = Object.entries(READS)
  .filter(([name]) => !only || name === only)
  .map(([name, read]) => ({ name, read, off: [] as number[], on: [] as number[] }));

const order: ('off' | 'on')[] = ['off', 'on'];

for (let pair = 0; pair < pairs; pair++) {
  const servers = {} as Record<'off' | 'on', Subject>;
  // Neither side is always the first to start.
  for (const side of order.reverse()) {
    const env = { CACHE_PREFIX: side + pair, ...(side === 'on' && { ADMIN_TOKEN }) };
    servers[side] = await startSubject('frescor', data.url, { env });
  }
  for (const result of results) {
    // A turn to warm up.
    for (const side of order) await turn(servers[side], result.read);
    for (let round = 0; round < rounds; round++) {
      for (const side of order.reverse()) result[side].push(await turn(servers[side], result.read));
    }
  }
  for (const side of order) await servers[side].stop();
}

console.table(
  results.map(({ name, off, on }) => {
    const costs = off.map((rate, round) => 100 * (1 - (on[round] ?? NaN) / rate));
    return {
      read: name,
      'req/s without': Math.round(median(off)),
      'req/s with': Math.round(median(on)),
      'median cost, %': median(costs).toFixed(1),
      'middle half': [0.25, 0.75].map((share) => percentile(costs, share).toFixed(1)).join(' to '),
    };
  }),
);
// Every process that this one started ends with it.
process.exit(0);
