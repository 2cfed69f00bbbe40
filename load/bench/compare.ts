import assert from 'node:assert/strict';
import { query } from '../../tools/postgres.js';
import type { Dataset } from './dataset.js';
import { drive, type Call, type Load } from './driver.js';
import { profiled, profiling } from './profile.js';
import { ask, toCall } from './requests.js';
import {
  medianOf,
  type Comparison,
  type SubjectResult,
  type Turn,
  type WorkloadResult,
} from './results.js';
import { startSubject, type Subject, type SubjectName } from './subjects.js';
import { readEvent, sampleReads, WORKLOADS, type Workload } from './workloads.js';

export interface Plan {
  workloads: string[];
  subjects: SubjectName[];
  rounds: number;
  /** The length of one turn. */
  seconds: number;
  /** How long a mix runs after its opening, before it is timed. */
  settle: number;
  profile?: boolean;
}

const CONNECTIONS = 64;
const WARM_UP_SECONDS = 2;
const OPENING_REQUESTS = 10_000;
const HOTTEST_EVENTS = 100;

function callsOf(workload: Workload, data: Dataset): () => Call {
  const next = workload.requests(data);
  if (!workload.isRepeated) return () => toCall(next());
  const call = toCall(next());
  return () => call;
}

async function measure(subject: Subject, data: Dataset, load: Load) {
  const sqlBefore = await data.countSql(subject.databaseUrl);
  const cpuBefore = subject.cpuSeconds();
  const run = await drive(subject.port, load).catch((error: Error) => {
    throw new Error(`${subject.name}: ${error.message}\n${subject.logs().slice(-2000)}`);
  });
  const serverBusy = (subject.cpuSeconds() - cpuBefore) / run.seconds;
  const sql = await data.countSql(subject.databaseUrl);
  const dataSql = sql.data - sqlBefore.data;
  const turn: Turn = {
    perSecond: Math.round(run.requests / run.seconds),
    p50Ms: run.p50Ms,
    p99Ms: run.p99Ms,
    serverBusy,
    hitRatio: run.hits / run.requests,
    sqlPerRequest: dataSql / run.requests,
  };
  return { turn, requests: run.requests, dataSql, outboxSql: sql.outbox - sqlBefore.outbox };
}

/** Every subject must say what uncached Apollo says, both when it misses and when it hits. */
async function checkAnswersAlike(reference: Subject, subjects: Subject[], data: Dataset) {
  for (const request of sampleReads(data)) {
    const right = await ask(reference.port, request);
    for (const subject of [...subjects, ...subjects]) {
      const answer = await ask(subject.port, request);
      assert.deepEqual({ [subject.name]: answer }, { [subject.name]: right });
    }
  }
}

/** Compares the prices that a subject shows with those in its database. */
async function countStale(subject: Subject) {
  const rows = await query<{ id: number; price: number }>(
    subject.databaseUrl,
    'SELECT id::int, price_cents AS price FROM events ORDER BY id LIMIT $1',
    [HOTTEST_EVENTS],
  );
  let wrong = 0;
  for (const { id, price } of rows) {
    const { event } = await ask<{ event: { priceCents: number } }>(subject.port, readEvent(id));
    if (event.priceCents !== price) wrong++;
  }
  assert(subject.name !== 'frescor' || wrong === 0, `Frescor showed ${wrong} stale prices.`);
  return { checked: rows.length, wrong };
}

function checkHitRatio({ title, hitRatio }: Workload, frescor: SubjectResult | undefined) {
  if (!hitRatio || !frescor) return;
  const actual = medianOf(frescor, 'hitRatio');
  const { least, most } = hitRatio;
  assert(
    actual >= least && actual <= most,
    `${title}: a hit ratio of ${actual} is another workload.`,
  );
}

