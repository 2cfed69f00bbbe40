import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { findProgram } from '../../tools/binaries.js';
import { run } from '../../tools/processes.js';
import { median } from '../statistics.js';
import type { SubjectName } from './subjects.js';

/** One timed turn of one subject. */
export interface Turn {
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
  /** The share of its core that the server used. Well below 1, something else set the pace. */
  serverBusy: number;
  /** Frescor's share of X-Cache hits. */
  hitRatio: number;
  sqlPerRequest: number;
}

export interface SubjectResult {
  turns: Turn[];
  /** Statements for the opening requests of a mix, which are the same for every subject. */
  opening?: { requests: number; dataSql: number; outboxSql: number };
  /** Answers that differed from Postgres once the writes had ended. */
  stale?: { checked: number; wrong: number };
}

export type WorkloadResult = Partial<Record<SubjectName, SubjectResult>>;
export type Comparison = Record<string, WorkloadResult>;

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
  comparison?: Section<Comparison>;
  operations?: Section<Operations>;
  invalidation?: Section<Invalidation>;
}

const file = new URL('../results.json', import.meta.url);

export const readResults = () =>
  existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Results) : {};

export function saveResults(changes: Results) {
  const rounded = (_: string, value: unknown) =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value;
  const json = JSON.stringify({ ...readResults(), ...changes }, rounded, 2);
  // An object of plain numbers takes one line.
  writeFileSync(file, `${json.replace(/\{[^{}[\]]*\}/g, (flat) => flat.replace(/\s+/g, ' '))}\n`);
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

export const medianOf = (result: SubjectResult | undefined, figure: keyof Turn) =>
  median(result?.turns.map((turn) => turn[figure]) ?? []);
