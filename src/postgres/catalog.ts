import { within, type Clock } from '../common/clock.js';
import type { EngineEvents } from '../common/events.js';
import { digest } from '../common/keys.js';
import { sharedRun } from '../common/shared-run.js';
import { tableTag } from '../common/tags.js';
import {
  READ_FINGERPRINTS,
  READ_INSTALLATIONS,
  RECORD_FINGERPRINTS,
  type Fingerprints,
  type Installations,
  type OutboxFault,
} from './catalog-queries.js';
import type { FollowedTable } from './follow-table.js';
import { CATALOG_TAG, type KeyedTable } from './key-tags.js';
import { quoteTable } from './quote.js';
import { queryJson, type Sql, type Statement } from './sql.js';
import { judgeDeclared, judgeKeyed, keysOf, OUTBOX_PROBLEMS, type Verdict } from './verdicts.js';

const CHECK_MS = 1000;
const DEADLINE_MS = 15_000;

/** This replica's record of what it may serve. */
interface Invalidations {
  /** Nothing that carries the tag may be served or kept. */
  suspend(tag: string): void;
  resume(tag: string): void;
  /** Invalidates tags in this replica's memory alone. */
  drop(tags: readonly string[]): void;
}

export interface CatalogOptions {
  sql: Sql;
  tables: readonly FollowedTable[];
  /** Whether the cache may run, caching no table, until the outbox is installed. */
  outboxOptional: boolean;
  clock: Pick<Clock, 'now'>;
  events: EngineEvents;
  invalidations: Invalidations;
  /** Invalidates tags on every tier, and says whether it could. It may poll. */
  invalidate(tags: readonly string[]): Promise<boolean>;
}

/**
 * Watches Postgres's catalog, since DDL fires no trigger and event triggers need a superuser. A
 * table that was altered is invalidated, and one whose writes could go unseen is not cached.
 */
export class Catalog {
  /** Changes whenever the event `catalog` is emitted. */
  fingerprint = '';
  private outboxFault: OutboxFault | null = null;
  private keyed = new Map<number, KeyedTable>();
  /** The tables with a problem, by their own tags. */
  private troubled = new Map<string, Verdict>();
  /** Tags of tables that are mended, but may still have old entries in some tier. */
  private readonly resuming = new Set<string>();
  /** Fingerprints by tag, until Postgres has stored them. */
  private unrecorded: Record<string, string> | undefined;
  private checkedAt = -Infinity;

  constructor(private readonly options: CatalogOptions) {}

  /** Rejects if a migration was forgotten. Damage done since is no reason not to start. */
  async start(): Promise<void> {
    await this.check(true);
  }

  /** Whether there is no outbox to poll, and none is needed yet. */
  get dormant(): boolean {
    return this.outboxFault === 'missing' && this.options.outboxOptional;
  }

  /** The table with this oid, if `frescor follow` follows it and nothing is in doubt. */
  keyedTable(oid: number): KeyedTable | undefined {
    return this.keyed.get(oid);
  }

  keyedTables(): KeyedTable[] {
    return [...this.keyed.values()];
  }

  /** Why each table that is not being cached is not. */
  suspended(): Record<string, string> | undefined {
    const tables = [...this.troubled.values()].filter(isUnsafe);
    if (tables.length === 0) return undefined;
    return Object.fromEntries(tables.map(({ table, problem = '' }) => [table, problem]));
  }

  /**
   * Runs a poll's statement, and once a second checks the catalog in the same round trip. If that
   * has changed, the statement runs again, to find what the change put in the outbox.
   */
  async alongside<Page>(statement: () => Statement): Promise<Page> {
    const { sql, clock } = this.options;
    const beganAt = clock.now();
    if (Math.abs(beganAt - this.checkedAt) >= CHECK_MS) {
      const [text, values] = statement();
      const both = `SELECT json_build_array((${text})::json, (${READ_FINGERPRINTS})::json)::text AS json`;
      // A poll that fails may do so because the outbox is gone, and then the check matters most.
      const found = await queryJson<[Page, Fingerprints]>(sql, both, values).catch(() => undefined);
      if (found && digestOf(found[1]) === this.fingerprint && !this.hasWorkLeft()) {
        this.checkedAt = beganAt;
        return found[0];
      }
      await this.refresh();
    }
    return queryJson<Page>(sql, ...statement());
  }

  /** Takes in all DDL that was committed before the call. */
  readonly refresh = sharedRun(() => this.check(false));