export async function compare(plan: Plan, data: Dataset): Promise<Comparison> {
  const running = new Map<SubjectName, Subject>();
  const warmed = new Set<Subject>();
  const peersUrl = await data.copyWithoutTriggers();
  const reference = await startSubject('apollo', peersUrl);
  running.set('apollo', reference);

  function start(name: SubjectName) {
    if (name === 'frescor') return startSubject(name, data.url, plan.profile ? profiling : {});
    const origin = { env: { ORIGIN_URL: `http://127.0.0.1:${reference.port}/graphql` } };
    return startSubject(name, peersUrl, name === 'ceiling' ? origin : {});
  }

  function timed(name: string, subjects: Subject[], work: () => Promise<void>) {
    const frescor = subjects.find((subject) => subject.name === 'frescor');
    return plan.profile && frescor ? profiled(frescor, name, work) : work();
  }

  async function takeTurns(name: string, workload: Workload, subjects: Subject[]) {
    const { connections = CONNECTIONS, requestsPerTurn: requests } = workload;
    const players = subjects.map((subject) => ({
      subject,
      next: callsOf(workload, data),
      turns: new Array<Turn>(),
    }));
    async function play({ subject, next }: (typeof players)[number], seconds: number) {
      await workload.beforeTurn?.(subject);
      // The entry may have expired during the others' turns.
      if (workload.isRepeated) await drive(subject.port, { next, connections: 1, requests: 1 });
      const load = requests ? { next: callsOf(workload, data), requests } : { next, seconds };
      return (await measure(subject, data, { ...load, connections })).turn;
    }

    // A new process needs longer to finish compiling, on the one core that it has.
    for (const player of players) {
      await play(player, warmed.has(player.subject) ? WARM_UP_SECONDS : 2 * WARM_UP_SECONDS);
      warmed.add(player.subject);
    }
    await timed(name, subjects, async () => {
      for (let round = 0; round < plan.rounds; round++) {
        for (const player of players) player.turns.push(await play(player, plan.seconds));
      }
    });
    return Object.fromEntries(players.map(({ subject, turns }) => [subject.name, { turns }]));
  }

  async function runMix(name: string, workload: Workload, subjectName: SubjectName) {
    const subject = await start(subjectName);
    const load = { next: callsOf(workload, data), connections: CONNECTIONS };
    const { requests, dataSql, outboxSql } = await measure(subject, data, {
      ...load,
      requests: OPENING_REQUESTS,
    });
    await measure(subject, data, { ...load, seconds: plan.settle });
    const turns: Turn[] = [];
    await timed(name, [subject], async () => {
      while (turns.length < plan.rounds) {
        turns.push((await measure(subject, data, { ...load, seconds: plan.seconds })).turn);
      }
    });
    const stale = await countStale(subject);
    await subject.stop();
    return { turns, opening: { requests, dataSql, outboxSql }, stale };
  }

  const chosen = Object.entries(WORKLOADS).filter(([name]) => plan.workloads.includes(name));
  for (const name of plan.subjects) {
    const isNeeded = chosen.some(([, workload]) => workload.subjects.includes(name));
    if (isNeeded && !running.has(name)) running.set(name, await start(name));
  }
  await checkAnswersAlike(reference, [...running.values()], data);

  const comparison: Comparison = {};
  for (const [name, workload] of chosen) {
    console.error(`${workload.title}…`);
    const names = workload.subjects.filter((subject) => plan.subjects.includes(subject));
    const result: WorkloadResult = {};
    if (workload.isMix) {
      // The mixes come last. Servers left running would follow their writes, on the measured core.
      for (const subject of running.values()) await subject.stop();
      for (const subject of names) result[subject] = await runMix(name, workload, subject);
    } else {
      const subjects = names.flatMap((subject) => running.get(subject) ?? []);
      Object.assign(result, await takeTurns(name, workload, subjects));
      await workload.finish?.();
    }
    checkHitRatio(workload, result.frescor);
    comparison[name] = result;
  }
  return comparison;
}
