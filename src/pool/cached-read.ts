import type { QueryConfig } from 'pg';
import { digest } from '../common/keys.js';
import type { Entry, Policy } from '../engine/entry.js';
import type { ReadSet } from '../engine/read-set.js';
import type { Reader } from '../engine/reader.js';
import { Amended, type Lookup, type Source } from '../engine/source.js';
import type { Invalidations } from '../freshness/invalidations.js';
import type { Cacheable } from '../postgres/statements/analysis.js';
import type { Split } from '../postgres/statements/split.js';
import { arrayOf, canonical, valuesOf, type Parameter } from '../postgres/statements/values.js';
import { AS_TEXT, type Call, type Result } from './call.js';
import type { CheckoutParts } from './checkout.js';
import { ignore, type Driver } from './connections.js';
import { merge, placedRowsOf, resultOf, rowsOf, sizeOf, type Rows, type TextRow } from './rows.js';
import type { StatementOutcome } from './shapes.js';
import type { Sightings } from './sightings.js';
import type { Statement } from './statements.js';

export interface ReadParts extends CheckoutParts {
  readonly reader: Pick<Reader, 'peek' | 'read'>;
  readonly invalidations: Pick<Invalidations, 'sequence' | 'isCurrent'>;
  readonly sightings: Sightings;
  count(readSet: ReadSet, statement: Statement, outcome: StatementOutcome, reason?: string): void;
  /** Sends the statement to Postgres after all. */
  pass(read: Read, reason: string): Promise<Result>;
}

/** A statement that may be answered from the cache, with its values as they will be sent. */
export interface Read {
  readonly call: Call;
  readonly statement: Statement;
  readonly cacheable: Cacheable;
  readonly parameters: readonly Parameter[];
  readonly readSet: ReadSet;
  readonly driver: Driver;
}

/** One entry: the whole result, or the rows for one value of a split list. */
interface Part {
  readonly key: string;
  readonly value: string | undefined;
  tags: readonly string[];
  rows: Rows | undefined;
}

