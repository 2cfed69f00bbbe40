import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Statement } from '../../tools/sql-proxy.js';
import type { TopologyName } from '../../tools/topologies.js';
import { percentile } from '../statistics.js';
import type { Findings } from './history.js';
import type { Stack } from './stack.js';
import type { Request, Traffic } from './traffic.js';

type Check = (requests: Request[]) => string | undefined;

export interface Stage extends Stack {
  readonly traffic: Traffic;
  /** Accepts the failures of these requests, which the scenario itself dooms. */
  excuse(isDoomed: (request: Request) => boolean): void;
  /** Leaves out of the latencies these requests, which the scenario itself holds up. */
  exempt(isHeldUp: (request: Request) => boolean): void;
  /** Adds a check to make at the end. It returns what is wrong, if anything is. */
  finally(check: Check): void;
}

export interface Scenario {
  readonly title: string;
  /** Standalone, unless it says. */
  readonly topologies?: readonly TopologyName[];
  /** What breaks. With none, or only a lease, reads must be as fresh as in a healthy system. */
  readonly fault?: 'redis' | 'process' | 'lease';
  /** It empties every cache, so the rebuilds of each key are bounded, and not their sum. */
  readonly empties?: boolean;
  /** Causes the trouble, and ends it. */
  run(stage: Stage): Promise<unknown>;
}

export interface Result extends Omit<Findings, 'violations'> {
  title: string;
  requests: number;
  failures: number;
  p99Ms: number;
  slowestMs: number;
  queries: number;
  queriesPerMs: number;
  timesNormal: number;
  /** The bounds that were broken. */
  broken: string[];
}

const MIN_REQUESTS_A_SECOND = 300;
const MAX_P99_MS = 300;
const MAX_ADDED_MS = 200;
const MAX_TIMES_NORMAL = 3;
/** Longer than any staleness allowed, so that a write that never shows is caught. */
const AFTERMATH_MS = 1500;
/** Time for every replica to take a lease before the trouble begins. */
const LEAD_IN_MS = 300;

export const loadsEvents = ({ text }: Statement) => text.includes('FROM "public"."events"');

function latencyOf(requests: Request[]) {
  const times = requests.map(({ ms }) => ms);
  return { p99Ms: percentile(times, 0.99), slowestMs: percentile(times, 1) };
}

const summary = (what: string, [first, ...rest]: unknown[]) =>
  first === undefined ? undefined : `${rest.length + 1} ${what}, such as: ${first as string}`;

/**
 * Plays one scenario under traffic, and judges all that was answered meanwhile.
 *
 * The proxies run in this process, so to the replicas, judging is a frozen Redis. The traffic
 * therefore stops for it, and begins again only once every breaker has closed.
 */
export async function play(
  scenario: Scenario,
  stack: Stack,
  traffic: Traffic,
  plan: { redisAftermathMs: number; normal?: Result },
): Promise<Result> {
  const excuses: ((request: Request) => boolean)[] = [];
  const exemptions: typeof excuses = [];
  const checks: Check[] = [];
  const [excuse, exempt] = [excuses.push.bind(excuses), exemptions.push.bind(exemptions)];
  const isRedisFault = scenario.fault === 'redis';
  const mustBeQuick = isRedisFault || scenario.fault === 'lease';
  const isBaseline = plan.normal === undefined;

  await stack.untilHealthy();
  stack.forgetQueries();
  const stalls = monitorEventLoopDelay();
  stalls.enable();
  const startedAt = performance.now();
  traffic.start();
  await sleep(LEAD_IN_MS);
  const troubledAt = performance.now();
  try {
    await scenario.run({ ...stack, traffic, excuse, exempt, finally: checks.push.bind(checks) });
    if (scenario.fault) await stack.untilHealthy();
  } catch (error) {
    checks.push(() => String(error));
  }
  const recoveredAt = performance.now();
  stalls.disable();
  if (scenario.fault && scenario.fault !== 'lease') {
    traffic.history.addFault(troubledAt, recoveredAt);
  }
  await traffic.audit();
  await sleep(isRedisFault ? plan.redisAftermathMs : AFTERMATH_MS);
  await traffic.audit();

  const elapsedMs = performance.now() - startedAt;
  await traffic.stop();
  const calmFrom = scenario.fault && scenario.fault !== 'lease' ? recoveredAt : startedAt;
  const unplanned = stack.members.flatMap((member) => member.breakerCausesSince(calmFrom));
  const { requests, reads } = traffic.take();
  const { violations, ...findings } = traffic.history.check(reads);
  const failed = requests.filter(({ error }) => error);
  const unexcused = failed.filter((request) => !excuses.some((isDoomed) => isDoomed(request)));
  // The calm that follows a fault would dilute its percentile.
  const timed = requests.filter(
    (request) => request.sentAt <= recoveredAt && !exemptions.some((isHeldUp) => isHeldUp(request)),
  );
  const { p99Ms, slowestMs } = latencyOf(timed);
  const queries = stack.queries().length;
  const queriesPerMs = queries / elapsedMs;
  const timesNormal = queriesPerMs / (plan.normal?.queriesPerMs ?? queriesPerMs);
  const addedMs = slowestMs - (plan.normal?.slowestMs ?? slowestMs);
  const rate = (requests.length / elapsedMs) * 1000;
  const overloaded = isRedisFault && !scenario.empties && timesNormal > MAX_TIMES_NORMAL;
  const stall = `this process itself stalled for up to ${(stalls.max / 1e6).toFixed(0)} ms`;

  const broken = [
    summary('reads broke a promise', violations),
    // A machine that stalls Redis opens breakers too, and promise 1 then gives way to promise 3.
    violations.length > 0 && summary('breakers opened with no fault planned', unplanned),
    summary(
      'requests failed',
      unexcused.map(({ error }) => error),
    ),
    rate < MIN_REQUESTS_A_SECOND && `only ${rate.toFixed(0)} requests a second were answered`,
    (mustBeQuick || isBaseline) && p99Ms >= MAX_P99_MS && `p99 was ${p99Ms.toFixed(0)} ms`,
    mustBeQuick &&
      addedMs > MAX_ADDED_MS &&
      `a request took ${addedMs.toFixed(0)} ms longer (${stall})`,
    overloaded && `Postgres got ${timesNormal.toFixed(1)} times its normal queries`,
    ...checks.map((check) => check(requests)),
  ].filter((line) => typeof line === 'string');

  const counts = { requests: requests.length, failures: failed.length, queries, queriesPerMs };
  return { title: scenario.title, ...findings, ...counts, p99Ms, slowestMs, timesNormal, broken };
}
