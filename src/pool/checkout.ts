import type { PoolClient, QueryConfig, Submittable } from 'pg';
import type { Dependency, Journal } from '../engine/journal.js';
import type { ReadSet } from '../engine/read-set.js';
import { ANY_EFFECTS, type Effects } from '../postgres/statements/analysis.js';
import type { Call, Result } from './call.js';
import { ignore, type Connection, type Connections } from './connections.js';

export interface CheckoutParts {
  readonly connections: Connections;
  readonly journal: Pick<Journal, 'record'>;
  readonly invalidations: { readonly sequence: number };
  /** Makes committed changes visible on every replica. It never rejects. */
  readonly settle: (catalogChanged: boolean) => Promise<void>;
}

/** A statement that goes to Postgres as it came. */
export interface Passing {
  readonly call: Call;
  readonly effects: Effects;
  readonly readSet: ReadSet | undefined;
  /** Present if it sets what a usual connection has already: its result on such a connection. */
  readonly restated?: Result;
  /** The tags that cover it on a usual connection, if any do. */
  readonly tags?: Omit<Dependency, 'sequence'>;
}

/** A real connection, from when it is taken until it is given back, and what was done on it. */
export class Checkout {
  readonly client: PoolClient;
  /** Its reads may not be what another connection would see. */
  apart: boolean;
  /** It has written since it last settled. */
  private wrote: boolean;
  private changedCatalog = false;
  private inDoubt: boolean;
  private pending = 0;
  /** A transaction may go on reading the snapshot with which it began. */
  private sequence: number;

  private constructor(
    private readonly parts: CheckoutParts,
    private readonly connection: Connection,
  ) {
    this.client = connection.client;
    this.apart = !parts.connections.isUsual(connection);
    this.wrote = this.inDoubt = connection.inTransaction;
    this.sequence = parts.invalidations.sequence;
  }

  static async take(parts: CheckoutParts): Promise<Checkout> {
    return new Checkout(parts, await parts.connections.take());
  }

  /** As `pool.query` does. The connection goes back before the wait for other replicas. */
  static async once(parts: CheckoutParts, passing: Passing): Promise<Result> {
    const checkout = await Checkout.take(parts).catch((error: unknown) => {
      if (passing.effects.reads) parts.journal.record(undefined);
      throw error;
    });
    checkout.client.on('error', ignore);
    return checkout.run(passing, (error) => {
      checkout.client.off('error', ignore);
      return parts.connections.give(checkout.connection, error, checkout.inDoubt);
    });
  }

  async run(passing: Passing, onAnswer?: (error: unknown) => Promise<void>): Promise<Result> {
    const { call, effects, readSet, tags } = passing;
    const wasIdle = this.pending === 0 && !this.connection.inTransaction;
    if (wasIdle) this.sequence = this.parts.invalidations.sequence;
    const covered = tags && !this.apart && !this.wrote;
    let read: Dependency | undefined = covered ? { ...tags, sequence: this.sequence } : undefined;
    let failure: unknown;
    if (this.apart || !passing.restated) this.note(effects);
    this.pending++;
    try {
      return await this.client.query(call as QueryConfig);
    } catch (error) {
      failure = error;
      read = undefined;
      throw error;
    } finally {
      this.pending--;
      // A statement that failed may have committed all the same, if its connection was lost.
      const mayHaveCommitted = effects.commits || !this.connection.inTransaction;
      const settled = this.wrote && mayHaveCommitted ? this.settle() : undefined;
      await onAnswer?.(failure);
      if (settled) await settled;
      if (effects.reads || (effects.writes && readSet)) this.parts.journal.record(read);
    }
  }

  /** A cursor or a stream gives its rows when it likes, so nothing can wait for it. */
  submit(args: readonly [Submittable, ...unknown[]]): void {
    this.note(ANY_EFFECTS);
    this.parts.journal.record(undefined);
    (this.client.query as (...all: unknown[]) => unknown)(...args);
  }

  release(error: unknown): void {
    const { connections } = this.parts;
    const inDoubt = this.inDoubt || this.pending > 0 || this.connection.inTransaction;
    if (inDoubt && !error) connections.distrust(this.connection);
    if (this.wrote && this.pending === 0) void this.settle();
    void connections.give(this.connection, error, inDoubt);
  }

  private note({ writes, setsSession, changesCatalog }: Effects): void {
    this.wrote ||= writes;
    this.changedCatalog ||= changesCatalog;
    this.apart ||= setsSession !== undefined;
    this.inDoubt ||= setsSession === 'lasting';
  }

  private settle(): Promise<void> {
    const settled = this.parts.settle(this.changedCatalog);
    // A statement that is still queued may be the one that wrote.
    if (this.pending === 0) this.wrote = this.changedCatalog = false;
    return settled;
  }
}
