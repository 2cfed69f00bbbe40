import type { Entry, Policy } from '../../cache/entry.js';
import type { MissCause, Read, Tier } from '../../cache/reading.js';
import type { Inspectable } from '../inspectable.js';
import type { CacheRequest } from '../request.js';
import { KeySample } from './key-sample.js';
import type { Privacy } from './privacy.js';
import { Shadow, type Reader } from './shadow.js';
import { sourceOf } from './sources.js';
import { Trials, type Sharing } from './trials.js';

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
  readonly sources = new Set<string>();
  /** Some of its entries have no tags, so its lifetime is how stale it can be. */
  untagged = false;
  /** Reads by the request that is being counted. */
  pending = 0;

  constructor(
    readonly policy: Policy,
    readonly trials: Trials,
  ) {}
}

/** What a kept response read. It holds no entry, so that it keeps none from being evicted. */
export interface Footprint {
  readonly fields: FieldTraffic[];
  readonly counts: number[];
  readonly shadows: Shadow[];
  /** The field that read each shadow. */
  readonly readers: FieldTraffic[];
  readonly varyKey: string;
  quietUntil: number;
  /** Hits that are not yet added to the fields. */
  hits: number;
}

/** Whether an entry is in the sample is worked out once, and noted on it. */
type Marked = Entry & { shadow?: Shadow | null };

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

  executed({ reading, varyKey }: CacheRequest): Footprint {
    const fields: FieldTraffic[] = [];
    const shadows: Shadow[] = [];
    const readers: FieldTraffic[] = [];
    for (const read of reading.reads) {
      const field = this.byLabel.get(read.policy.label) ?? this.addField(read);
      if (field.pending++ === 0) fields.push(field);
      // The usual tier is named outright, which is faster than a lookup.
      if (read.tier === 'memory') field.reads.memory++;
      else field.reads[read.tier]++;
      if (read.tier === 'source') field.misses[read.cause ?? 'cold']++;

      let { shadow } = read.entry as Marked;
      if (shadow === null) continue;
      if (shadow?.weight) shadow.read(read, field, reading.startedAt);
      else shadow = (read.entry as Marked).shadow = this.meet(read, field, reading.startedAt);
      if (!shadow) continue;
      shadows.push(shadow);
      readers.push(field);
    }
    const counts = fields.map((field) => field.pending);
    for (const field of fields) field.pending = 0;
    return { fields, counts, shadows, readers, varyKey, quietUntil: 0, hits: 0 };
  }

  hit(footprint: Footprint, now: number): void {
    if (footprint.hits++ === 0 && this.uncounted.push(footprint) > MAX_UNCOUNTED) this.count();
    if (now < footprint.quietUntil) return;
    const { shadows, readers } = footprint;
    let quietUntil = Infinity;
    for (let index = 0; index < shadows.length; index++) {
      const shadow = shadows[index] as Shadow;
      if (now >= shadow.quietUntil) shadow.advance(readers[index] as FieldTraffic, now);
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
      const { fields, counts, hits } = footprint;
      fields.forEach((field, index) => (field.reads.response += hits * (counts[index] ?? 0)));
      footprint.hits = 0;
    }
    this.uncounted.length = 0;
  }

  private addField(read: Read): FieldTraffic {
    const field = new FieldTraffic(read.policy, new Trials(this.fleet));
    this.byLabel.set(read.policy.label, field);
    this.learn(read, field, sourceOf(this.cache, read.entry.key));
    return field;
  }

  private learn(read: Read, field: FieldTraffic, source: string): void {
    field.sources.add(source);
    field.untagged ||= read.entry.tags.length === 0;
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
      shadow = new Shadow(this.cache.runtime.engine, read, field, sample.weight, now);
      sample.add(shadow);
      this.learn(read, field, source);
    }
    return shadow;
  }
}
