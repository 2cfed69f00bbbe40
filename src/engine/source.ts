import type { Entry, Policy } from './entry.js';
import type { MissCause, Tier } from './read-set.js';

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

/** Where values come from when no tier has them. */
export interface Source<Key = unknown> {
  readonly name: string;
  /** The longest that any reader keeps this source's values, in milliseconds. */
  readonly retention: number;
  /** Sources with the same key can load each other's arguments in one call. */
  readonly mergeKey?: string;
  /** Its arguments belong to one request, so entries must not hold on to them. */
  readonly transientArguments?: boolean;
  /** Tags come from the key alone, so that their tokens can be read before the query. */
  tagsOf(argument: Key): readonly string[];
  /** One value or Error for each argument, in order. */
  load(args: readonly Key[]): Promise<readonly unknown[]>;
  /** The time at which a value stops being true by itself. */
  capOf?(value: unknown): number | undefined;
}

export interface Found {
  readonly entry: Entry;
  readonly tier: Tier;
  readonly cause?: MissCause;
  /** The value cannot be encoded, so it belongs to the request that loaded it. */
  readonly unshareable?: boolean;
}

export interface Failed {
  readonly error: Error;
  /** An expired entry, not invalidated, that Redis still held. */
  readonly expired?: Entry;
}

/** More rebuilds are waiting than the database can be asked for. */
export class OverloadedError extends Error {
  override name = 'OverloadedError';
  readonly extensions = {
    code: 'OVERLOADED',
    http: { status: 503, headers: new Map([['retry-after', '1']]) },
  };
}

export const asError = (thrown: unknown): Error =>
  thrown instanceof Error ? thrown : new Error(String(thrown));
