import type { Pool, PoolClient } from 'pg';
import type { Clock } from '../common/clock.js';
import type { EngineEvents } from '../common/events.js';
import type { Logger } from '../common/logger.js';
import type { Journal } from '../engine/journal.js';
import type { ReadSet } from '../engine/read-set.js';
import type { Reader } from '../engine/reader.js';
import type { Freshness } from '../freshness/freshness.js';
import type { Invalidations } from '../freshness/invalidations.js';
import type { Catalog } from '../postgres/catalog.js';
import { CATALOG_TAG } from '../postgres/key-tags.js';
import { Definitions, type Relation } from '../postgres/statements/definitions.js';
import { answer, isCall, type Call } from './call.js';
import { Checkout } from './checkout.js';
import { createClient, type ClientParts } from './client.js';
import { Connections, ignore } from './connections.js';
import { OneMoment } from './one-moment.js';
import type { OwnPool } from './own-pool.js';
import { Router, type RouterParts, type StatementTrace } from './router.js';
import type { ShapeReport } from './shapes.js';
import { Statements } from './statements.js';

interface EngineParts {
  readonly reader: Pick<Reader, 'peek' | 'read'>;
  readonly journal: Pick<Journal, 'record'>;
  readonly invalidations: Pick<Invalidations, 'sequence' | 'drop' | 'isCurrent'>;
  readonly freshness: Pick<Freshness, 'settle' | 'unsynced' | 'polls' | 'catchUp'>;
  readonly catalog: Pick<Catalog, 'fingerprint' | 'keyedTable' | 'refresh'> | undefined;
  readonly events: EngineEvents;
  readonly clock: Pick<Clock, 'sleep'>;
}

const RETRY_MS = 1000;
const STRAY_READ =
  'A SELECT went through the original pool, so neither it nor a result made at the same time is cached. Give cache.pool to every client.';

/** The app's pool with a cache inside. Until it is started, everything passes through. */
export class SqlCache {
  readonly pool: Pool;
  private readonly connections: Connections;
  private readonly statements = new Statements();
  private readonly routerParts: RouterParts;
  private readonly router: Router;
  private readonly clientParts: ClientParts;
  private readonly stopping = new AbortController();
  private readonly reported = new Set<number>();
  private reportedStrayRead = false;
  private running = false;
  private introducesClients = false;
  /** Changes of the catalog so far, and how many of them the verdicts take into account. */
  private changes = 0;
  private changesRead = -1;
  private rereading: Promise<void> | undefined;

  /** `currentReadSet` gives that of the calling operation, or undefined if reads must pass through. */
  constructor(
    private readonly own: OwnPool,
    private readonly engine: EngineParts,
    private readonly currentReadSet: () => ReadSet | undefined,
    private readonly logger: Logger,
  ) {
    const { pool } = own;
    const connections = (this.connections = new Connections(pool, () => this.noteStrayRead()));
    this.routerParts = {
      connections,
      statements: this.statements,
      reader: engine.reader,
      journal: engine.journal,
      invalidations: engine.invalidations,
      oneMoment: new OneMoment(engine.freshness, engine.invalidations),
      currentReadSet,
      settle: (catalogChanged) => this.settle(catalogChanged),
      paused: () => this.paused(),
      onUnfollowed: (table) => this.reportUnfollowed(table),
    };
    this.router = new Router(this.routerParts);
    this.clientParts = {
      route: (call, reason) => this.router.route(call, reason),
      take: () => Checkout.take(this.routerParts),
      sample: () => connections.driver?.client,
      noteRejected: () => (this.introducesClients = true),
      noteUnseenRead() {
        const readSet = currentReadSet();
        if (readSet) readSet.bypassed = true;
        readSet?.forbidKeeping();
      },
    };
    const methods: Record<PropertyKey, unknown> = Object.assign(Object.create(null) as object, {
      query: (...args: unknown[]) => this.query(args),
      connect: (callback?: ConnectCallback) => this.connect(callback),
    });
    // Prisma and Drizzle check that they were given an instance of pg.Pool.
    this.pool = new Proxy(pool, {
      get: (target, name): unknown => methods[name] ?? Reflect.get(target, name),
      set: (target, name, value) => Reflect.set(name in methods ? methods : target, name, value),
    });
    engine.events.on('catalog', () => this.onCatalogChange());
  }

  /** Call it before the engine starts, which would fail on a standby less clearly. */
  async check(): Promise<void> {
    const [row] = await this.own.sql('SELECT pg_is_in_recovery()::text AS standby', []);
    if (row?.['standby'] === 'true') {
      throw new Error(
        'Expected `pool` to lead to the primary, but it leads to a standby. A standby lags behind, so its rows would be cached after the write that replaced them.',
      );
    }
  }

