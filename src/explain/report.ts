import type { Mistake } from '../graphql/policy/mistakes.js';

/** A kind of write, and the tag that it invalidates. */
export interface Invalidator {
  readonly tag: string;
  /** A followed table, a mutation with `@invalidates`, or the host's call of `cache.invalidate`. */
  readonly by: 'table' | 'mutation' | 'code';
  readonly name: string;
  /** The only columns whose update counts. Inserts and deletes always do. */
  readonly columns?: readonly string[];
  /** Columns whose update does not count. */
  readonly except?: readonly string[];
}

/** How long a reader can see a value after a write has replaced it, in seconds. */
export interface Staleness {
  /** Counted from a mutation's answer. 0 if tags cover the value, or it is not cached. */
  readonly origin: number;
  /** Null if no CDN holds the value. */
  readonly cdn: number | null;
  /** After a write that invalidates nothing, such as one to a table that is not followed. */
  readonly unreported: number;
  /** At the origin, while the source fails. */
  readonly sourceDown: number;
}

export interface FieldReport {
  readonly coordinate: string;
  /** Response names from the root of the operation. Empty in a report on the schema. */
  readonly path: readonly string[];
  /** In seconds. In a report on the schema, the longest that the field can inherit. */
  readonly maxAge: number;
  readonly scope: 'PUBLIC' | 'PRIVATE';
  readonly loaders: readonly string[];
  readonly tags: readonly string[];
  readonly invalidatedBy: readonly Invalidator[];
  /** The loaders and resolvers whose part in the value only a TTL bounds. */
  readonly boundedByTtl: readonly string[];
  readonly staleness: Staleness;
}

export interface OperationReport {
  readonly name: string;
  readonly type: string;
  /** The longest that the whole response is kept, in seconds. */
  readonly maxAge: number;
  readonly scope: 'PUBLIC' | 'PRIVATE';
  readonly fields: readonly FieldReport[];
}

export interface Explanation {
  /** The provider that the figures for a CDN assume. */
  readonly cdn: string | null;
  /** With a pool, a value also depends on the SQL that it reads, which only a running server sees. */
  readonly hasPool: boolean;
  /** Every field that a query can reach. */
  readonly fields: readonly FieldReport[];
  readonly operations: readonly OperationReport[];
  readonly mistakes: readonly Mistake[];
  /** Resolvers that could not be followed to their end. What they do after that is unknown. */
  readonly unseen: readonly { coordinate: string; reason: string }[];
}
