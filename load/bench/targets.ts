import { medianOf, type Comparison, type WorkloadResult } from './results.js';
import { PEERS, type SubjectName } from './subjects.js';

type Figure = 'perSecond' | 'p50Ms' | 'p99Ms' | 'sql';

interface Target {
  workload: string;
  /** Frescor is compared with the best of these. */
  against: SubjectName[];
  /** The least ratio for a rate; the greatest for a cost. */
  ratio: number;
  figure: Figure;
}

const PEERS_ON_REDIS = PEERS.filter((name) => name.endsWith('-redis'));

const target = (
  workload: string,
  against: SubjectName[],
  ratio: number,
  figure: Figure = 'perSecond',
): Target => ({ workload, against, ratio, figure });

const TARGETS = [
  target('event', PEERS, 2),
  target('event', ['ceiling'], 0.85),
  target('listing', PEERS, 4),
  target('listing', ['ceiling'], 0.85),
  target('feed', PEERS, 4),
  target('feed', ['ceiling'], 0.85),
  target('mix-1000', PEERS, 3),
  target('mix-1000', PEERS, 1, 'sql'),
  target('mix-100', PEERS, 3),
  target('mix-100', PEERS, 1, 'sql'),
  target('long-tail', PEERS, 2),
  target('redis-warm', ['apollo'], 2),
  target('misses', ['apollo'], 0.9),
  target('mutations', ['apollo'], 0.7),
  target('latency', PEERS_ON_REDIS, 1, 'p50Ms'),
  target('latency', PEERS_ON_REDIS, 1, 'p99Ms'),
];

const valueOf = (result: WorkloadResult, name: SubjectName, figure: Figure) =>
  figure === 'sql' ? (result[name]?.opening?.dataSql ?? NaN) : medianOf(result[name], figure);

/** Judges each target for which both sides were measured. */
export function judge(comparison: Comparison) {
  return TARGETS.flatMap(({ workload, against, ratio: goal, figure }) => {
    const result = comparison[workload] ?? {};
    const isRate = figure === 'perSecond';
    const [rival] = against
      .filter((name) => result[name])
      .map((name) => ({ name, value: valueOf(result, name, figure) }))
      .sort((a, b) => (isRate ? b.value - a.value : a.value - b.value));
    if (!rival || !result.frescor) return [];
    const value = valueOf(result, 'frescor', figure);
    const ratio = value / rival.value;
    const isMet = isRate ? ratio >= goal : ratio <= goal;
    return { workload, figure, value, rival, ratio, goal, isRate, isMet };
  });
}
