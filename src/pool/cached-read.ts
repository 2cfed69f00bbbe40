import type { QueryConfig } from 'pg';
import { digest } from '../common/keys.js';
import { isThenable } from '../common/thenable.js';
import type { Entry, Policy } from '../engine/entry.js';
import type { ReadSet } from '../engine/read-set.js';
import type { Reader } from '../engine/reader.js';
import { Amended, type Lookup, type Source } from '../engine/source.js';
import type { Invalidations } from '../freshness/invalidations.js';
import type { Cacheable } from '../postgres/statements/analysis.js';
import type { Parameter } from '../postgres/statements/values.js';
import { AS_TEXT, type Call, type Result } from './call.js';
import type { CheckoutParts } from './checkout.js';
import { ignore, type Driver } from './connections.js';
import type { OneMoment } from './one-moment.js';
import { resultOf, rowsOf, sizeOf, type Rows } from './rows.js';
import type { StatementOutcome } from './shapes.js';
import type { Sightings } from './sightings.js';
import { placedRowsOf, SplitList } from './split-list.js';
import type { Statement } from './statements.js';

export interface ReadParts extends CheckoutParts {
  readonly reader: Pick<Reader, 'peek' | 'read'>;
  readonly invalidations: Pick<Invalidations, 'sequence' | 'isCurrent'>;
  readonly sightings: Sightings;
  readonly oneMoment: OneMoment;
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
  /** Those that are known before it is loaded. */
  tags: readonly string[];
  entry: Entry | undefined;
}

/** Tags keep an entry right. Its age only bounds the room that it takes in Redis. */
const POLICY: Policy = {
  label: 'sql',
  maxAge: 3_600_000,
  staleWhileRevalidate: 0,
  staleIfError: 0,
};
const MAX_ENTRY_SIZE = 1_000_000;
const UNBOUNDED = { sequence: Infinity, startedAt: Infinity, cap: Infinity };
const TIME_OF_DAY = /^\d{4}-\d\d-\d\d[ T]\d\d:/;

export const SEEN_ONCE =
  'It was seen for the first time, and statements like it seldom come again.';
export const UNUSUAL_SESSION =
  'A connection of the pool has its role or settings changed, or was left in a transaction.';
const TOO_LARGE = 'Its result is larger than a megabyte.';
const NOT_LOADED = 'It failed, or the cache could not load it in time.';

export class CachedRead {
  private readonly list: SplitList | undefined;
  private readonly parts: Part[];
  /** What this caller's own query gave, if it made one. */
  private own: Rows | undefined;
  /** Waits for that query, which may outlast the cache's patience, or fail. */
  private awaitOwn: (() => Promise<Rows>) | undefined;
  private refusal = NOT_LOADED;

  /** With `whole`, a list is kept as one entry, as any other result is. */
  constructor(
    private readonly cache: ReadParts,
    private readonly read: Read,
    whole = false,
  ) {
    const { statement, cacheable, parameters } = read;
    const { shape, digests } = statement;
    const part = (identity: string, value?: string): Part => {
      const key = `sql:${shape.id}:${digest(identity)}`;
      return { key, value, tags: [], entry: undefined };
    };
    this.list = cacheable.split && SplitList.of(cacheable.split, parameters, shape.orders);
    if (this.list && !whole) {
      const others = this.list.split.otherParameters.map((number) => parameters[number - 1]);
      const start = `${digests?.split}${JSON.stringify(others)}`;
      this.parts = this.list.values.map((value) => part(start + value, value));
    } else {
      this.parts = [part(`${digests?.whole}${JSON.stringify(parameters)}`)];
    }
  }

  async run(): Promise<Result> {
    const { cache, read, parts } = this;
    const { statement, readSet } = read;
    const { shape } = statement;
    const { sequence } = cache.invalidations;
    const missing = parts.filter((part) => {
      part.entry = cache.reader.peek(part.key, POLICY, readSet);
      if (part.entry) shape.noteLookup(true);
      return !part.entry;
    });
    if (missing.length > 0) {
      const lookups = this.lookupsFor(missing);
      const isNew = missing.length === parts.length && lookups.every((one) => one.memoryOnly);
      if (isNew && !shape.repeats) return cache.pass(read, SEEN_ONCE);
      const found = await cache.reader.read(this.source(missing), lookups, readSet, (one) => one);
      for (const [at, part] of missing.entries()) {
        const entry = found[at] as Entry | Error | Rows;
        if (!('tags' in entry)) return this.fallBack();
        // A flight is joined before all its tags are known, and may predate this caller's own write.
        if (entry.currentAt < sequence && !cache.invalidations.isCurrent(entry))
          return this.fallBack();
        part.entry = entry;
        if (this.list) cache.oneMoment.arrivalOf(entry);
      }
    }

    const entries = parts.map((part) => part.entry as Entry);
    let rows = this.own;
    if (!rows) {
      const values = entries.map((entry) => entry.value as Rows);
      rows = parts[0]?.value === undefined ? values[0] : this.list?.putTogether(values);
      let agree = !!rows && (entries.length === 1 || cache.oneMoment.holdsFor(entries));
      if (isThenable(agree)) agree = await readSet.waitFor(agree);
      if (!rows || !agree) return new CachedRead(cache, read, true).run();
    }
    cache.count(readSet, statement, this.own ? 'miss' : 'hit');
    const tags = entries.length > 1 ? entries.flatMap((one) => one.tags) : (entries[0]?.tags ?? []);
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

  private source(missing: readonly Part[]): Source<Part> {
    const { cacheable, parameters } = this.read;
    const list = this.list?.split.list;
    for (const part of missing) {
      const narrowed = list && part.value !== undefined ? { list, value: part.value } : undefined;
      part.tags = cacheable.dependencies.tagsBefore(parameters, narrowed);
    }
    return {
      name: 'sql',
      retention: 0,
      transientArguments: true,
      tagsOf: (part) => part.tags,
      load: (parts) => this.load(parts),
    };
  }

  /** It asks for the whole list even if few parts are missing, so its caller needs no others. */
  private async load(parts: readonly Part[]): Promise<(Rows | Amended | Error)[]> {
    const { call, cacheable, parameters } = this.read;
    const placed = this.list?.placed(call.text);
    const sent = { ...call, values: parameters };
    const asItCame = () => this.query(sent).then(rowsOf);
    const loading = placed
      ? this.query({ ...sent, text: placed, name: undefined }).then(placedRowsOf)
      : asItCame();
    // An error says where in the text it arose, so only that of the app's own text will do.
    this.awaitOwn = () => (placed ? loading.catch(asItCame) : loading);
    const rows = (this.own = await loading);
    if (this.refusal === UNUSUAL_SESSION) throw new Error(UNUSUAL_SESSION);
    const byValue = this.list?.takeApart(rows);
    return parts.map(({ value }) => {
      const own = value === undefined ? rows : (byValue?.get(value) as Rows);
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
    const { cache, read, awaitOwn, refusal } = this;
    if (!awaitOwn) return cache.pass(read, refusal);
    cache.count(read.readSet, read.statement, 'passed', refusal);
    try {
      return resultOf(await awaitOwn(), read.call, read.driver, read.statement.shape);
    } finally {
      cache.journal.record(undefined);
    }
  }
}
