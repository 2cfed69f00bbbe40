import type { SchemaPlan } from '../graphql/policy/plan.js';
import { addUp } from './counts.js';
import type { Replica, Snapshot } from './fleet.js';
import { momentOf, type Moment } from './history.js';
import type { MemoryUse } from './redis-stats.js';
import { tuneFields, type FieldTuning } from './tuning.js';

export interface Happening {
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
  readonly watchedSeconds: number;
  readonly history: readonly Moment[];
  readonly fields: readonly FieldTuning[];
  readonly redisMemory: MemoryUse | undefined;
  readonly recent: readonly Happening[];
}

export function combine(
  plan: SchemaPlan,
  own: Snapshot,
  others: Snapshot[] | undefined,
): Omit<Report, 'redisMemory' | 'recent'> {
  const snapshots = [own, ...(others ?? [])];
  const { fields, steps, ...totals } = snapshots.map(({ counts }) => counts).reduce(addUp);
  const replicas = snapshots.map(({ replica }) => replica);
  const watchedSeconds = Math.max(...replicas.map((one) => one.watchedSeconds));
  // A step that some replica has yet to publish would look like a drop in traffic.
  const complete = Math.min(
    ...snapshots.map(({ counts }) => Number(Object.keys(counts.steps).at(-1) ?? Infinity)),
  );
  return {
    scope: others ? 'all' : 'one',
    replicas,
    watchedSeconds,
    ...totals,
    history: Object.entries(steps)
      .map(([at, step]) => momentOf(Number(at), step))
      .filter(({ at }) => at <= complete)
      .sort((one, other) => one.at - other.at),
    fields: tuneFields(plan, fields, watchedSeconds),
  };
}
