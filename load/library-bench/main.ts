// `npm run bench:library`: the shop's warm reads beside the demo's, in alternating turns of wrk.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '../../tools/binaries.js';
import { seed } from '../../tools/frescor.js';
import { startPostgres } from '../../tools/postgres.js';
import { freePort, launch, projectRoot, run, temporaryFolder } from '../../tools/processes.js';
import { startRedis } from '../../tools/redis.js';
import { leaveServerCore, SERVER_CORE } from '../bench/cores.js';
import { startFrescor } from '../bench/subjects.js';
import { median } from '../statistics.js';

const ROUNDS = 5;
const TURN_SECONDS = 2;

// Each pair of answers is about the same size.
const READS = {
  'one row': {
    demo: '{ event(id: 1) { id title priceCents } }',
    shop: '{ product(id: 1) { id name price } }',
  },
  'a list of 20': {
    demo: '{ events { items { id title priceCents } } }',
    shop: '{ category(name: "books") { products { id name price } } }',
  },
};

await leaveServerCore();
const wrk = await findProgram('wrk');
const postgres = await startPostgres();
const redis = await startRedis();
const scripts = temporaryFolder('wrk');

async function startDemo() {
  const DATABASE_URL = await postgres.createDatabase();
  await seed(DATABASE_URL);
  return startFrescor({ DATABASE_URL, REDIS_URL: redis.url });
}

async function startShop(entry: string) {
  const PORT = String(await freePort());
  const DATABASE_URL = await postgres.createDatabase();
  const own = await startRedis();
  const env = {
    PATH: process.env.PATH,
    NODE_ENV: 'production',
    PORT,
    DATABASE_URL,
    REDIS_URL: own.url,
  };
  const child = launch(process.execPath, ['--import=tsx', entry], {
    cwd: projectRoot,
    env,
    cpu: SERVER_CORE,
  });
  await child.until(() => child.logs().includes('Serving'));
  return { url: `http://127.0.0.1:${PORT}/north/graphql` };
}

/** Requests a second. The answer is checked before and after, since wrk only counts statuses. */
async function time(url: string, query: string, seconds: number) {
  const body = JSON.stringify({ query });
  async function check() {
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    });
    const answer = await response.text();
    if (!answer.includes('{"id":') || answer.includes('"errors"'))
      throw new Error(`${url} answered ${answer}`);
    return Buffer.byteLength(answer);
  }
  const script = join(scripts.path, 'post.lua');
  writeFileSync(
    script,
    `wrk.method = "POST"; wrk.headers["content-type"] = "application/json"; wrk.body = [[${body}]]`,
  );
  await check();
  const report = await run(wrk, ['-t1', '-c64', `-d${seconds}s`, '-s', script, url]);
  if (/Non-2xx|Socket errors/.test(report)) throw new Error(report);
  return { rate: Number(/Requests\/sec:\s*([\d.]+)/.exec(report)?.[1]), bytes: await check() };
}

const servers = [
  { name: 'demo, node:http', schema: 'demo', ...(await startDemo()) },
  {
    name: 'shop, node:http',
    schema: 'shop',
    ...(await startShop('load/library-bench/bare-shop.js')),
  },
  { name: 'shop, Express', schema: 'shop', ...(await startShop('examples/shop/main.ts')) },
  {
    name: 'Express, fixed answer',
    schema: 'shop',
    ...(await startShop('load/library-bench/bare-express.js')),
  },
] as const;

const rows = [];
for (const [read, queries] of Object.entries(READS)) {
  const results = servers.map((server) => ({ ...server, rates: [] as number[], bytes: 0 }));
  for (const { url, schema } of servers) await time(url, queries[schema], 1);
  for (let round = 0; round < ROUNDS; round++) {
    for (const result of results) {
      const { rate, bytes } = await time(result.url, queries[result.schema], TURN_SECONDS);
      result.rates.push(Math.round(rate));
      result.bytes = bytes;
    }
  }
  const medians = results.map(({ rates }) => median(rates));
  for (const [index, { name, rates, bytes }] of results.entries()) {
    const ratio = ((medians[index] ?? NaN) / (medians[0] ?? NaN)).toFixed(2);
    rows.push({
      read,
      server: name,
      bytes,
      'req/s': medians[index],
      turns: rates.join(' '),
      ratio,
    });
  }
}
console.table(rows);
// Every process that this one started ends with it.
process.exit(0);