  /** Call it once the engine has started. */
  async start(): Promise<void> {
    await this.readDefinitions();
    // Taking a connection reads its session, and shows which copy of pg the app uses.
    const { pool } = this.own;
    const count = pool.totalCount === 0 ? 1 : pool.idleCount;
    const taking = Array.from({ length: count }, () => Checkout.take(this.routerParts));
    await Promise.all(taking.map(async (checkout) => (await checkout).release(undefined)));
    this.running = true;
    if (this.changesRead !== this.changes) this.onCatalogChange();
  }

  stop(): Promise<void> {
    this.running = false;
    this.stopping.abort();
    return this.own.end();
  }

  /** Resolves once the last change to the catalog has been taken in. Till then, reads pass through. */
  async whenCurrent(): Promise<void> {
    await this.rereading;
  }

  /** The SELECTs that this replica has seen lately. */
  shapes(): ShapeReport[] {
    return this.statements.reports();
  }

  /** The SELECTs that were made in an operation's async context. */
  traceOf(readSet: ReadSet): readonly StatementTrace[] {
    return this.router.traceOf(readSet);
  }

  private query(args: unknown[]): unknown {
    const [config, ...rest] = args;
    if (isCall(config)) {
      return answer([config, ...rest] as [Call], (call) => {
        const route = this.router.route(call);
        return typeof route === 'function' ? route() : Checkout.once(this.routerParts, route);
      });
    }
    this.clientParts.noteUnseenRead();
    this.engine.journal.record(undefined);
    return (this.own.pool.query as (...all: unknown[]) => unknown)(...args);
  }

  private connect(callback: ConnectCallback | undefined): Promise<PoolClient> | undefined {
    const { clientParts } = this;
    const mayHit = this.currentReadSet() && this.connections.driver && !this.paused();
    const connected = mayHit
      ? Promise.resolve(this.newClient())
      : clientParts.take().then((checkout) => this.newClient(checkout));
    if (!callback) return connected;
    connected.then(
      (client) =>
        queueMicrotask(() => callback(undefined, client, (error) => client.release(error))),
      (error: Error) => queueMicrotask(() => callback(error, undefined, ignore)),
    );
    return undefined;
  }

  /**
   * Once it has met a dead connection, Prisma 8 rejects every client that it has not seen released,
   * and each of these is a new object. It is told of them only then, since others count the event.
   */
  private newClient(checkout?: Checkout): PoolClient {
    const client = createClient(this.clientParts, checkout);
    if (this.introducesClients) this.own.pool.emit('release', undefined, client);
    return client;
  }

  private paused(): string | undefined {
    const { own, engine } = this;
    if (!this.running || own.pool.ending) return 'The cache is not running.';
    if (this.changesRead !== this.changes) return 'The definitions of the tables had just changed.';
    if (engine.freshness.unsynced) return 'This replica may have missed a write.';
    if ((this.connections.driver?.client as Call | undefined)?.binary) {
      return 'The pool asks for binary results.';
    }
    return undefined;
  }

  private async settle(catalogChanged: boolean): Promise<void> {
    if (!this.running) return;
    // If this fails, so will the poll that follows, and the watch on the catalog tries again.
    if (catalogChanged) await this.engine.catalog?.refresh().catch(ignore);
    await this.engine.freshness.settle();
  }

  private onCatalogChange(): void {
    this.changes++;
    if (!this.running) return;
    // Another replica may have announced the change before this one let go of its old verdicts.
    this.engine.invalidations.drop([CATALOG_TAG]);
    this.rereading ??= this.reread();
  }

  private async reread(): Promise<void> {
    const { clock } = this.engine;
    while (this.running && this.changesRead !== this.changes) {
      await this.readDefinitions().catch(() => clock.sleep(RETRY_MS, this.stopping.signal));
    }
    this.rereading = undefined;
  }

  private async readDefinitions(): Promise<void> {
    const { catalog } = this.engine;
    // The parser is 2 MB of WebAssembly, which an app with no pool never loads.
    const { analyze, loadParser } = await import('../postgres/statements/analyze.js');
    await loadParser();
    const { changes } = this;
    const definitions = await Definitions.read(this.own.sql, (oid) => catalog?.keyedTable(oid));
    const context = JSON.stringify([catalog?.fingerprint, definitions.session]);
    this.statements.reset((text) => analyze(text, definitions), context);
    this.connections.expect(definitions.session);
    this.changesRead = changes;
  }

  /** No tag covers it, and any operation that is under way may be the one that asked. */
  private noteStrayRead(): void {
    this.engine.journal.record(undefined);
    if (this.running && !this.reportedStrayRead) this.logger.info(STRAY_READ);
    this.reportedStrayRead ||= this.running;
  }

  private reportUnfollowed({ oid, schema, name }: Relation): void {
    if (this.reported.has(oid)) return;
    this.reported.add(oid);
    this.logger.info(
      `Reads of the table ${schema}.${name} are not cached, as it is not followed. To follow it, run: npx frescor follow --apply`,
    );
  }
}

type ConnectCallback = (
  error: Error | undefined,
  client: PoolClient | undefined,
  release: (error?: Error | boolean) => void,
) => void;
