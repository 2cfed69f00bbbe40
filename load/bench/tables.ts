import { ROWS } from './groups.js';
import { whole, type Table } from './markdown.js';
import {
  medianOf,
  type Comparison,
  type Figure,
  type Invalidation,
  type Operations,
  type Samples,
} from './results.js';
import { SUBJECTS, type SubjectName } from './subjects.js';
import { judge } from './targets.js';

const percent = (share: number) => `${Math.round(share * 100)}%`;
const ms = (value: number | undefined) => value?.toFixed(value < 1 ? 3 : 1) ?? '';
const decimal = (value: number) => value.toFixed(2);
export const titleOf = (row: string) => ROWS[row]?.title ?? row;

const FIGURES: Record<Figure, [label: string, format: (value: number) => string]> = {
  perSecond: ['req/s', whole],
  p50Ms: ['p50 ms', ms],
  p99Ms: ['p99 ms', ms],
  slowestHitMs: ['Slowest hit, ms', ms],
  busy: ['Busy', percent],
  hitRatio: ['Hits', percent],
  sqlPerRequest: ['SQL/req', decimal],
  openingSql: ['SQL/req, first 10,000', decimal],
  stale: ['Stale, of 100', whole],
  commandsPerHit: ['Redis commands a hit', (value) => value.toFixed(3)],
  idleCommands: ['Idle commands/s', decimal],
  idleStatements: ['Idle SQL/s', decimal],
  residentMb: ['Peak memory, MB', whole],
};

function cell(samples: Samples, figure: Figure) {
  const values = samples[figure];
  if (!values) return Object.keys(samples).length === 0 ? 'failed' : '';
  const text = FIGURES[figure][1](medianOf(samples, figure));
  if (figure !== 'perSecond') return text;
  return `${text} (${whole(Math.min(...values))}–${whole(Math.max(...values))})`;
}

export const groupTable = (comparison: Comparison, columns: Figure[]): Table => [
  ['Workload', 'Server', ...columns.map((figure) => FIGURES[figure][0])],
  ...Object.entries(comparison).flatMap(([row, result]) =>
    Object.entries(result).map(([name, samples], index) => [
      index === 0 ? titleOf(row) : '',
      SUBJECTS[name as SubjectName].title,
      ...columns.map((figure) => cell(samples, figure)),
    ]),
  ),
];

export const targetsTable = (comparison: Comparison): Table => [
  ['Workload', 'Server', 'Figure', 'Value', 'Against', 'Its value', 'Ratio', 'Target', 'Met'],
  ...judge(comparison).map(({ row, subject, figure, value, rival, score, goal, isRate, isMet }) => {
    const [label, format] = FIGURES[figure];
    const versus = rival ? [rival.name, format(rival.value), `${decimal(score)}×`] : ['', '', ''];
    const target = `${isRate ? '≥' : '≤'} ${goal}${rival ? '×' : ''}`;
    return [row, subject, label, format(value), ...versus, target, isMet ? 'yes' : 'NO'];
  }),
];

export function operationsTable(operations: Operations): Table {
  const columns = ['post', 'get', 'persisted', 'uncached'] as const;
  return [
    ['Operation', 'POST', 'GET', 'Persisted', 'Cache off'],
    ...Object.entries(operations).map(([name, { small, tenfold }]) => [
      name,
      ...columns.map((key) => (small[key] ? `${ms(small[key])} → ${ms(tenfold[key])}` : '')),
    ]),
  ];
}

export const invalidationTable = (invalidation: Invalidation): Table => [
  ['Cached keys', 'A write to one key, ms', 'A write to all of them, ms'],
  ...invalidation.map(({ keys, oneKeyMs, everyKeyMs }) => [
    whole(keys),
    ms(oneKeyMs),
    ms(everyKeyMs),
  ]),
];
