import type { ServerResponse } from 'node:http';
import type { ApolloServer, ApolloServerOptions, ApolloServerPlugin } from '@apollo/server';
import { printSchema, type GraphQLSchema } from 'graphql';
import type { Pool } from 'pg';
import type { Cdn } from './cdn/cdn.js';
import { within, type Clock } from './common/clock.js';
import { digest } from './common/keys.js';
import type { Logger } from './common/logger.js';
import { nonce } from './common/nonce.js';
import { normalizeTag, parseTagTemplate, type TagTemplate } from './common/tags.js';
import { Engine, type EngineStatus } from './engine/engine.js';
import { checkTags } from './graphql/check-tags.js';
import { ContextRoles, type ContextOptions } from './graphql/context/roles.js';
import { Executor } from './graphql/execution/executor.js';
import { instrumentMutations, instrumentSchema } from './graphql/fields/instrument.js';
import { Limits } from './graphql/limits/limits.js';
import { isServed } from './graphql/loaders/binding.js';
import { Loader, type AnyLoader } from './graphql/loaders/loader.js';
import type {
  BatchLoaderOptions,
  LoaderOptions,
  SingleLoaderOptions,
} from './graphql/loaders/options.js';
import { logEvents } from './graphql/log-events.js';
import { Operations } from './graphql/operations.js';
import { MistakeLog, PolicyError } from './graphql/policy/mistakes.js';
import { planSchema, type SchemaPlan } from './graphql/policy/plan.js';
import { ResponseCache } from './graphql/responses.js';
import { Scratch, type ScratchOptions } from './graphql/scratch.js';
import { runTask } from './graphql/tasks.js';
import { untaggedFields } from './graphql/untagged.js';
import { startWarming } from './graphql/warming.js';
import { Gateway } from './hosts/apollo/gateway.js';
import { PersistedQueries } from './hosts/apollo/persisted-queries.js';
import { createPlugin } from './hosts/apollo/plugin.js';
import { CACHE_CONTROL_DISABLED } from './hosts/apollo/stand-ins.js';
import { Handler, type HandlerOptions } from './hosts/http/handler.js';
import type { Incoming } from './hosts/http/incoming.js';
import { createCdn, createMonitor } from './listeners.js';
import type { Monitor, OperatorOptions } from './operator/monitor.js';
import type { OperatorListener } from './operator/routes.js';
import type { CacheOptions } from './options.js';
import { ownPool } from './pool/own-pool.js';
import { SqlCache } from './pool/sql-cache.js';
import { releaseFingerprint } from './release.js';

export function createCache<Context extends object = Record<string, unknown>>(
  options: CacheOptions<Context> = {},
): Cache<Context> {
  return new Cache(options);
}

const UNTAGGED = 'No tag of their own, so what no tagged loader gives them is bounded by TTL alone';
const TOO_MUCH_CODE =
  "This app's code could not be read to tell its releases apart, so replicas share no entries. Set `version` to each release's name.";

export type Run<Context> = <T>(
  context: Context,
  task: (context: Context) => Promise<T>,
) => Promise<T>;

type Chosen = 'gateway' | 'plugins' | 'validationRules' | 'parseOptions' | 'documentStore';

/** What `apolloOptions` sets. Add to these, rather than replacing them. */
export type ApolloOptions<Context extends object> = {
  [Name in Chosen]-?: NonNullable<ApolloServerOptions<Context>[Name]>;
} & {
  persistedQueries: Exclude<ApolloServerOptions<Context>['persistedQueries'], false | undefined>;
};

/** Puts the parts together, and is all that an app sees of them. */
export class Cache<Context extends object> {
  /** Caches in any Apollo integration. Apollo's start and stop become the cache's. */
  readonly plugin: ApolloServerPlugin;
  /** @internal */
  readonly engine: Engine;
  /** @internal */
  readonly clock: Clock;
  /** @internal */
  readonly logger: Logger;
  /** @internal */
  readonly roles: ContextRoles;
  /** @internal */
  readonly operations: Operations;
  /** @internal */
  readonly responses: ResponseCache;
  /** @internal */
  readonly loaders = new Map<string, AnyLoader>();
  /** @internal Tags that the app's own code invalidates. */
  readonly invalidated: readonly TagTemplate[];
  /** @internal */
  readonly caching: Cdn;
  /** @internal Present once `operator` has turned it on. */
  monitor: Monitor | undefined;
  /** @internal */
  readonly persistedQueries: PersistedQueries;
  /** @internal */
  readonly limits: Limits;
  /** @internal */
  gateway: Gateway | undefined;
  /** @internal Present with a pool. */
  readonly sqlCache: SqlCache | undefined;
  private running = false;
  private started: Promise<void> | undefined;
  private readonly instrumented = new WeakSet<GraphQLSchema>();
  private readonly stopping = new AbortController();
  private readonly warmers: (() => Promise<unknown>)[] = [];

