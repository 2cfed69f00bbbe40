import type { ShapeReport } from '../pool/shapes.js';

/** Each replica publishes its list at every step, so that is kept short. */
const MAX_LISTED = 200;
const OUTCOMES = ['hits', 'misses', 'passed'] as const;

export interface StatementReport extends ShapeReport {
  /** The text without its quotes and its list of columns, which are most of an ORM's statement. */
  readonly summary: string;
}

export function summarize(shape: ShapeReport): StatementReport {
  const plain = shape.text
    .replace(/"public"\.|"/g, '')
    .replace(/\s+/g, ' ')
    .trim();
  const [, columns = '', rest] = /^SELECT (.*?) (FROM .*)/i.exec(plain) ?? [];
  // A FROM within brackets belongs to one of the columns.
  const isWhole = columns.split('(').length === columns.split(')').length;
  return { ...shape, summary: columns.length > 40 && isWhole ? `SELECT … ${rest}` : plain };
}

const runsOf = ({ hits, misses, passed }: ShapeReport) => hits + misses + passed;

/** Adds up the shapes that share an id, and gives those that ran most, busiest first. */
export function busiestShapes(shapes: readonly ShapeReport[]): ShapeReport[] {
  const byId = new Map<string, ShapeReport>();
  for (const shape of shapes) {
    const other = byId.get(shape.id);
    byId.set(shape.id, other ? together(other, shape) : shape);
  }
  return [...byId.values()]
    .filter((shape) => runsOf(shape) > 0)
    .sort((one, other) => runsOf(other) - runsOf(one))
    .slice(0, MAX_LISTED);
}

const together = (one: ShapeReport, other: ShapeReport): ShapeReport => ({
  ...one,
  hits: one.hits + other.hits,
  misses: one.misses + other.misses,
  passed: one.passed + other.passed,
  reason: (other.passed > one.passed ? other : one).reason,
});

/** Counts of all statements, which go on rising when the pool forgets a shape. */
export class StatementTotals {
  private readonly totals = { hits: 0, misses: 0, passed: 0 };
  private counted = new Map<string, ShapeReport>();

  update(shapes: readonly ShapeReport[]): Readonly<Record<(typeof OUTCOMES)[number], number>> {
    for (const shape of shapes) {
      const known = this.counted.get(shape.id);
      // A shape that was forgotten and met again counts from 0.
      const before = known && OUTCOMES.every((one) => known[one] <= shape[one]) ? known : undefined;
      for (const outcome of OUTCOMES)
        this.totals[outcome] += shape[outcome] - (before?.[outcome] ?? 0);
    }
    this.counted = new Map(shapes.map((shape) => [shape.id, shape]));
    return this.totals;
  }
}
