import type { Entry, Policy } from '../engine/entry.js';
import type { MissCause, Read, Tier } from '../engine/read-set.js';
import type { Operation } from '../graphql/operation.js';
import { KeySample } from './tuning/key-sample.js';
import type { Redactor } from './redactor.js';
import { SimulatedEntry, type Reader, type SimulationParts } from './tuning/simulated-entry.js';
import { sourceOf, SQL, type Declarations } from './declarations.js';
import { LIFETIMES, Simulations, type TrafficShare } from './tuning/simulations.js';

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
    readonly simulations: Simulations,
  ) {
    this.tried = LIFETIMES.map((seconds) => ({ ...policy, maxAge: seconds * 1000 }));
  }
}

/** The field that a read counts for, and the key's simulation if the key is in the sample. */
interface Attribution {
  readonly field: FieldTraffic;
  readonly simulated: SimulatedEntry | null;
}

/** An entry keeps its latest attribution, so that most reads look nothing up and allocate nothing. */
type Attributed = Entry & { attribution?: Attribution };

/** What a kept response read. It holds no entry, so that it keeps none from being evicted. */
export interface ResponseReads {
  readonly attributions: readonly Attribution[];
  readonly varyKey: string;
  /** Until then, a hit changes no simulation. Most responses are never hit, so the first sets it. */
  quietUntil: number | undefined;
  /** Hits that are not yet added to the fields. */
  hits: number;
}

const MAX_UNCOUNTED = 4096;

/** Counts every read by field, and simulates other lifetimes for a sample of the keys. */
export class Traffic {
  readonly samples = new Map<string, KeySample>();
  private readonly byLabel = new Map<string, FieldTraffic>();
  private readonly uncounted: ResponseReads[] = [];

  constructor(
    private readonly declarations: Declarations,
    private readonly simulation: SimulationParts,
    private readonly redactor: Redactor,
    private readonly replicas: TrafficShare,
  ) {}

  executed({ readSet: { reads, startedAt } }: Operation): void {
    for (const read of reads) this.record(read, startedAt);
  }

  /** For a request that `executed` has just counted. */
  readsOf({ readSet, use: { varyKey } }: Operation): ResponseReads {
    const attributions = readSet.reads.map((read): Attribution => {
      const [field, { attribution }] = [this.fieldOf(read), read.entry as Attributed];
      return attribution?.field === field
        ? attribution
        : { field, simulated: attribution?.simulated ?? null };
    });
    return { attributions, varyKey, quietUntil: undefined, hits: 0 };
  }

  hit(response: ResponseReads, now: number): void {
    if (response.hits++ === 0 && this.uncounted.push(response) > MAX_UNCOUNTED) this.count();
    if (now < (response.quietUntil ?? 0)) return;
    let quietUntil = Infinity;
    for (const { field, simulated } of response.attributions) {
      if (!simulated) continue;
      if (now >= simulated.quietUntil) simulated.advance(field, now);
      quietUntil = Math.min(quietUntil, simulated.quietUntil);
    }
    response.quietUntil = quietUntil;
  }

  fields(): FieldTraffic[] {
    this.count();
    return [...this.byLabel.values()];
  }

  private count(): void {
    for (const response of this.uncounted) {
      for (const { field } of response.attributions) field.reads.response += response.hits;
      response.hits = 0;
    }
    this.uncounted.length = 0;
  }

  private record(read: Read, now: number): void {
    const { attribution } = read.entry as Attributed;
    const isQuiet =
      read.tier === 'memory' &&
      attribution?.field.policy.label === read.policy.label &&
      (!attribution.simulated || now < attribution.simulated.quietUntil);
    if (isQuiet) attribution.field.reads.memory++;
    else this.recordInFull(read, now);
  }

  private recordInFull(read: Read, now: number): void {
    const field = this.fieldOf(read);
    field.reads[read.tier]++;
    if (read.tier === 'source') field.misses[read.cause ?? 'cold']++;

    const entry = read.entry as Attributed;
    let simulated = entry.attribution?.simulated;
    if (simulated?.weight) simulated.read(read, field, now);
    else if (simulated !== null) simulated = this.meet(read, field, now);
    if (entry.attribution?.field !== field || entry.attribution.simulated !== simulated)
      entry.attribution = { field, simulated };
  }

  private fieldOf(read: Read): FieldTraffic {
    return this.byLabel.get(read.policy.label) ?? this.addField(read);
  }

  private addField(read: Read): FieldTraffic {
    const field = new FieldTraffic(read.policy, new Simulations(this.replicas));
    this.byLabel.set(read.policy.label, field);
    this.learn(read, field, sourceOf(this.declarations, read.entry.key));
    return field;
  }

  private learn(read: Read, field: FieldTraffic, source: string): void {
    field.sources.add(source);
    field.untagged ||=
      read.entry.tags.length === 0 || !!this.declarations.loaders.get(source)?.approximate;
    this.redactor.learn(read);
  }

  /** Takes the first read of an entry, and gives its key's simulation if it is in the sample. */
  private meet(read: Read, field: FieldTraffic, now: number): SimulatedEntry | null {
    // Only writes end an SQL entry, so there is no lifetime to choose.
    if (read.policy.label === SQL) return null;
    const { key } = read.entry;
    const source = sourceOf(this.declarations, key);
    let sample = this.samples.get(source);
    if (!sample) this.samples.set(source, (sample = new KeySample()));
    if (!sample.admits(key)) return null;

    let simulated = sample.entries.get(key);
    if (simulated) simulated.read(read, field, now);
    else {
      simulated = new SimulatedEntry(this.simulation, read, field, sample.weight, now);
      sample.add(simulated);
      this.learn(read, field, source);
    }
    return simulated;
  }
}
