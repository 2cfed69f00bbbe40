import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { findProgram } from '../../tools/binaries.js';
import { run } from '../../tools/processes.js';
import { median } from '../statistics.js';
import type { SubjectName } from './subjects.js';
import type { Writers } from './writers.js';

export type Figure =
  | 'perSecond'
  | 'p50Ms'
  | 'p99Ms'
  | 'slowestHitMs'
  /** The share of its core that the server used. Well below 1, something else set the pace. */
  | 'busy'
  /** Frescor's share of X-Cache hits. */
  | 'hitRatio'
  | 'sqlPerRequest'
  /** The same over the opening requests of a mix, which are the same for every subject. */
  | 'openingSql'
  /** How many of 100 answers differed from Postgres once the writes had ended. */
  | 'stale'
  | 'commandsPerHit'
  | 'idleCommands'
  | 'idleStatements'
  | 'residentMb';

/** Each figure's value in each turn. A subject that failed has none. */
export type Samples = Partial<Record<Figure, number[]>>;
export type RowResult = Partial<Record<SubjectName, Samples>>;
export type Comparison = Record<string, RowResult>;

export type OperationTimes = Partial<Record<'post' | 'get' | 'persisted' | 'uncached', number>>;
/** Median milliseconds, by operation. */
export type Operations = Record<string, { small: OperationTimes; tenfold: OperationTimes }>;

export type Invalidation = { keys: number; oneKeyMs: number; everyKeyMs: number }[];

export interface Section<Figures> {
  date: string;
  setting: string;
  figures: Figures;
}

export interface Results {
  groups?: Record<string, Section<Comparison>>;
  operations?: Section<Operations>;
  invalidation?: Section<Invalidation>;
  writers?: Section<Writers>;
}

const file = new URL('../results.json', import.meta.url);

export const readResults = () =>
  existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Results) : {};

export function saveResults(changes: Results) {
  const rounded = (_: string, value: unknown) =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value;
  const json = JSON.stringify({ ...readResults(), ...changes }, rounded, 2);
  // A list or an object of plain numbers takes one line.
  const flatten = (flat: string) => flat.replace(/\s+/g, ' ');
  writeFileSync(file, `${json.replace(/[{[][^{}[\]]*[}\]]/g, flatten)}\n`);
}

/** Figures with the date, the hardware and the versions of the programs they were measured on. */
export async function section<Figures>(figures: Figures) {
  const version = async (name: 'postgres' | 'redis') =>
    /\d+\.\d+/.exec(await run(await findProgram(name), ['--version']))?.[0];
  const setting = [
    `${cpus().length} cores of ${cpus()[0]?.model.trim()}`,
    `Node ${process.versions.node}`,
    `Postgres ${await version('postgres')}`,
    `Redis ${await version('redis')}`,
  ].join(', ');
  return { date: new Date().toISOString().slice(0, 10), setting, figures };
}

export const medianOf = (samples: Samples | undefined, figure: Figure) =>
  median(samples?.[figure] ?? []);