/** Tags keep an entry right. Its age only bounds the room that it takes in Redis. */
const POLICY: Policy = {
  label: 'sql',
  maxAge: 3_600_000,
  staleWhileRevalidate: 0,
  staleIfError: 0,
};
const MAX_SPLIT_VALUES = 1000;
const MAX_ENTRY_SIZE = 1_000_000;
const SELECT = /^\s*SELECT\s+(?=[\w"*])(?!ALL\b)/i;
const UNBOUNDED = { sequence: Infinity, startedAt: Infinity, cap: Infinity };
const TIME_OF_DAY = /^\d{4}-\d\d-\d\d[ T]\d\d:/;

export const SEEN_ONCE =
  'It was seen for the first time, and statements like it seldom come again.';
export const UNUSUAL_SESSION =
  'A connection of the pool has its role or settings changed, or was left in a transaction.';
const TOO_LARGE = 'Its result is larger than a megabyte.';
const NOT_LOADED = 'It failed, or the cache could not load it in time.';

export class CachedRead {
  private readonly split: Split | undefined;
  private readonly parts: Part[];
  /** This caller's own query, if it was for the whole statement. */
  private own: Promise<Rows> | undefined;
  private queried = false;
  private refusal = NOT_LOADED;

  constructor(
    private readonly cache: ReadParts,
    private readonly read: Read,
  ) {
    const { statement, cacheable, parameters } = read;
    const part = (identity: string, value?: string): Part => {
      const key = `sql:${statement.shape.id}:${digest(identity)}`;
      return { key, value, tags: [], rows: undefined };
    };
    const values = cacheable.split && splitValues(cacheable.split, parameters);
    if (cacheable.split && values) {
      this.split = cacheable.split;
      const others = this.split.otherParameters.map((number) => parameters[number - 1]);
      const start = `${statement.digests?.split}${JSON.stringify(others)}`;
      this.parts = values.map((value) => part(start + value, value));
    } else {
      this.parts = [part(`${statement.digests?.whole}${JSON.stringify(parameters)}`)];
    }
  }

  async run(): Promise<Result> {
    const { cache, read, parts } = this;
    const { statement, readSet } = read;
    const { shape } = statement;
    const { sequence } = cache.invalidations;
    const missing = parts.filter((part) => {
      const entry = cache.reader.peek(part.key, POLICY, readSet);
      if (!entry) return true;
      part.rows = entry.value as Rows;
      part.tags = entry.tags;
      shape.noteLookup(true);
      return false;
    });
    if (missing.length > 0) {
      const lookups = this.lookupsFor(missing);
      const isNew = missing.length === parts.length && lookups.every((one) => one.memoryOnly);
      if (isNew && !shape.repeats) return cache.pass(read, SEEN_ONCE);
      const entries = await cache.reader.read(this.source(), lookups, readSet, (entry) => entry);
      for (const [at, part] of missing.entries()) {
        const entry = entries[at] as Entry | Error | Rows;
        if (!('tags' in entry)) return this.fallBack();
        // A flight is joined before all its tags are known, and may predate this caller's own write.
        if (entry.currentAt < sequence && !cache.invalidations.isCurrent(entry))
          return this.fallBack();
        part.rows = entry.value as Rows;
        part.tags = entry.tags;
      }
    }

    const found = parts.map((part) => part.rows as Rows);
    const rows = merge(found, this.split?.order ?? []);
    if (!rows) return cache.pass(read, 'Its rows could not be put in order.');
    cache.count(readSet, statement, this.queried ? 'miss' : 'hit');
    const tags = parts.length > 1 ? parts.flatMap((part) => part.tags) : (parts[0]?.tags ?? []);
    cache.journal.record({ tags, tableTags: read.cacheable.dependencies.tableTags, sequence });
    return resultOf(rows, read.call, read.driver, shape);
  }

  private lookupsFor(missing: readonly Part[]): Lookup<Part>[] {
    const { statement, parameters } = this.read;
    // A time of day is most often the present one, which will never be asked for again.
    const timed = parameters.some((value) => typeof value === 'string' && TIME_OF_DAY.test(value));
    return missing.map((part) => {
      const seen = this.cache.sightings.again(part.key);
      statement.shape.noteLookup(seen);
      const memoryOnly = !seen && (timed || !statement.shape.repeats);
      return { key: part.key, argument: part, policy: POLICY, memoryOnly };
    });
  }

  private source(): Source<Part> {
    const { cacheable, parameters } = this.read;
    const list = this.split?.list;
    for (const part of this.parts) {
      const narrowed = list && part.value !== undefined ? { list, value: part.value } : undefined;
      if (!part.rows) part.tags = cacheable.dependencies.tagsBefore(parameters, narrowed);
    }
    return {
      name: 'sql',
      retention: 0,
      transientArguments: true,
      tagsOf: (part) => part.tags,
      load: (parts) => this.load(parts),
    };
  }

  private async load(parts: readonly Part[]): Promise<(Rows | Amended | Error)[]> {
    const { split } = this;
    const { call, cacheable, parameters } = this.read;
    const values = parts.map(({ value }) => value ?? '');
    const whole = !split || parts.length === this.parts.length;
    const sent = { ...call, values: whole ? parameters : withList(split, parameters, values) };
    const placed = split?.ctid && call.text?.replace(SELECT, (start) => `${start}${split.ctid}, `);
    let loading: Promise<Rows>;
    if (placed && placed !== call.text) {
      loading = this.query({ ...sent, text: placed, name: undefined }).then((result) =>
        placedRowsOf(result, values.length),
      );
    } else {
      loading = this.query(sent).then(rowsOf);
      if (whole) this.own = loading;
    }
    this.queried = true;
    const rows = await loading;
    if (this.refusal === UNUSUAL_SESSION) throw new Error(UNUSUAL_SESSION);
    return (split ? apart(rows, split, values) : [rows]).map((own) => {
      if (sizeOf(own) > MAX_ENTRY_SIZE) return new Error((this.refusal = TOO_LARGE));
      const tags = cacheable.dependencies.tagsAfter(own[1]);
      return tags.length > 0 ? new Amended(own, { ...UNBOUNDED, tags }) : own;
    });
  }

  private async query(call: Call): Promise<Result> {
    const { connections } = this.cache;
    const connection = await connections.take();
    const { client } = connection;
    if (!connections.isUsual(connection)) this.refusal = UNUSUAL_SESSION;
    let failure: unknown;
    client.on('error', ignore);
    try {
      const config = { ...call, rowMode: 'array', types: AS_TEXT };
      return await client.query(config as QueryConfig);
    } catch (error) {
      // A statement that Postgres refused leaves its connection fit for use.
      if ((error as { severity?: string }).severity !== 'ERROR') failure = error;
      throw error;
    } finally {
      client.off('error', ignore);
      void connections.give(connection, failure, false);
    }
  }

  /** Each caller gets what its own statement gives, and never another's error. */
  private async fallBack(): Promise<Result> {
    const { cache, read, own, refusal } = this;
    if (!own) return cache.pass(read, refusal);
    cache.count(read.readSet, read.statement, 'passed', refusal);
    try {
      return resultOf(await own, read.call, read.driver, read.statement.shape);
    } finally {
      cache.journal.record(undefined);
    }
  }
}

/** In ascending order, as an index would give them. Undefined if the list is to be kept whole. */
function splitValues(split: Split, parameters: readonly Parameter[]): string[] | undefined {
  if (split.offsetParameter && parameters[split.offsetParameter - 1] !== '0') return undefined;
  const values = valuesOf(split.list, parameters);
  if (!values?.length || values.length > MAX_SPLIT_VALUES) return undefined;
  return split.list.family === 'integer'
    ? values.sort((a, b) => Number(a) - Number(b))
    : values.sort();
}

/** The same text serves for fewer values, with NULL in the other places. */
function withList(split: Split, parameters: readonly Parameter[], values: readonly string[]) {
  const narrowed = [...parameters];
  split.listParameters.forEach((number, at) => {
    narrowed[number - 1] = split.list.array ? arrayOf(values) : (values[at] ?? null);
  });
  return narrowed;
}

function apart([fields, rows, places]: Rows, split: Split, values: readonly string[]): Rows[] {
  const groups = new Map<string | undefined, number[]>(values.map((value) => [value, []]));
  rows.forEach((row, at) => {
    const group = groups.get(canonical(split.list.family, row[split.position] ?? ''));
    if (!group) throw new Error('Expected each row to show one of the values of its list.');
    group.push(at);
  });
  return [...groups.values()].map((group): Rows => {
    const own = group.map((at) => rows[at] as TextRow);
    return places ? [fields, own, group.map((at) => places[at] as number)] : [fields, own];
  });
}
