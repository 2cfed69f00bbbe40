// Timing: servers take short turns in rotation, so that a slow moment of the machine hits them all.
import assert from 'node:assert/strict';
import { median } from '../statistics.js';
import { countStatements } from './counters.js';
import { drive, type Load } from './driver.js';
import { profiled } from './profile.js';
import type { Figure, RowResult, Samples } from './results.js';
import type { Stage } from './stage.js';
import { isFrescor, type Subject, type SubjectName } from './subjects.js';

export const CONNECTIONS = 64;
/** A new process needs this long to finish compiling, on the one core that it has. */
const FIRST_WARM_UP = { seconds: 4, orRequests: 30_000 };
const WARM_UP_SECONDS = 0.4;

export type Turn = Partial<Record<Figure, number>>;

/** One server's part in a row. */
export interface Player {
  subject: Subject;
  play(seconds: number): Promise<Turn>;
  /** In place of the usual warm-up. */
  warmUpSeconds?: number;
  /** How many times the usual number of turns it takes. All the players of a row must agree. */
  roundFactor?: number;
  /** Runs after the last turn. It may throw, or give further figures. */
  check?(samples: Samples): Promise<Turn | void> | void;
}

/** Sends a load to all of a subject's replicas, or to those at `ports`. */
export async function measure(subject: Subject, load: Load, ports = subject.ports): Promise<Turn> {
  const statementsBefore = await countStatements(subject.databaseUrl);
  const cpuBefore = subject.cpuSeconds();
  const run = await drive(ports, load).catch((error: Error) => {
    throw new Error(`${error.message.slice(0, 2000)}\n${subject.logs().slice(-2000)}`);
  });
  const busy = (subject.cpuSeconds() - cpuBefore) / run.seconds;
  const statements = (await countStatements(subject.databaseUrl)) - statementsBefore;
  return {
    perSecond: Math.round(run.requests / run.seconds),
    p50Ms: run.p50Ms,
    p99Ms: run.p99Ms,
    busy,
    sqlPerRequest: statements / run.requests,
    ...(isFrescor(subject.name) && { hitRatio: run.hits / run.requests }),
  };
}

export function samplesOf(...turns: Turn[]): Samples {
  const samples: Samples = {};
  for (const [figure, value] of turns.flatMap((turn) => Object.entries(turn))) {
    (samples[figure as Figure] ??= []).push(value);
  }
  return samples;
}

/** Shows that Frescor was in the state that the workload is about. */
export function expectHits(samples: Samples, expected: 'all' | 'none') {
  if (!samples.hitRatio) return;
  const ratio = median(samples.hitRatio);
  const fits = expected === 'all' ? ratio >= 0.98 : ratio === 0;
  assert(fits, `A hit ratio of ${ratio} is another workload.`);
  const sql = median(samples.sqlPerRequest ?? [0]);
  // Outbox polls add a fraction; a request that asks the source adds at least one.
  assert(expected === 'none' || sql < 0.5, `Its hits ran ${sql} statements each.`);
}

const warmed = new WeakSet<Subject>();

async function warmUp(player: Player) {
  const isNew = !warmed.has(player.subject);
  warmed.add(player.subject);
  if (!isNew || player.warmUpSeconds) {
    await player.play(player.warmUpSeconds ?? WARM_UP_SECONDS);
    return;
  }
  let requests = 0;
  for (
    let second = 0;
    second < FIRST_WARM_UP.seconds && requests < FIRST_WARM_UP.orRequests;
    second++
  ) {
    requests += (await player.play(1)).perSecond ?? 0;
  }
}

/** Warms each server up and then times it. One that fails drops out, with no figures. */
export async function takeTurns(
  stage: Stage,
  row: string,
  names: SubjectName[],
  enter: (name: SubjectName) => Promise<Player>,
): Promise<RowResult> {
  const { rounds, seconds, profile } = stage.plan;
  const result: RowResult = Object.fromEntries(names.map((name) => [name, {}]));
  const players = new Map<Player, Turn[]>();
  async function forEachPlayer(work: (player: Player, turns: Turn[]) => Promise<unknown>) {
    for (const [player, turns] of players) {
      const step = () => work(player, turns).then(() => true);
      if (!(await stage.attempt(`${row}: ${player.subject.name}`, step))) players.delete(player);
    }
  }

  for (const name of names) {
    await stage.attempt(`${row}: ${name}`, async () => players.set(await enter(name), []));
  }
  await forEachPlayer(warmUp);

  async function playRounds() {
    const [{ roundFactor = 1 } = {}] = players.keys();
    for (let round = 0; round < rounds * roundFactor; round++) {
      await forEachPlayer(async (player, turns) => turns.push(await player.play(seconds)));
    }
  }
  const watched = [...players.keys()].find(({ subject }) => subject.name === profile);
  await (watched ? profiled(watched.subject, row, playRounds) : playRounds());

  await forEachPlayer(async (player, turns) => {
    const further = await player.check?.(samplesOf(...turns));
    result[player.subject.name] = samplesOf(...turns, further ?? {});
  });
  return result;
}
