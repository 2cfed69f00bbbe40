import type { EventEmitter } from 'node:events';
import type { Pool, PoolClient } from 'pg';
import { SESSION } from '../postgres/statements/session.js';
import type { Parameter } from '../postgres/statements/values.js';
import { AS_TEXT, type Result } from './call.js';

/** The parts of the app's own copy of pg that make a hit look as a query would have. */
export interface Driver {
  readonly prepareValue: (value: unknown) => Parameter;
  readonly Result: Result['constructor'];
  /** It has the pool's type parsers. */
  readonly client: PoolClient;
}

export interface Connection {
  readonly client: PoolClient;
  /** Its role and settings. Undefined if they may have changed since they were read. */
  session: string | undefined;
  inTransaction: boolean;
  /** It is checked out through the cache, and not from the app's pool directly. */
  taken: boolean;
  sawSet: boolean;
}

const PROBE = `SELECT ${SESSION}, $1::text`;

/**
 * Knows whether the pool's connections would all give the same answer. One that is given back with
 * its role or settings changed, or inside a transaction, could serve any later read.
 */
export class Connections {
  driver: Driver | undefined;
  /** The session of a new connection. Nothing is probed until it is known. */
  private usual: string | undefined;
  private readonly known = new WeakMap<PoolClient, Connection>();
  private readonly unusual = new Set<Connection>();

  constructor(private readonly pool: Pool) {
    pool.on('acquire', (client) => this.of(client));
    pool.on('remove', (client) => this.unusual.delete(this.of(client)));
    pool.on('release', (_error, client) => {
      const connection = this.of(client);
      if (!connection.taken) {
        connection.session = undefined;
        if (connection.sawSet || connection.inTransaction) this.unusual.add(connection);
      }
      connection.taken = connection.sawSet = false;
    });
  }

  get areAlike(): boolean {
    return this.unusual.size === 0;
  }

  expect(session: string): void {
    this.usual = session;
    for (const connection of this.unusual) this.review(connection);
  }

  isUsual({ session, inTransaction }: Connection): boolean {
    return session !== undefined && session === this.usual && !inTransaction;
  }

  async take(): Promise<Connection> {
    const connection = this.of(await this.pool.connect());
    connection.taken = true;
    if (connection.session === undefined) await this.probe(connection);
    else this.review(connection);
    return connection;
  }

  /** With an error, the connection is closed. One that is in doubt is probed on its way back. */
  async give(connection: Connection, error: unknown, inDoubt: boolean): Promise<void> {
    if (!error && (inDoubt || connection.inTransaction)) {
      connection.session = undefined;
      await this.probe(connection);
    }
    connection.client.release(error as Error | undefined);
  }

  /** Until it has been probed, no read is answered from the cache. */
  distrust(connection: Connection): void {
    this.unusual.add(connection);
  }

  private async probe(connection: Connection): Promise<void> {
    if (this.usual === undefined) return;
    const { client } = connection;
    let prepareValue: Driver['prepareValue'] | undefined;
    const witness = {
      toPostgres: (prepare: Driver['prepareValue']) => ((prepareValue = prepare), ''),
    };
    client.on('error', ignore);
    try {
      const config = { text: PROBE, values: [witness], rowMode: 'array' as const, types: AS_TEXT };
      const result = await client.query<[string]>(config);
      connection.session = result.rows[0]?.[0];
      if (prepareValue) this.driver = { prepareValue, Result: result.constructor, client };
    } catch {
      // The connection is lost or its transaction has failed, which its next statement will report.
    }
    client.off('error', ignore);
    this.review(connection);
  }

  private review(connection: Connection): void {
    if (this.isUsual(connection)) this.unusual.delete(connection);
    else this.unusual.add(connection);
  }

  private of(client: PoolClient): Connection {
    const known = this.known.get(client);
    if (known) return known;
    const connection = {
      client,
      session: undefined,
      inTransaction: false,
      taken: false,
      sawSet: false,
    };
    this.known.set(client, connection);
    const wire = (client as { connection?: EventEmitter }).connection;
    wire?.prependListener('readyForQuery', ({ status }: { status: string }) => {
      connection.inTransaction = status !== 'I';
    });
    wire?.on('commandComplete', ({ text }: { text: string }) => {
      connection.sawSet ||= text === 'SET';
    });
    return connection;
  }
}

export const ignore = () => {};