  private async check(starting: boolean): Promise<void> {
    const { sql, clock } = this.options;
    const beganAt = clock.now();
    const fingerprints = await inTime(queryJson<Fingerprints>(sql, READ_FINGERPRINTS));
    const fingerprint = digestOf(fingerprints);
    if (fingerprint !== this.fingerprint) {
      const names = JSON.stringify(this.options.tables.map(({ table }) => quoteTable(table)));
      const found = await inTime(queryJson<Installations>(sql, READ_INSTALLATIONS, [names]));
      this.outboxFault = fingerprints.outboxFault;
      const declared = this.options.tables.map((table, index) =>
        judgeDeclared(table, found.oids[index] ?? null, found.installations),
      );
      if (starting) this.refuseIfUnmigrated(declared);
      this.apply([...declared, ...this.findKeyed(found)]);
      this.unrecorded = fingerprintsByTag(fingerprints, found);
      this.fingerprint = fingerprint;
      this.options.events.emit('catalog');
    }
    // They are compared in Postgres, so a change made while no replica ran is found too.
    if (this.unrecorded && !this.outboxFault) {
      await inTime(sql(RECORD_FINGERPRINTS, [JSON.stringify(this.unrecorded)]));
      this.unrecorded = undefined;
    }
    this.checkedAt = beganAt;
    // Not awaited: it needs a poll, and this check may be part of one.
    if (this.resuming.size > 0) this.resume().catch(() => {});
  }

  private hasWorkLeft(): boolean {
    return !this.outboxFault && (this.unrecorded !== undefined || this.resuming.size > 0);
  }

  private refuseIfUnmigrated(verdicts: readonly Verdict[]): void {
    const fault = this.outboxFault;
    if (fault && fault !== 'altered' && !this.dormant) throw new Error(OUTBOX_PROBLEMS[fault]);
    const verdict = verdicts.find(({ state }) => state === 'unmigrated');
    if (verdict) throw new Error(`Table "${verdict.table}" is not followed. ${verdict.problem}`);
  }

  private findKeyed({ installations }: Installations): Verdict[] {
    const before = this.keyed;
    this.keyed = new Map();
    const verdicts = installations.flatMap((installed) => {
      const { kind, oid } = installed;
      if (kind !== 'keys' || oid === null) return [];
      const verdict = judgeKeyed(installed);
      if (!isUnsafe(verdict) && !this.outboxFault) {
        this.keyed.set(oid, { oid, label: verdict.table, keys: keysOf(installed) });
      }
      return [verdict];
    });
    // The outbox may have gone with the triggers, and then cannot carry this.
    const lost = [...before.values()].filter(({ oid }) => !this.keyed.has(oid));
    this.options.invalidations.drop(lost.map(({ label }) => tableTag(label)));
    return verdicts;
  }

  private apply(verdicts: readonly Verdict[]): void {
    const { events } = this.options;
    const before = this.troubled;
    const fault = this.outboxFault && OUTBOX_PROBLEMS[this.outboxFault];
    this.troubled = new Map();
    for (const own of verdicts) {
      const verdict: Verdict = fault ? { ...own, state: 'suspended', problem: fault } : own;
      const tag = tableTag(verdict.table);
      // A table that is followed in both ways is judged by the worse.
      if (verdict.problem && !isUnsafe(this.troubled.get(tag))) this.troubled.set(tag, verdict);
    }

    for (const [tag, verdict] of this.troubled) {
      const { table, state, problem = '' } = verdict;
      if (state === 'coarse' && before.get(tag)?.state !== state) {
        events.emit('coarse', table, problem);
      }
      if (!isUnsafe(verdict) || isUnsafe(before.get(tag))) continue;
      this.resuming.delete(tag);
      this.options.invalidations.suspend(tag);
      events.emit('table', table, problem);
    }
    for (const [tag, verdict] of before) {
      if (!isUnsafe(verdict) || isUnsafe(this.troubled.get(tag))) continue;
      this.resuming.add(tag);
      events.emit('table', verdict.table, undefined);
    }
  }

  /** A replica that noticed later than this one may have put stale entries in Redis. */
  private async resume(): Promise<void> {
    const { fingerprint } = this;
    const tags = [...this.resuming];
    // With no outbox nothing is cached by these tags, and the next check tries again.
    if (this.outboxFault || !(await this.options.invalidate(tags))) return;
    if (fingerprint !== this.fingerprint) return;
    for (const tag of tags) if (this.resuming.delete(tag)) this.options.invalidations.resume(tag);
  }
}

/** Checks never overlap, so one that hung on a dead connection would hold up all later ones. */
async function inTime<T extends object>(reply: Promise<T>): Promise<T> {
  const result = await within(DEADLINE_MS, reply);
  if (!result) throw new Error(`Postgres did not answer in ${DEADLINE_MS} ms.`);
  return result;
}

const digestOf = (fingerprints: Fingerprints) => digest(JSON.stringify(fingerprints));

const isUnsafe = (verdict: Verdict | undefined) =>
  verdict?.state === 'suspended' || verdict?.state === 'unmigrated';

function fingerprintsByTag(
  { routines, definitions }: Fingerprints,
  { installations }: Installations,
): Record<string, string> {
  const byTag: Record<string, string> = {};
  for (const { routine, kind, declaration } of installations) {
    const tag = tableTag(declaration.table);
    byTag[tag] = `${byTag[tag] ?? ''}${routines[routine] ?? ''};`;
    if (kind === 'keys') byTag[CATALOG_TAG] = definitions;
  }
  return byTag;
}