  /** @internal */
  constructor(private readonly options: CacheOptions<Context>) {
    const { logger = console, enabled = true, defaultMaxAge, invalidated = [] } = options;
    this.roles = new ContextRoles(options as ContextOptions<Record<string, unknown>>);
    checkDefaultMaxAge(defaultMaxAge, this.roles);
    const mistakes = new MistakeLog(logger);
    this.logger = logger;
    const own = options.pool === undefined ? undefined : ownPool(options.pool, options.sql);
    this.engine = new Engine(own ? { ...options, sql: own.sql, outboxOptional: true } : options);
    this.clock = this.engine.clock;
    this.invalidated = invalidated.map(parseTagTemplate);
    this.operations = new Operations(this.engine, this.roles, mistakes, enabled);
    this.sqlCache =
      own && new SqlCache(own, this.engine, this.operations.trackAsyncContext(), logger);
    this.responses = new ResponseCache(this.engine, this.roles, this.operations);
    this.caching = createCdn(
      this.engine,
      { varies: this.roles.vary.length > 0, logger },
      options.cdn,
    );
    this.persistedQueries = new PersistedQueries(this.engine);
    this.limits = new Limits(options.limits);
    this.plugin = createPlugin(this);
    logEvents(this.engine.events, logger, mistakes);
  }

  /** The `pool` option with a cache inside. Give it to Prisma, Drizzle, Kysely or Knex. */
  get pool(): Pool {
    if (this.sqlCache) return this.sqlCache.pool;
    throw new TypeError('Expected createCache({ pool }) to have been given your pg.Pool.');
  }

  /** @internal Undefined until the cache has started with a schema. */
  get plan(): SchemaPlan | undefined {
    return this.operations.plan;
  }

  loader<Key, Row>(
    options: BatchLoaderOptions<Context, Key, Row>,
  ): Loader<Context, Key, Row | null>;
  loader<Key, Value>(
    options: SingleLoaderOptions<Context, Key, Value>,
  ): Loader<Context, Key, Value>;
  loader<Key, Value>(
    options: LoaderOptions<Context, Key, Value>,
  ): Loader<Context, Key, Value | null> {
    if (this.loaders.has(options.name)) {
      throw new TypeError(`Expected a new loader name, but "${options.name}" is taken.`);
    }
    if (this.plan) {
      throw new TypeError(
        `Expected loader "${options.name}" to be declared before the server starts.`,
      );
    }
    const loader = new Loader(this.operations, options);
    this.loaders.set(loader.name, loader as unknown as AnyLoader);
    return loader as Loader<Context, Key, Value | null>;
  }

  /** Apollo's options for the plugin and compiled execution together. They replace `schema`. */
  apolloOptions(
    schema: GraphQLSchema,
    plugins: readonly ApolloServerPlugin<Context>[] = [],
  ): ApolloOptions<Context> {
    this.gateway = new Gateway(schema, new Executor(schema, this.limits), this.operations);
    const { otherPlugins } = this.gateway;
    return {
      ...this.limits.apolloOptions(),
      persistedQueries: { cache: this.persistedQueries },
      gateway: this.gateway.option(),
      plugins: [
        this.plugin,
        CACHE_CONTROL_DISABLED,
        ...plugins.map((one) => otherPlugins.watch(one)),
      ],
    };
  }

  /** A node:http listener for the GraphQL path, which answers hits without Apollo. */
  handler<Request extends Incoming = Incoming>(
    apollo: ApolloServer<Context>,
    options: HandlerOptions<Context, Request> = {},
  ): (request: Request, response: ServerResponse) => void {
    return new Handler(this, apollo, options).handle;
  }

  /** A node:http listener for the metrics and the live page. It returns false for other paths. */
  operator(options: OperatorOptions): OperatorListener {
    if (this.monitor) throw new TypeError('Expected one call of operator(); share its listener.');
    if (!options.token && !options.local) return () => false;
    const parts = {
      loaders: this.loaders,
      plan: () => this.plan,
      responses: this.responses.store,
      statements: this.sqlCache,
      purgers: this.caching.purgers,
      logger: this.logger,
    };
    this.operations.listener = this.monitor = createMonitor(this.engine, parts, options);
    if (this.running) this.monitor.start();
    return this.monitor.listener;
  }

  /** Invalidates tags on every replica, for changes that no followed table reports. */
  invalidate(tags: readonly string[]): Promise<void> {
    return this.operations.invalidate(tags.map(normalizeTag));
  }

  /** Gives `task` a context with which loaders work outside a GraphQL request. */
  readonly run: Run<Context> = async (context, task) => {
    try {
      return await this.runTask(context, task);
    } finally {
      // If a resolver has called this with a context of its own, its operation has no record of it.
      if (!this.operations.of(context)) this.engine.journal.record(undefined);
    }
  };

  private readonly runTask: Run<Context> = (context, task) =>
    runTask(this.operations, context, (own) => task(own as Context));

  /** A part that a response can do without: undefined if it fails or takes over `ms`. */
  async optional<T>(
    context: Context,
    ms: number,
    task: (context: Context) => Promise<T>,
  ): Promise<T | undefined> {
    const finished = task(context).then((value) => ({ value }));
    const result = await within(ms, finished).catch(() => undefined);
    if (!result) this.operations.forbidKeeping(context);
    return result?.value;
  }

