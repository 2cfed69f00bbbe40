import type { Entry, Policy } from '../engine/entry.js';
import type { MissCause, Read, Tier } from '../engine/read-set.js';
import type { Inspectable } from './inspectable.js';
import type { Operation } from '../graphql/operation.js';
import { KeySample } from './key-sample.js';
import type { Privacy } from './privacy.js';
import { Shadow, type Reader } from './shadow.js';
import { sourceOf } from './sources.js';
import { LIFETIMES, Trials, type Sharing } from './trials.js';

/** The reads made under one coordinate's policy. */
export class FieldTraffic implements Reader {
  /** `response` is a read that a finished response made unnecessary. */
  readonly reads: Record<Tier | 'response', number> = {
    response: 0,
    memory: 0,
    redis: 0,
    flight: 0,
    source: 0,
  };
  readonly misses: Record<MissCause, number> = { cold: 0, expired: 0, invalidated: 0 };
  readonly tried: readonly Policy[];
  readonly sources = new Set<string>();
  /** Tags do not cover all changes to its entries, so its lifetime is how stale it can be. */
  untagged = false;

  constructor(
    readonly policy: Policy,
    readonly trials: Trials,
  ) {
    this.tried = LIFETIMES.map((seconds) => ({ ...policy, maxAge: seconds * 1000 }));
  }
}

/** A field's read of a key, with the key's shadow if that is in the sample. */
interface Mark {
  readonly field: FieldTraffic;
  readonly shadow: Shadow | null;
}

/** An entry keeps its latest mark, so that most reads look nothing up and allocate nothing. */
type Marked = Entry & { mark?: Mark };

/** What a kept response read. It holds no entry, so that it keeps none from being evicted. */
export interface Footprint {
  readonly marks: readonly Mark[];
  readonly varyKey: string;
  /** Until then, a hit changes no trial. Most responses are never hit, so the first sets it. */
  quietUntil: number | undefined;
  /** Hits that are not yet added to the fields. */
  hits: number;
}

const MAX_UNCOUNTED = 4096;

/** Counts every read by field, and runs the trials on a sample of the keys. */
export class Traffic {
  readonly samples = new Map<string, KeySample>();
  private readonly byLabel = new Map<string, FieldTraffic>();
  private readonly uncounted: Footprint[] = [];

  constructor(
    private readonly cache: Inspectable,
    private readonly privacy: Privacy,
    private readonly fleet: Sharing,
  ) {}

  executed({ readSet: { reads, startedAt } }: Operation): void {
    for (const read of reads) this.record(read, startedAt);
  }

  /** For a request that `executed` has just counted. */
  footprintOf({ readSet, use: { varyKey } }: Operation): Footprint {
    const marks = readSet.reads.map((read): Mark => {
      const [field, { mark }] = [this.fieldOf(read), read.entry as Marked];
      return mark?.field === field ? mark : { field, shadow: mark?.shadow ?? null };
    });
    return { marks, varyKey, quietUntil: undefined, hits: 0 };
  }

  hit(footprint: Footprint, now: number): void {
    if (footprint.hits++ === 0 && this.uncounted.push(footprint) > MAX_UNCOUNTED) this.count();
    if (now < (footprint.quietUntil ?? 0)) return;
    let quietUntil = Infinity;
    for (const { field, shadow } of footprint.marks) {
      if (!shadow) continue;
      if (now >= shadow.quietUntil) shadow.advance(field, now);
      quietUntil = Math.min(quietUntil, shadow.quietUntil);
    }
    footprint.quietUntil = quietUntil;
  }

  fields(): FieldTraffic[] {
    this.count();
    return [...this.byLabel.values()];
  }

  private count(): void {
    for (const footprint of this.uncounted) {
      for (const { field } of footprint.marks) field.reads.response += footprint.hits;
      footprint.hits = 0;
    }
    this.uncounted.length = 0;
  }

  private record(read: Read, now: number): void {
    const { mark } = read.entry as Marked;
    const isQuiet =
      read.tier === 'memory' &&
      mark?.field.policy.label === read.policy.label &&
      (!mark.shadow || now < mark.shadow.quietUntil);
    if (isQuiet) mark.field.reads.memory++;
    else this.recordInFull(read, now);
  }

  private recordInFull(read: Read, now: number): void {
    const field = this.fieldOf(read);
    field.reads[read.tier]++;
    if (read.tier === 'source') field.misses[read.cause ?? 'cold']++;

    const entry = read.entry as Marked;
    let shadow = entry.mark?.shadow;
    if (shadow?.weight) shadow.read(read, field, now);
    else if (shadow !== null) shadow = this.meet(read, field, now);
    if (entry.mark?.field !== field || entry.mark.shadow !== shadow) entry.mark = { field, shadow };
  }

  private fieldOf(read: Read): FieldTraffic {
    return this.byLabel.get(read.policy.label) ?? this.addField(read);
  }

  private addField(read: Read): FieldTraffic {
    const field = new FieldTraffic(read.policy, new Trials(this.fleet));
    this.byLabel.set(read.policy.label, field);
    this.learn(read, field, sourceOf(this.cache, read.entry.key));
    return field;
  }

  private learn(read: Read, field: FieldTraffic, source: string): void {
    field.sources.add(source);
    field.untagged ||=
      read.entry.tags.length === 0 || !!this.cache.loaders.get(source)?.approximate;
    this.privacy.learn(read);
  }

  /** Takes the first read of an entry, and gives its key's shadow if it is in the sample. */
  private meet(read: Read, field: FieldTraffic, now: number): Shadow | null {
    const { key } = read.entry;
    const source = sourceOf(this.cache, key);
    let sample = this.samples.get(source);
    if (!sample) this.samples.set(source, (sample = new KeySample()));
    if (!sample.admits(key)) return null;

    let shadow = sample.shadows.get(key);
    if (shadow) shadow.read(read, field, now);
    else {
      shadow = new Shadow(this.cache.engine, read, field, sample.weight, now);
      sample.add(shadow);
      this.learn(read, field, source);
    }
    return shadow;
  }
}
