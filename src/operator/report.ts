import type { SchemaPlan } from '../graphql/policy/plan.js';
import { addUp } from './counts.js';
import { isSilent, type Replica, type Snapshot } from './replicas.js';
import { periodsOf, type Period } from './history.js';
import type { MemoryUse } from './redis.js';
import { busiestShapes, summarize, type StatementReport } from './statements.js';
import { tuneFields, type FieldTuning } from './tuning/tuning.js';

export interface Invalidation {
  readonly at: number;
  readonly kind: 'invalidated' | 'cleared' | 'violation';
  /** The reason for a clearing, or the loader of a violation. */
  readonly detail: string;
  readonly tags: readonly string[];
  /** Tags beyond those listed. */
  readonly more: number;
}

/** What the live page and `frescor tune` show. */
export interface Report extends Omit<Snapshot['counts'], 'fields' | 'steps'> {
  /** `all` is every replica that shares this one's Redis and has its operator's pages on. */
  readonly scope: 'one' | 'all';
  /** The first is the one that answered. */
  readonly replicas: readonly Replica[];
  /** The names of replicas that stopped reporting in the last minute, without shutting down. */
  readonly silent: readonly string[];
  /** The time that `fields` and the other totals cover. */
  readonly watchedSeconds: number;
  /** The last five minutes, step by step and as a whole. */
  readonly history: readonly Period[];
  readonly window: Period;
  readonly fields: readonly FieldTuning[];
  /** The shapes of SQL statement that ran most through the pool, busiest first. */
  readonly statements: readonly StatementReport[];
  readonly redisMemory: MemoryUse | undefined;
  readonly recent: readonly Invalidation[];
}

export function combine(
  plan: SchemaPlan,
  own: Snapshot,
  others: Snapshot[] | undefined,
): Omit<Report, 'redisMemory' | 'recent'> {
  const snapshots = [own, ...(others ?? [])];
  const { fields, steps, ...totals } = snapshots.map(({ counts }) => counts).reduce(addUp);
  const reporting = snapshots.filter(({ replica }) => !isSilent(replica));
  const watchedSeconds = Math.max(...snapshots.map(({ replica }) => replica.watchedSeconds));
  // A step that some replica has yet to publish would look like a drop in traffic.
  const lastSteps = reporting.flatMap(({ counts }) => Object.keys(counts.steps).slice(-1));
  const end = lastSteps.length > 0 ? Math.min(...lastSteps.map(Number)) : own.replica.at;
  return {
    scope: others ? 'all' : 'one',
    replicas: reporting.map(({ replica }) => replica),
    silent: snapshots.flatMap(({ replica }) => (isSilent(replica) ? replica.name : [])),
    watchedSeconds,
    ...totals,
    ...periodsOf(steps, end),
    fields: tuneFields(plan, fields, watchedSeconds),
    statements: busiestShapes(snapshots.flatMap(({ statements }) => statements)).map(summarize),
  };
}
