import type { EventEmitter } from 'node:events';
import type { Pool, PoolClient } from 'pg';
import { restatedIn, SESSION } from '../postgres/statements/session.js';
import type { Parameter } from '../postgres/statements/values.js';
import { AS_TEXT, type Result } from './call.js';
import { overrides } from './own-pool.js';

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
  /** It has answered a statement since it was last given back. */
  spoke: boolean;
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
  private readonly overridesConnect: boolean;

  /** `onStrayRead` hears of each SELECT that was sent through the app's pool directly. */
  constructor(
    private readonly pool: Pool,
    private readonly onStrayRead: () => void,
  ) {
    this.overridesConnect = overrides(pool, 'connect');
    pool.on('acquire', (client) => this.of(client));
    pool.on('remove', (client) => this.unusual.delete(this.of(client)));
    pool.on('release', (_error, client) => {
      const connection = this.known.get(client);
      if (!connection) return;
      if (!connection.taken) {
        connection.session = undefined;
        if (connection.sawSet || connection.inTransaction) this.unusual.add(connection);
      }
      connection.taken = connection.sawSet = connection.spoke = false;
    });
  }

  get areAlike(): boolean {
    return this.unusual.size === 0;
  }

  /** Whether the app's code runs as a connection is taken, and so could set it up for the caller. */
  get areHooked(): boolean {
    return this.overridesConnect || this.pool.listenerCount('acquire') > 1;
  }

  /** Takes a connection, to see what the app's hooks make of it for this caller. */
  async wouldBeUsual(): Promise<boolean> {
    const connection = await this.take();
    const usual = this.isUsual(connection);
    connection.client.release();
    return usual && this.areAlike;
  }

  /** What `set_config` would give on a usual connection, if it would change nothing there. */
  restated(setting: unknown, value: unknown): string | undefined {
    if (!this.usual || typeof setting !== 'string' || typeof value !== 'string') return undefined;
    return restatedIn(this.usual, setting, value);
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
    // The app's own hooks may run statements on a connection as it is taken or given back.
    const busy = (connection.client as { readyForQuery?: boolean }).readyForQuery !== true;
    if (connection.spoke || busy) connection.session = undefined;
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
      spoke: false,
    };
    this.known.set(client, connection);
    const wire = (client as { connection?: EventEmitter }).connection;
    wire?.prependListener('readyForQuery', ({ status }: { status: string }) => {
      connection.inTransaction = status !== 'I';
      connection.spoke = true;
    });
    wire?.on('commandComplete', ({ text }: { text: string }) => {
      connection.sawSet ||= text === 'SET';
      if (!connection.taken && text.startsWith('SELECT')) this.onStrayRead();
    });
    return connection;
  }
}

export const ignore = () => {};
