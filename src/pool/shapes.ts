import { digest } from '../common/keys.js';
import type { Analysis } from '../postgres/statements/analysis.js';
import { SeenOrders } from './split-list.js';

export type StatementOutcome = 'hit' | 'miss' | 'passed';

/** What may be shown of all the statements that differ only in their values. */
export interface ShapeReport {
  /** The same on every replica. An entry's key is `sql:<id>:<digest>`. */
  readonly id: string;
  /** With no comments, and with `?` for each value or list of values. */
  readonly text: string;
  /** Such as "posts by author_id" or "any write to users". Empty if it is never cached. */
  readonly dependsOn: readonly string[];
  readonly hits: number;
  readonly misses: number;
  readonly passed: number;
  /** The commonest reason for which it passed through, as a sentence. */
  readonly reason: string | undefined;
}

const MAX_SHOWN_LENGTH = 2000;
const MAX_REASONS = 16;
/** A shape is taken to repeat until this many lookups in a row were all for something new. */
const PATIENCE = 100;
/** How many lookups for something new each repeated one makes up for. */
const REPEAT_WORTH = 10;

export class Shape {
  readonly id: string;
  /** Of its latest text to be parsed. */
  analysis: Analysis | undefined;
  parsedTexts = 0;
  readonly orders = new SeenOrders();
  private readonly text: string;
  private readonly counts = { hit: 0, miss: 0, passed: 0 };
  private readonly reasons = new Map<string, number>();
  private credit = PATIENCE;

  constructor(masked: string) {
    this.id = digest(masked).replace(/[_-]/g, '').slice(0, 8);
    // Copied through bytes, since a slice would keep the whole text in memory.
    const start = Buffer.from(masked.slice(0, MAX_SHOWN_LENGTH)).toString();
    this.text = masked.length > MAX_SHOWN_LENGTH ? `${start}…` : start;
  }

  /** Whether its statements come again often enough for one to be kept at first sight. */
  get repeats(): boolean {
    return this.credit > 0;
  }

  noteLookup(repeated: boolean): void {
    this.credit = Math.min(
      PATIENCE,
      Math.max(-PATIENCE, this.credit + (repeated ? REPEAT_WORTH : -1)),
    );
  }

  count(outcome: StatementOutcome, reason?: string): void {
    this.counts[outcome]++;
    if (reason && (this.reasons.size < MAX_REASONS || this.reasons.has(reason))) {
      this.reasons.set(reason, (this.reasons.get(reason) ?? 0) + 1);
    }
  }

  report(): ShapeReport {
    const { hit: hits, miss: misses, passed } = this.counts;
    const [commonest] = [...this.reasons].sort(([, one], [, other]) => other - one);
    const dependsOn = this.analysis?.cacheable?.dependencies.describe() ?? [];
    return {
      id: this.id,
      text: this.text,
      dependsOn,
      hits,
      misses,
      passed,
      reason: commonest?.[0],
    };
  }
}
