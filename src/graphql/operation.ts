import DataLoader from 'dataloader';
import type { Policy } from '../engine/entry.js';
import type { Admission } from '../freshness/admission.js';
import type { Outcome, ReadSet } from '../engine/read-set.js';
import { RedisBudget } from '../redis/budget.js';
import type { Source, Lookup } from '../engine/source.js';
import type { FieldPlan } from './policy/plan.js';
import type { Runtime } from './runtime.js';
import { Scope } from './scope.js';

/** How long, and for whom, a finished response holds. */
export interface Validity {
  /** When the request began to read, by the clock and in the sequence of invalidations. */
  readonly startedAt: number;
  readonly sequence: number;
  readonly private: boolean;
  readonly tags: readonly string[];
  readonly expiresAt: number;
  readonly staleWhileRevalidateUntil: number;
  readonly staleIfErrorUntil: number;
}

/** Lists its tags only when asked, since many responses are neither kept nor sent to a CDN. */
class ReadValidity implements Validity {
  readonly startedAt: number;
  readonly sequence: number;
  readonly private: boolean;
  readonly expiresAt: number;
  readonly staleWhileRevalidateUntil: number;
  readonly staleIfErrorUntil: number;
  private source: ReadSet | string[];

  constructor(reading: ReadSet, isPrivate: boolean) {
    this.startedAt = reading.startedAt;
    this.sequence = reading.sequence;
    this.private = isPrivate;
    this.expiresAt = reading.expiresAt;
    this.staleWhileRevalidateUntil = reading.staleWhileRevalidateUntil;
    this.staleIfErrorUntil = reading.staleIfErrorUntil;
    this.source = reading;
  }

  get tags(): readonly string[] {
    return Array.isArray(this.source) ? this.source : (this.source = this.source.tags());
  }
}

/** One GraphQL operation's dealings with the cache. */
export class CacheRequest {
  readonly reading: ReadSet;
  readonly varyKey: string;
  /** The context that execution starts with. */
  readonly root: Scope;
  private = false;
  isMutation = false;
  private hasSettled = false;
  private readonly scopes = new Map<FieldPlan, Scope>();
  private dataLoaders: Map<string, DataLoader<Lookup, unknown, string>> | undefined;

  constructor(
    readonly runtime: Runtime,
    readonly context: object,
    admission: Admission,
  ) {
    this.reading = runtime.engine.begin(admission);
    this.varyKey = runtime.varyKey(context);
    this.root = new Scope(this);
  }

  /** The first use of a field narrows the response to that field's policy. */
  scopeFor(field: FieldPlan, policy: Policy): Scope {
    let scope = this.scopes.get(field);
    if (scope?.policy !== policy) {
      scope = new Scope(this, field, policy);
      this.scopes.set(field, scope);
      if (field.private) this.private = true;
      if (!field.inherits) this.reading.limit(this.reading.startedAt + policy.maxAge, policy);
    }
    return scope;
  }

  /** Reads through the tiers, in a batch with the other reads of this tick. */
  read<Key>(name: string, want: Lookup<Key>, createSource: () => Source<Key>): Promise<unknown> {
    return this.batch(name, want, () => {
      const source = createSource();
      return (wants) => this.runtime.engine.reader.read(source, wants, this.reading);
    });
  }

  /** Reads from the source alone, in a batch likewise. */
  bypass<Key>(name: string, want: Lookup<Key>, createSource: () => Source<Key>): Promise<unknown> {
    this.reading.bypassed = true;
    this.reading.forbidKeeping();
    return this.batch(`bypass ${name}`, want, () => {
      const source = createSource();
      return (wants) => source.load(wants.map(({ argument }) => argument));
    });
  }

  clearLoaders(): void {
    this.dataLoaders = undefined;
  }

  /** Makes the writes committed so far visible, to this request and to every later one. */
  async settle(tags: readonly string[] = []): Promise<void> {
    const { freshness } = this.runtime.engine;
    // On a busy replica, the waits of many writes would add up to a timeout of a healthy Redis.
    if (this.hasSettled) this.reading.budget = new RedisBudget();
    this.hasSettled = true;
    const { budget } = this.reading;
    await (tags.length > 0 ? freshness.invalidate(tags, budget) : freshness.settle(budget));
    this.reading.unsynced = freshness.unsynced;
    this.clearLoaders();
  }

  get outcome(): Outcome {
    if (this.isMutation || !this.runtime.enabled) return 'BYPASS';
    for (const { field, awaited, usedLoader } of this.scopes.values()) {
      // A resolver that waited, but not for a loader, has asked a source of its own.
      if (awaited && !usedLoader && !field?.served) this.reading.bypassed = true;
    }
    return this.reading.outcome;
  }

  /** Undefined if the response may not be kept. Ask only about one with no errors. */
  validity(): Validity | undefined {
    const { reading, runtime } = this;
    const { expiresAt } = reading;
    if (this.isMutation || !runtime.enabled || reading.unsynced) return undefined;
    if (expiresAt <= reading.startedAt || expiresAt === Infinity) return undefined;
    if (this.private && runtime.caller.length === 0) return undefined;
    return new ReadValidity(reading, this.private);
  }

  private batch<Key>(
    name: string,
    want: Lookup<Key>,
    createBatchLoad: () => DataLoader.BatchLoadFn<Lookup<Key>, unknown>,
  ): Promise<unknown> {
    this.dataLoaders ??= new Map();
    let loader = this.dataLoaders.get(name);
    if (!loader) {
      loader = new DataLoader(createBatchLoad() as DataLoader.BatchLoadFn<Lookup, unknown>, {
        cacheKeyFn: ({ key, policy, newerThan = '' }) =>
          `${policy.maxAge} ${policy.staleWhileRevalidate} ${policy.staleIfError} ${newerThan} ${key}`,
      });
      this.dataLoaders.set(name, loader);
    }
    return loader.load(want);
  }
}
