/** A row by its id, or a list by its city. */
export type Key = number | string;

/** A replica's index, or a connection straight to the database. */
export type Via = number | 'postgres';

export interface Write {
  /** Rises from each write of a key to its next. */
  readonly version: number;
  readonly deletes?: boolean;
  readonly via: Via;
  readonly sentAt: number;
  /** Infinity while the outcome is unknown: such a write may show, and need not. */
  ackedAt: number;
}

export interface Read {
  readonly via: Via;
  readonly sentAt: number;
  readonly endedAt: number;
  /** The version that each key showed; null if it was absent. */
  readonly seen: readonly (readonly [Key, number | null])[];
}

/** Reads that missed a write acknowledged before they were sent. */
export interface Staleness {
  reads: number;
  worstMs: number;
}

export interface Findings {
  checked: number;
  stale: Record<'mutation' | 'sql', Staleness>;
  /** One line for each read that broke a promise. */
  violations: string[];
}

const SQL_BOUND_MS = 250;
const FAULT_BOUND_MS = 1000;

/** Every write and fault so far, against which reads are checked. Times are from one clock. */
export class History {
  private readonly writes = new Map<Key, Write[]>();
  private readonly faults: { from: number; to: number; replica?: number }[] = [];
  /** Spans in which Postgres was down, so that no replica could learn of a write in SQL. */
  readonly outages: { from: number; to: number }[] = [];

  /** A key must have one write in progress at most, so that versions commit in order. */
  add(keys: readonly Key[], write: Write): void {
    for (const key of keys) {
      const earlier = this.writes.get(key);
      if (earlier) earlier.push(write);
      else this.writes.set(key, [write]);
    }
  }

  /** With a `replica`, it loosens the bounds of that one's reads and writes alone. */
  addFault(from: number, to: number, scope?: { replica: number }): void {
    this.faults.push({ from, to, ...scope });
  }

  check(reads: readonly Read[]): Findings {
    const stale = { mutation: { reads: 0, worstMs: 0 }, sql: { reads: 0, worstMs: 0 } };
    const findings: Findings = { checked: 0, stale, violations: [] };
    for (const read of reads) {
      for (const [key, version] of read.seen) this.checkOne(read, key, version, findings);
    }
    return findings;
  }

  private checkOne(read: Read, key: Key, version: number | null, findings: Findings): void {
    const writes = this.writes.get(key) ?? [];
    const shown = writes.findLastIndex(
      (write) =>
        write.sentAt < read.endedAt &&
        (write.deletes ? version === null : version === write.version),
    );
    const report = (fault: string) =>
      findings.violations.push(`${nameOf(read.via)} showed ${key} at version ${version}, ${fault}`);
    if (read.via !== 'postgres') findings.checked++;
    if (shown < 0) return void report('which nobody had written');

    const lagOf = (write: Write) => read.sentAt - write.ackedAt;
    const missed = writes.slice(shown + 1).filter((write) => lagOf(write) > 0);
    if (missed.length === 0) return;
    if (read.via === 'postgres') return void report('so an acknowledged write is lost');
    const tally = (staleness: Staleness, oldest: Write | undefined) => {
      if (!oldest) return;
      staleness.reads++;
      staleness.worstMs = Math.max(staleness.worstMs, lagOf(oldest));
    };
    tally(
      findings.stale.mutation,
      missed.find(({ via }) => via !== 'postgres'),
    );
    tally(
      findings.stale.sql,
      missed.find(({ via }) => via === 'postgres'),
    );
    const late = missed.find((write) => lagOf(write) > this.allowedLag(write, read));
    if (late) report(`${lagOf(late).toFixed(1)} ms after a write through ${nameOf(late.via)}`);
  }

  private allowedLag(write: Write, read: Read): number {
    const faults = this.faults.filter(
      ({ from, to, replica = read.via }) =>
        from <= read.endedAt && write.sentAt <= to && [read.via, write.via].includes(replica),
    );
    if (write.via === read.via) return 0;
    const outage = this.outages.find(({ from }) => Math.abs(from - write.ackedAt) <= SQL_BOUND_MS);
    if (outage && write.via === 'postgres') return outage.to - write.ackedAt + FAULT_BOUND_MS;
    if (faults.length > 0) return FAULT_BOUND_MS;
    return write.via === 'postgres' ? SQL_BOUND_MS : 0;
  }
}

const nameOf = (via: Via) => (via === 'postgres' ? 'Postgres' : `replica ${via}`);
