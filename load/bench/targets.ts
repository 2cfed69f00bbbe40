// What the project aims for. A run prints these; the page shows only what was measured.
import { CACHING_PEERS } from './groups/warm.js';
import { medianOf, type Comparison, type Figure } from './results.js';
import type { SubjectName } from './subjects.js';

interface Target {
  row: string;
  /** The least ratio for a rate, and the greatest for a cost. With no rival, the greatest figure. */
  goal: number;
  /** The best of these is the rival. */
  against?: SubjectName[];
  /** Where the rival was measured, if in another row. */
  againstRow?: string;
  figure?: Figure;
  subject?: SubjectName;
}

const IN_MEMORY: SubjectName[] = ['apollo-memory', 'mercurius-memory'];
const WARM = { event: 3.5, listing: 4.5, feed: 4.5 };

const TARGETS: Target[] = [
  ...Object.entries(WARM).flatMap(([row, goal]): Target[] => [
    { row, goal, against: CACHING_PEERS },
    { row, goal: 0.9, against: ['ceiling'] },
  ]),
  { row: 'long-tail', goal: 2.5, against: CACHING_PEERS },
  { row: 'mix-1000', goal: 3.5, against: CACHING_PEERS },
  { row: 'mix-100', goal: 3.5, against: CACHING_PEERS },
  { row: 'redis-warm', goal: 2, against: ['apollo'] },
  { row: 'misses', goal: 0.9, against: ['apollo'] },
  { row: 'mutations', goal: 0.7, against: ['apollo'] },
  ...[...Object.keys(WARM), 'repeated', 'long-tail', 'mix-1000', 'mix-100'].map((row): Target => ({
    row,
    goal: 0.95,
    against: ['baseline'],
  })),

  { row: 'far-hit', figure: 'p50Ms', goal: 1, against: IN_MEMORY },
  { row: 'far-hit', figure: 'p99Ms', goal: 1, against: IN_MEMORY },
  { row: 'store-load', figure: 'commandsPerHit', goal: 0.05 },
  { row: 'store-load', figure: 'idleCommands', goal: 1 },
  { row: 'store-load', figure: 'idleStatements', goal: 1 },
  { row: 'far-mutation-2', figure: 'p50Ms', goal: 1, against: ['baseline'] },
  {
    row: 'far-mutation-8',
    figure: 'p50Ms',
    goal: 1.5,
    against: ['frescor'],
    againstRow: 'far-mutation-2',
  },
  { row: 'full-cache', subject: 'library', figure: 'slowestHitMs', goal: 25 },
  { row: 'full-cache', subject: 'library', figure: 'residentMb', goal: 500 },

  { row: 'blog-mix', subject: 'blog-pool', figure: 'sqlPerRequest', goal: 0.1, against: ['blog'] },
  {
    row: 'blog-mix',
    subject: 'blog-pool',
    figure: 'sqlPerRequest',
    goal: 0.25,
    against: ['blog-tables'],
  },
  { row: 'blog-mix', subject: 'blog-pool', goal: 1.5, against: ['blog'] },
  { row: 'blog-far', subject: 'blog-pool', goal: 3, against: ['blog'] },
  { row: 'blog-mix', subject: 'blog-responses', goal: 10, against: ['blog'] },
  { row: 'blog-mix', subject: 'blog-responses', goal: 2, against: ['blog-mercurius'] },
  { row: 'blog-unfollowed', subject: 'blog-pool', goal: 0.9, against: ['blog'] },
  { row: 'blog-new', subject: 'blog-pool', goal: 0.9, against: ['blog'] },

  ...['hosts-event', 'hosts-listing', 'hosts-feed'].flatMap((row): Target[] => [
    { row, subject: 'handler-http', goal: 1.2, against: ['apollo-http'] },
    { row, subject: 'plugin-http', goal: 1.2, against: ['apollo-http'] },
    { row, subject: 'handler-express', goal: 1.2, against: ['apollo-express'] },
    { row, subject: 'plugin-express', goal: 1.2, against: ['apollo-express'] },
    { row, subject: 'plugin-yoga', goal: 2, against: ['yoga-memory'] },
  ]),
];

/** Judges each target whose sides were both measured. */
export function judge(comparison: Comparison) {
  return TARGETS.flatMap((target) => {
    const {
      row,
      goal,
      against,
      againstRow = row,
      figure = 'perSecond',
      subject = 'frescor',
    } = target;
    const isRate = figure === 'perSecond';
    const value = medianOf(comparison[row]?.[subject], figure);
    const [rival] = (against ?? [])
      .map((name) => ({ name, value: medianOf(comparison[againstRow]?.[name], figure) }))
      .filter((candidate) => !Number.isNaN(candidate.value))
      .sort((a, b) => (isRate ? b.value - a.value : a.value - b.value));
    if (Number.isNaN(value) || (against && !rival)) return [];
    const score = value / (rival?.value ?? 1);
    const isMet = isRate ? score >= goal : score <= goal;
    return { row, subject, figure, value, rival, score, goal, isRate, isMet };
  });
}
