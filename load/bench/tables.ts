import { medianOf, type Comparison, type Invalidation, type Operations } from './results.js';
import { SUBJECT_NAMES, SUBJECTS } from './subjects.js';
import { judge } from './targets.js';
import { WORKLOADS } from './workloads.js';

/** The first row is the header. */
export type Table = string[][];

export const whole = (value: number) => Math.round(value).toLocaleString('en');
const percent = (share: number) => `${Math.round(share * 100)}%`;
const ms = (value: number | undefined) => value?.toFixed(value < 1 ? 3 : 1) ?? '';
export const titleOf = (workload: string) => WORKLOADS[workload]?.title ?? workload;

const FIGURES = {
  perSecond: { label: 'req/s', format: whole },
  sql: { label: 'data queries', format: whole },
  p50Ms: { label: 'p50 ms', format: ms },
  p99Ms: { label: 'p99 ms', format: ms },
};

const measured = (comparison: Comparison) =>
  Object.entries(comparison).flatMap(([workload, results]) =>
    SUBJECT_NAMES.flatMap((name) => (results[name] ? { workload, name, ...results[name] } : [])),
  );

export const targetsTable = (comparison: Comparison): Table => [
  ['Workload', 'Figure', 'Frescor', 'Compared with', 'Its figure', 'Ratio', 'Target', 'Met'],
  ...judge(comparison).map(({ workload, figure, value, rival, ratio, goal, isRate, isMet }) => [
    titleOf(workload),
    FIGURES[figure].label,
    FIGURES[figure].format(value),
    SUBJECTS[rival.name],
    FIGURES[figure].format(rival.value),
    `${ratio.toFixed(2)}×`,
    `${isRate ? '≥' : '≤'} ${goal}×`,
    isMet ? 'yes' : 'NO',
  ]),
];

export const subjectsTable = (comparison: Comparison): Table => [
  ['Workload', 'Server', 'req/s', 'Spread', 'p50 ms', 'p99 ms', 'Busy', 'SQL/req', 'Hits'],
  ...measured(comparison).map((result, index, all) => {
    const rates = result.turns.map((turn) => turn.perSecond);
    return [
      result.workload === all[index - 1]?.workload ? '' : titleOf(result.workload),
      SUBJECTS[result.name],
      whole(medianOf(result, 'perSecond')),
      `${whole(Math.min(...rates))}–${whole(Math.max(...rates))}`,
      ms(medianOf(result, 'p50Ms')),
      ms(medianOf(result, 'p99Ms')),
      percent(medianOf(result, 'serverBusy')),
      medianOf(result, 'sqlPerRequest').toFixed(2),
      result.name === 'frescor' ? percent(medianOf(result, 'hitRatio')) : '',
    ];
  }),
];

export const mixTable = (comparison: Comparison): Table => [
  ['Workload', 'Server', 'Requests', 'Data queries', 'Outbox statements', 'Stale prices after'],
  ...measured(comparison).flatMap(({ workload, name, opening, stale }) => {
    if (!opening || !stale) return [];
    const counts = [opening.requests, opening.dataSql, opening.outboxSql].map(whole);
    return [[titleOf(workload), SUBJECTS[name], ...counts, `${stale.wrong} of ${stale.checked}`]];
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

/** Aligned, so that it reads as well in a terminal as on a page. */
export function markdown([header = [], ...rows]: Table) {
  const widths = header.map((_, column) =>
    Math.max(3, ...[header, ...rows].map((row) => row[column]?.length ?? 0)),
  );
  const line = (cells: string[]) =>
    `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`;
  return [header, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}
