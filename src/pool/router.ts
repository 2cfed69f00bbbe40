import type { ReadSet } from '../engine/read-set.js';
import type { Cacheable } from '../postgres/statements/analysis.js';
import type { Relation } from '../postgres/statements/definitions.js';
import {
  MAY_NAME_THE_TIME,
  mayNameTheTime,
  type Parameter,
} from '../postgres/statements/values.js';
import {
  CachedRead,
  SEEN_ONCE,
  UNUSUAL_SESSION,
  type Read,
  type ReadParts,
} from './cached-read.js';
import type { Call, Result } from './call.js';
import { Checkout, type Passing } from './checkout.js';
import { resultOf, settingAsRows } from './rows.js';
import type { StatementOutcome } from './shapes.js';
import { Sightings } from './sightings.js';
import type { Statement, Statements } from './statements.js';

export interface RouterParts extends Omit<ReadParts, 'sightings' | 'count' | 'pass'> {
  readonly statements: Statements;
  currentReadSet(): ReadSet | undefined;
  /** Why nothing can be cached at the moment, if that is so. */
  paused(): string | undefined;
  onUnfollowed(table: Relation): void;
}

/** One statement of an operation. */
export interface StatementTrace {
  /** The id of its shape. */
  readonly shape: string;
  readonly outcome: StatementOutcome;
  readonly reason: string | undefined;
}

const OUTSIDE = 'It ran in a mutation, or outside any query operation.';
const ODD_CALL = 'It asks for binary results or a portal, or its values do not fit it.';
const MAX_TRACED = 1000;

/** Decides, for each call, whether the cache may answer it. */
export class Router {
  private readonly traces = new WeakMap<ReadSet, StatementTrace[]>();
  private readonly readParts: ReadParts;

  constructor(private readonly parts: RouterParts) {
    this.readParts = {
      ...parts,
      sightings: new Sightings(),
      count: (...args) => this.count(...args),
      pass: (read, reason) => Checkout.once(parts, this.passing(read, reason)),
    };
  }

  traceOf(readSet: ReadSet): readonly StatementTrace[] {
    return this.traces.get(readSet) ?? [];
  }

  /** With a `reason`, it passes through. Call it in the async context of the app's own call. */
  route(call: Call, reason?: string): (() => Promise<Result>) | Passing {
    const { parts } = this;
    const readSet = parts.currentReadSet();
    const statement = parts.statements.get(call.text);
    const { analysis } = statement;
    const { cacheable } = analysis;
    const { driver } = parts.connections;
    const uncovered = (why: string | undefined): Passing => {
      this.count(readSet, statement, 'passed', why);
      return { call, effects: analysis, readSet };
    };
    if (analysis.onlySets && driver && call.values?.length === 2 && !parts.paused()) {
      const value = parts.connections.restated(call.values[0], call.values[1]);
      const rows = value === undefined ? undefined : settingAsRows(value);
      const restated = rows && resultOf(rows, call, driver, statement.shape);
      if (restated) return { call, effects: analysis, readSet, restated };
    }
    if (!cacheable || !driver) {
      if (readSet) analysis.unfollowed?.forEach((table) => parts.onUnfollowed(table));
      return uncovered(analysis.reason);
    }
    const paused = parts.paused();
    if (paused) return uncovered(paused);
    const parameters = parametersOf(call, driver.prepareValue);
    if (!parameters) return uncovered(ODD_CALL);
    if (statement.borrowed ? parameters.some(namesTheTime) : isTimed(cacheable, parameters)) {
      return uncovered(MAY_NAME_THE_TIME);
    }
    if (!statement.borrowed && parameters.length !== cacheable.parameterCount) {
      return uncovered(ODD_CALL);
    }

    const read = { call, statement, cacheable, parameters, driver };
    if (!readSet) return this.passing(read, OUTSIDE);
    const inOperation = { ...read, readSet };
    if (reason) return this.passing(inOperation, reason);
    if (statement.borrowed) return this.passing(inOperation, SEEN_ONCE);
    if (!parts.connections.areAlike) return this.passing(inOperation, UNUSUAL_SESSION);
    const fromCache = () => new CachedRead(this.readParts, inOperation).run();
    if (!parts.connections.areHooked) return fromCache;
    return async () => {
      const usual = await parts.connections.wouldBeUsual().catch(() => false);
      return usual ? fromCache() : this.readParts.pass(inOperation, UNUSUAL_SESSION);
    };
  }

  private passing(read: Omit<Read, 'readSet'> & Partial<Read>, reason: string): Passing {
    const { call, statement, cacheable, parameters, readSet } = read;
    const { dependencies } = cacheable;
    const { tableTags } = dependencies;
    this.count(readSet, statement, 'passed', reason);
    const tags = statement.borrowed ? tableTags : dependencies.tags(parameters);
    // The values go as they were when their tags were made, whatever the app does to them later.
    const sent = { ...call, values: call.values && parameters };
    return { call: sent, effects: statement.analysis, readSet, tags: { tags, tableTags } };
  }

  private count(
    readSet: ReadSet | undefined,
    { shape, analysis }: Statement,
    outcome: StatementOutcome,
    reason?: string,
  ): void {
    shape.count(outcome, reason);
    if (!readSet) return;
    if (outcome === 'passed') readSet.bypassed = true;
    if (!analysis.isSelect) return;
    let trace = this.traces.get(readSet);
    if (!trace) this.traces.set(readSet, (trace = []));
    if (trace.length < MAX_TRACED) trace.push({ shape: shape.id, outcome, reason });
  }
}

/** Undefined for a call that pg would refuse, or would answer in some other way than by text rows. */
function parametersOf(call: Call, prepare: (value: unknown) => Parameter): Parameter[] | undefined {
  const values = call.values ?? [];
  if (call.binary || call.rows || call.portal || Array.isArray(call.types)) return undefined;
  if (!Array.isArray(values)) return undefined;
  try {
    return Array.from(values, (value) => {
      const prepared = prepare(value);
      return prepared instanceof Buffer ? Buffer.from(prepared) : prepared;
    });
  } catch {
    return undefined;
  }
}

const namesTheTime = (value: Parameter | undefined) => !!value && mayNameTheTime(value.toString());

const isTimed = ({ looseParameters }: Cacheable, parameters: readonly Parameter[]) =>
  looseParameters.some((number) => namesTheTime(parameters[number - 1]));
