import { inspect } from 'node:util';
import type { Policy } from './entry.js';

/** One value that a request asks for. */
export interface Lookup<Key = unknown> {
  /** The entry's key, beginning with its source's name. */
  readonly key: string;
  readonly argument: Key;
  readonly policy: Policy;
  /** Only a value loaded after this time will do. */
  readonly newerThan?: number;
  /** It may never be asked for again, so it is worth no lock and no trip to Redis. */
  readonly memoryOnly?: boolean;
}

/** Where values come from when no tier has them. Each request has its own. */
export interface Source<Key = unknown> {
  readonly name: string;
  /** The longest that any reader keeps this source's values, in milliseconds. */
  readonly retention: number;
  /** Sources with the same key can load each other's arguments in one call. */
  readonly mergeKey?: string;
  /** Its arguments belong to one request, so entries must not hold on to them. */
  readonly transientArguments?: boolean;
  /** The tags that are known before the load. Others can be added by returning `Amended`. */
  tagsOf(argument: Key): readonly string[];
  /**
   * One value, `Amended`, `Unshareable` or Error for each argument, in order. `others` are the
   * sources of the requests merged into this call. If it rejects, each of them loads by itself.
   */
  load(args: readonly Key[], others?: readonly Source<Key>[]): Promise<readonly unknown[]>;
  /** The time at which a value stops being true by itself. */
  capOf?(value: unknown): number | undefined;
}

/** What a value turned out to depend on, beside its lookup's tags. */
export interface Amendment {
  readonly tags: readonly string[];
  /** The value may be as old as this point in the sequence of invalidations, and as this time. */
  readonly sequence: number;
  readonly startedAt: number;
  readonly cap: number;
}

export class Amended {
  constructor(
    readonly value: unknown,
    readonly amendment: Amendment,
  ) {}
}

/** A value for the request that loaded it, and for no other. */
export class Unshareable {
  constructor(readonly value: unknown) {}
}

/** The cache gave up on a load. Unlike a source's own errors, it holds for all who waited. */
export class LoadAbandoned extends Error {}

/** More loads are waiting than the source can be asked for. */
export class OverloadedError extends LoadAbandoned {
  override name = 'OverloadedError';
  readonly extensions = {
    code: 'OVERLOADED',
    http: { status: 503, headers: new Map([['retry-after', '1']]) },
  };
}

/** Carries something thrown that is no Error, as some database clients throw plain objects. */
class Thrown extends Error {
  constructor(readonly thrown: unknown) {
    super(typeof thrown === 'string' ? thrown : inspect(thrown));
  }
}

/** Throws what the source itself threw. */
export function rethrow(error: unknown): never {
  throw error instanceof Thrown ? error.thrown : error;
}

export const asError = (thrown: unknown): Error =>
  thrown instanceof Error ? thrown : new Thrown(thrown);
