import { isDeepStrictEqual } from 'node:util';
import type { Entry } from '../engine/entry.js';
import { isRecord } from '../common/keys.js';
import type { Clock } from '../common/clock.js';
import type { Codec } from '../engine/codec.js';
import type { Dependent } from '../freshness/invalidations.js';
import { plainName } from '../common/plain-name.js';
import type { Operation } from '../graphql/operation.js';
import { loaderOf, type Declarations } from './declarations.js';
import type { ResponseReads } from './traffic.js';

/**
 * `raced`: a write overtook the check. `declared`: the difference is one that the schema allows.
 * `inconclusive`: the source failed, or disagreed with itself.
 */
export type Verdict = 'fresh' | 'raced' | 'declared' | 'inconclusive' | 'violation';

interface AuditParts {
  readonly declarations: Declarations;
  readonly clock: Clock;
  readonly codec: Codec;
  readonly memory: { peek(key: string): Entry | undefined };
  readonly invalidations: {
    isCurrent(dependent: Dependent): boolean;
    drop(tags: readonly string[]): void;
  };
  readonly freshness: {
    readonly unsynced: boolean;
    settle(): Promise<unknown>;
    invalidate(tags: readonly string[]): Promise<void>;
  };
}

/** Time for a writer to follow its write with its invalidation. */
const GRACE_MS = 2000;

const pick = <T>(items: readonly T[]) => items[Math.floor(Math.random() * items.length)];

/** Compares an occasional hit with its source, one at a time, and evicts what is wrong. */
export class Audit {
  readonly verdicts: Record<Verdict, number> = {
    fresh: 0,
    raced: 0,
    declared: 0,
    inconclusive: 0,
    violation: 0,
  };
  /** The next hit is to be checked. */
  due = false;
  private busy = false;
  /** A finished response has no context, so it borrows the services of the latest request. */
  private latest: { context: object; varyKey: string } | undefined;
  private readonly stopping = new AbortController();

  constructor(
    private readonly parts: AuditParts,
    private readonly onViolation: (source: string, tags: readonly string[]) => void,
  ) {}

  schedule(): void {
    this.due = !this.busy;
  }

  stop(): void {
    this.due = false;
    this.stopping.abort();
  }

  executed({ context, use: { varyKey }, readSet, kind }: Operation): void {
    if (kind !== 'query') return;
    this.latest = { context, varyKey };
    const read = this.due ? pick(readSet.reads) : undefined;
    if (read && read.tier !== 'source') this.begin(read.entry, context);
  }

  hit({ attributions, varyKey }: ResponseReads): void {
    const key = pick(attributions.flatMap(({ simulated }) => simulated ?? []))?.key;
    const entry = key && this.parts.memory.peek(key);
    if (entry && this.latest?.varyKey === varyKey) this.begin(entry, this.latest.context);
  }

  private begin(entry: Entry, context: object): void {
    // An untagged entry may differ from its source for as long as it lives.
    if (entry.tags.length === 0 || entry.argument === undefined) return;
    const loader = loaderOf(this.parts.declarations, entry.key);
    if (!loader || loader.approximate) return;
    const { codec } = this.parts;
    const load = async () => {
      const value = await loader.loadUncached(context, entry.argument as never);
      if (value instanceof Error) throw value;
      return codec.decode(codec.encode(value));
    };
    this.due = false;
    this.busy = true;
    void this.judge(entry, load)
      .catch((): Verdict => 'inconclusive')
      .then(async (verdict) => {
        if (verdict === 'violation') await this.evict(entry, loader.name);
        this.verdicts[verdict]++;
        this.busy = false;
      });
  }

  private async judge(entry: Entry, load: () => Promise<unknown>): Promise<Verdict> {
    const { clock, freshness, invalidations } = this.parts;
    const truth = await load();
    if (isDeepStrictEqual(truth, entry.value)) return 'fresh';
    const [expected, cached] = [truth, entry.value].map((value) => this.followedPart(value));
    if (clock.now() >= entry.cap || isDeepStrictEqual(expected, cached)) return 'declared';

    await clock.sleep(GRACE_MS, this.stopping.signal);
    this.stopping.signal.throwIfAborted();
    const again = this.followedPart(await load());
    // Any write that those loads saw has committed, so this poll finds its tags.
    await freshness.settle();
    if (!invalidations.isCurrent(entry)) return 'raced';
    return freshness.unsynced || !isDeepStrictEqual(expected, again) ? 'inconclusive' : 'violation';
  }

  /** A value without the columns whose changes its tables were told to ignore. */
  private followedPart(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.followedPart(item));
    if (!isRecord(value)) return value;
    const ignored = this.parts.declarations.tables.flatMap(({ ignore }) => ignore.map(plainName));
    return Object.fromEntries(
      Object.entries(value)
        .filter(([name]) => !ignored.includes(plainName(name)))
        .map(([name, part]) => [name, this.followedPart(part)]),
    );
  }

  private async evict(entry: Entry, source: string): Promise<void> {
    const { freshness, invalidations } = this.parts;
    // A table's own tag would take all of that table's entries with it.
    const own = entry.tags.filter((tag) => !/^(table|frescor):/.test(tag));
    const tags = own.length > 0 ? own : entry.tags;
    this.onViolation(source, tags);
    await freshness.invalidate(tags).catch(() => invalidations.drop(tags));
  }
}
