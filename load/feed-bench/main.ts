// `npm run bench:feed`: measures the feed against its targets, and fails if it misses one.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startReplica } from '../../tools/frescor.js';
import { startRedis } from '../../tools/redis.js';
import { drive } from '../bench/driver.js';
import { toCall } from '../bench/requests.js';
import { markdown, whole } from '../bench/markdown.js';
import { percentile } from '../statistics.js';
import { CELEBRITY, createGraph, HEAVY_VIEWER, VIEWERS } from './graph.js';
import { mixedTraffic, readFeed, send, sendPaced, writePost } from './traffic.js';

const RATE = 300;
const CONNECTIONS = 32;
const SAMPLES = 15;

const { values } = parseArgs({ options: { seconds: { type: 'string', default: '30' } } });
const seconds = Number(values.seconds);
if (!(seconds >= 1 && seconds <= 600)) throw new Error('--seconds must be from 1 to 600.');

const graph = await createGraph();
const redis = await startRedis();
const env = { DATABASE_URL: graph.url, REDIS_URL: redis.url, RATE_LIMIT_ENABLED: 'false' };
const busiestViewer = Math.max(...VIEWERS);
const rows: string[][] = [];

const millis = (value: number) => `${value.toFixed(1)} ms`;

function report(measure: string, result: string, target: string, isMet: boolean) {
  console.error(`${measure}: ${result}`);
  rows.push([measure, result, target, isMet ? 'yes' : 'NO']);
}

function reportSamples(measure: string, times: number[], limitMs: number) {
  const [median, slowest] = [percentile(times, 0.5), percentile(times, 1)];
  const result = `median ${millis(median)}, slowest ${millis(slowest)}`;
  report(measure, result, `under ${limitMs} ms`, slowest < limitMs);
}

async function readEveryFeed(port: number) {
  for (const viewer of VIEWERS) await send(port, readFeed(viewer));
}

async function measureThroughput(port: number) {
  const traffic = mixedTraffic();
  const load = { next: () => toCall(traffic()), connections: CONNECTIONS };
  await drive(port, { ...load, seconds: seconds / 6 });
  const run = await drive(port, { ...load, seconds: seconds / 2 });
  return run.requests / run.seconds;
}

async function measureLatency(port: number) {
  const traffic = mixedTraffic();
  await sendPaced(port, traffic, RATE, seconds / 3);
  const times = await sendPaced(port, traffic, RATE, seconds);
  const [p50, p99] = [percentile(times, 0.5), percentile(times, 0.99)];
  const result = `p50 ${millis(p50)}, p99 ${millis(p99)}`;
  report(`Warm, ${RATE} requests a second`, result, 'p99 under 20 ms', p99 < 20);
}

/** A post comes before each read, so that the feed is merged anew and not replayed from the memo. */
async function measureHeavyViewer(port: number) {
  await send(port, readFeed(HEAVY_VIEWER));
  const times = [];
  for (let sample = 0; sample < SAMPLES; sample++) {
    const body = `Heavy sample ${sample}.`;
    await send(port, writePost(CELEBRITY, body));
    times.push((await send(port, readFeed(HEAVY_VIEWER, body))).ms);
  }
  reportSamples(`Warm, ${whole(await graph.authorsOf(HEAVY_VIEWER))} authors`, times, 200);
}

/** A feed that is quick because it left out its trending posts does not count. */
async function measureEmptyCache(port: number) {
  const times = [];
  for (const viewer of VIEWERS.slice(-SAMPLES)) {
    await redis.command('FLUSHALL');
    // The replica learns of the flush when it next renews its lease.
    await sleep(150);
    times.push((await send(port, readFeed(viewer, '"source":"TRENDING"'))).ms);
  }
  reportSamples(`Empty cache, about ${await graph.authorsOf(busiestViewer)} authors`, times, 100);
}

/** After one post, its author's followers read their feeds at once, on every replica. */
async function measurePost(ports: number[], author: number, followers: number[]) {
  const readAll = (expected?: string) =>
    Promise.all(
      ports.flatMap((port) => followers.map((viewer) => send(port, readFeed(viewer, expected)))),
    );
  await readAll();
  const body = `Counted post by ${author}.`;
  const before = await graph.timelineQueries();
  await send(ports[0] ?? 0, writePost(author, body));
  const tags = await graph.tagsOfLastWrite();
  await readAll(body);
  const queries = (await graph.timelineQueries()) - before;
  const measure = `A post by an author followed by ${whole(await graph.followersOf(author))}`;
  return { measure, tags, queries };
}

async function measureFanOut(port: number) {
  const others = await Promise.all([startReplica(env), startReplica(env)]);
  const ports = [port, ...others.map((replica) => replica.port)];
  const obscure = await measurePost(ports, await graph.obscureAuthorOf(busiestViewer), [
    busiestViewer,
  ]);
  const famous = await measurePost(ports, CELEBRITY, VIEWERS.slice(0, 50));
  for (const { measure, tags, queries } of [obscure, famous]) {
    const result = `tags invalidated: ${tags}; timeline queries on 3 replicas: ${queries}`;
    report(measure, result, 'the same tags, 1 query', tags === obscure.tags && queries === 1);
  }
  await Promise.all(others.map((replica) => replica.stop()));
}

const uncached = await startReplica({ ...env, CACHE_ENABLED: 'false' });
const rateOff = await measureThroughput(uncached.port);
await uncached.stop();

const { port } = await startReplica(env);
await readEveryFeed(port);
await measureLatency(port);
const rateOn = await measureThroughput(port);
const gain = rateOn / rateOff;
const rates = `${whole(rateOn)} against ${whole(rateOff)} requests a second: ${gain.toFixed(0)}×`;
report('Throughput, cache on against off', rates, 'at least 5×', gain >= 5);
await measureHeavyViewer(port);
await measureFanOut(port);
await measureEmptyCache(port);

console.log(markdown([['Measure', 'Result', 'Target', 'Met'], ...rows]));
// Exiting stops the servers.
process.exit(rows.every((row) => row.at(-1) === 'yes') ? 0 : 1);