  /** Registers work to run at start-up and after Redis returns, on one replica at a time. */
  warm(warmer: (run: Run<Context>) => Promise<unknown>): void {
    this.warmers.push(() => warmer(this.runTask));
  }

  scratch<Value>(options: ScratchOptions): Scratch<Context, Value> {
    return new Scratch(this.operations, options);
  }

  status(): EngineStatus {
    return this.engine.status();
  }

  /** @internal Works out every policy without connecting to anything. */
  inspect(schema: GraphQLSchema): SchemaPlan {
    const plan = planSchema(schema, this.options, this.roles.vary);
    const serves = [...this.loaders.values()].flatMap(({ options }) => options.serves ?? []);
    for (const field of plan.fields.values()) field.served = isServed(field, serves);
    for (const loader of this.loaders.values()) plan.mistakes.push(...loader.bind(plan));
    return plan;
  }

  /**
   * The server calls this, and again if it replaces its schema. A process that only sends
   * invalidations calls it with no schema.
   */
  async start(schema?: GraphQLSchema): Promise<void> {
    const code = schema && !this.started ? this.codeOf(schema) : '';
    if (schema && !this.instrumented.has(schema)) this.use(schema);
    this.started ??= this.connect(code).catch((error: unknown) => {
      this.started = undefined;
      throw error;
    });
    await this.started;
  }

  /** @internal */
  isServing(schema: GraphQLSchema): boolean {
    return this.running && schema === this.plan?.schema;
  }

  /**
   * @internal For a host that is given a schema with each request. Two may be in use at once, as
   * with one for each tenant, and no key tells their values apart. So only the first is cached.
   */
  async serves(schema: GraphQLSchema): Promise<boolean> {
    const first = this.plan?.schema ?? schema;
    if (schema !== first && !this.instrumented.has(schema)) {
      this.instrumented.add(schema);
      instrumentMutations(this.operations, planSchema(schema));
      this.operations.mistakes.report({
        coordinate: 'A second schema',
        message: 'is not cached; give every server the same schema object, or its own cache',
      });
    }
    await this.start(first);
    return schema === first;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    // A start that is under way would go on to open what is closed here. Its caller gets its error.
    await this.started?.catch(() => {});
    this.running = false;
    await this.monitor?.stop();
    await this.caching.stop();
    await this.engine.stop();
    await this.sqlCache?.stop();
  }

  private use(schema: GraphQLSchema): void {
    const { operations, engine, loaders } = this;
    const plan = this.inspect(schema);
    if (plan.mistakes.length > 0) throw new PolicyError(plan.mistakes);
    const ofTables = engine.tables.flatMap(({ tags, ownTag }) => [
      ...tags.map(({ template }) => template),
      parseTagTemplate(ownTag),
    ]);
    checkTags(plan, loaders.values(), [...ofTables, ...this.invalidated], operations.mistakes);
    instrumentSchema(operations, plan);
    this.instrumented.add(schema);
    if (operations.plan) engine.invalidations.dropAll('the schema was replaced');
    operations.plan = plan;
    const untagged = untaggedFields([...loaders.values()], plan).join(', ');
    if (untagged && !operations.asyncContext) this.logger.info(`${UNTAGGED}: ${untagged}`);
  }

  private async connect(code: string): Promise<void> {
    await this.sqlCache?.check();
    await this.engine.start(this.engine.redis && code ? await this.versionOf(code) : '');
    await this.sqlCache?.start();
    await this.caching.start();
    this.running = true;
    this.monitor?.start();
    const { engine, logger } = this;
    const { enabled } = this.operations;
    startWarming({ engine, logger, enabled }, this.warmers, this.stopping.signal);
  }

  /** One process may hold several caches, which its files cannot tell apart. */
  private codeOf(schema: GraphQLSchema): string {
    const loaders = [...this.loaders.values()].flatMap(({ options }) => Object.values(options));
    const resolvers = [...planSchema(schema).fields.values()].map(({ field }) => field.resolve);
    return [printSchema(schema), ...(loaders as unknown[]), ...resolvers].join('\n');
  }

  /** Replicas share entries only if they run the same code. */
  private async versionOf(code: string): Promise<string> {
    const { version = '' } = this.options;
    const files = await releaseFingerprint();
    if (!files && !version) this.logger.warn(TOO_MUCH_CODE);
    const release = files ?? (version || nonce());
    return digest(`${release}\n${version}\n${code}`).replace(/[_-]/g, '').slice(0, 8);
  }
}

function checkDefaultMaxAge(seconds: unknown, roles: ContextRoles): void {
  if (seconds === undefined || seconds === 0) return;
  if (typeof seconds !== 'number' || !(seconds > 0 && seconds < Infinity)) {
    throw new TypeError('Expected defaultMaxAge to be a number of seconds, 0 or more.');
  }
  if (roles.knowsCaller) return;
  throw new TypeError(
    'Expected `caller` beside `defaultMaxAge`, which keeps each response for its own caller. If nobody signs in, pass `caller: () => null`.',
  );
}
