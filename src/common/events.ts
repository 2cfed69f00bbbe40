import type { EventEmitter } from 'node:events';

export type RedisState = 'none' | 'trusted' | 'recovering' | 'open';

export interface EngineEventMap {
  /** Tags were dropped from this replica's memory. */
  invalidated: [tags: readonly string[]];
  /** All of this replica's memory was dropped. */
  cleared: [reason: string];
  redis: [state: RedisState, cause?: unknown];
  /** Whether Redis can push the log to this replica. If not, each request makes a round trip. */
  pushes: [state: 'heard' | 'unheard', cause?: unknown];
  outbox: [state: 'current' | 'failing', cause?: unknown];
  /** Nothing that depends on a table is cached, for this reason; with no reason, it is again. */
  table: [table: string, problem: string | undefined];
  /** A table's triggers no longer fit it, so a write to one row may invalidate all of them. */
  coarse: [table: string, problem: string];
  /** Postgres's catalog has changed, and `Catalog` has taken that in. */
  catalog: [];
  /** A poll found changes; the oldest was written `lagMs` ago. */
  polled: [transactions: number, lagMs: number];
  /** One call of a source's load function. */
  loaded: [source: string, keys: number, ms: number, background: boolean];
  /** A batch waited for another replica's rebuild. */
  waited: [source: string, ms: number];
  shed: [source: string];
  evicted: [store: 'entries' | 'responses'];
  /** A value was served but not cached, because it would not come back the same. */
  unencodable: [source: string, cause: unknown];
}

export type EngineEvents = EventEmitter<EngineEventMap>;
