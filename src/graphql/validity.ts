import type { ReadSet } from '../engine/read-set.js';

/** How long, and for whom, a finished response holds. */
export class Validity {
  /** When the operation began to read. */
  readonly startedAt: number;
  readonly expiresAt: number;
  readonly refreshAt: number;
  readonly staleWhileRevalidateUntil: number;
  readonly staleIfErrorUntil: number;
  readonly private: boolean;
  private source: ReadSet | string[];

  constructor(
    readSet: ReadSet,
    /** The point in the sequence of invalidations at which all that it read was current. */
    readonly sequence: number,
    isPrivate: boolean,
  ) {
    this.startedAt = readSet.startedAt;
    this.expiresAt = readSet.expiresAt;
    this.refreshAt = readSet.refreshAt;
    this.staleWhileRevalidateUntil = readSet.staleWhileRevalidateUntil;
    this.staleIfErrorUntil = readSet.staleIfErrorUntil;
    this.private = isPrivate;
    this.source = readSet;
  }

  /** Listed only when asked for, since many responses are neither kept nor sent to a CDN. */
  get tags(): readonly string[] {
    return Array.isArray(this.source) ? this.source : (this.source = this.source.tags());
  }
}
