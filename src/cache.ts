import type { ServerResponse } from 'node:http';
import type { ApolloServer, ApolloServerPlugin } from '@apollo/server';
import { ApolloServerPluginCacheControlDisabled } from '@apollo/server/plugin/disabled';
import { printSchema, type GraphQLSchema } from 'graphql';
import { within } from './common/clock.js';
import type { EngineStatus } from './engine/engine.js';
import { digest } from './common/keys.js';
import { normalizeTag } from './common/tags.js';
import { createGateway, createPlugin } from './hosts/apollo.js';
import { Edge } from './cdn/cdn.js';
import { PersistedQueries } from './hosts/persisted-queries.js';
import { Executor } from './graphql/execution/executor.js';
import { untaggedFields } from './explain/untagged.js';
import { instrumentSchema } from './graphql/fields/instrument.js';
import { Front, type HandlerOptions } from './hosts/http/handler.js';
import type { Incoming } from './hosts/http/incoming.js';
import { Memo } from './graphql/responses.js';
import {
  Loader,
  type BatchLoaderOptions,
  type LoaderOptions,
  type SingleLoaderOptions,
} from './graphql/loader.js';
import { Limits } from './graphql/limits/limits.js';
import { Observer, type OperatorOptions } from './operator/observer.js';
import { logEvents } from './graphql/log-events.js';
import type { CacheOptions } from './options.js';
import { PolicyError } from './graphql/policy/mistakes.js';
import { planSchema, type SchemaPlan } from './graphql/policy/plan.js';
import { CacheRequest } from './graphql/operation.js';
import { Runtime } from './graphql/runtime.js';
import { scopeOf } from './graphql/scope.js';
import { Scratch, type ScratchOptions } from './graphql/scratch.js';
import { startWarming } from './graphql/warming.js';

export function createCache<Context extends object = Record<string, unknown>>(
  options: CacheOptions<Context> = {},
): Cache<Context> {
  return new Cache(options);
}

const UNTAGGED = 'No tag of their own, so what no tagged loader gives them is bounded by TTL alone';

type Run<Context> = <T>(context: Context, task: (context: Context) => Promise<T>) => Promise<T>;

export class Cache<Context extends object> {
  /** Caches in any Apollo integration. Apollo's start and stop become the cache's. */
  readonly plugin: ApolloServerPlugin;
  /** @internal */
  readonly runtime: Runtime;
  /** @internal */
  readonly memo: Memo;
  /** @internal */
  readonly loaders = new Map<string, Loader<Context, never, unknown>>();
  /** @internal */
  plan: SchemaPlan | undefined;
  /** @internal */
  readonly edge: Edge;
  /** @internal */
  readonly observer: Observer;
  private readonly persistedQueries: PersistedQueries;
  private readonly limits: Limits;
  private executor: Executor | undefined;
  private readonly stopping = new AbortController();
  private readonly warmers: (() => Promise<unknown>)[] = [];

  constructor(private readonly options: CacheOptions<Context>) {
    this.runtime = new Runtime(options as CacheOptions<Record<string, unknown>>);
    this.edge = new Edge(this.runtime, options.cdn);
    this.observer = new Observer(this);
    this.memo = new Memo(this.runtime, this.observer);
    this.persistedQueries = new PersistedQueries(this.runtime);
    this.limits = new Limits(options.limits);
    this.plugin = createPlugin(this);
    logEvents(this.runtime);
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
    const loader = new Loader(this.runtime, options);
    this.loaders.set(loader.name, loader as unknown as Loader<Context, never, unknown>);
    return loader as Loader<Context, Key, Value | null>;
  }

  /** Apollo's options for the plugin and compiled execution together. They replace `schema`. */
  apolloOptions(schema: GraphQLSchema, plugins: readonly ApolloServerPlugin<Context>[] = []) {
    this.executor = new Executor(schema, this.limits);
    return {
      ...this.limits.apolloOptions(),
      persistedQueries: { cache: this.persistedQueries },
      gateway: createGateway(schema, this.executor),
      plugins: [this.plugin, ApolloServerPluginCacheControlDisabled(), ...plugins],
    };
  }

  /** A node:http listener for the GraphQL path, with finished responses kept in memory. */
  handler<Request extends Incoming = Incoming>(
    apollo: ApolloServer<Context>,
    options: HandlerOptions<Context, Request> = {},
  ): (request: Request, response: ServerResponse) => void {
    const { runtime, memo, edge, persistedQueries, limits, observer, plugin, executor } = this;
    const parts = { runtime, memo, edge, persistedQueries, limits, observer, plugin, executor };
    return new Front(parts, apollo, options).handle;
  }

  /** A node:http listener for the metrics and the live page. It returns false for other paths. */
  operator(options: OperatorOptions) {
    return this.observer.operator(options);
  }

  /** Invalidates tags on every replica, for changes that no followed table reports. */
  invalidate(tags: readonly string[]): Promise<void> {
    return this.runtime.engine.freshness.invalidate(tags.map(normalizeTag));
  }

  /** Gives `task` a context with which loaders work outside a GraphQL request. */
  readonly run: Run<Context> = async (context, task) => {
    const outer = scopeOf(context);
    // A mutation under way has passed the barrier. Any other context may have outlived its request.
    const mutation = outer?.writing ? outer.request.reading : undefined;
    const admission = mutation
      ? { unsynced: mutation.unsynced, redisTicks: 0 }
      : await this.runtime.engine.freshness.barrier();
    // What the task reads is not part of the outer response's record.
    outer?.noteLoader();
    outer?.request.reading.forbidKeeping();
    const request = new CacheRequest(this.runtime, outer?.request.context ?? context, admission);
    if (mutation) request.reading.budget = mutation.budget;
    return task(request.root.context as Context);
  };

  /** A part that a response can do without: undefined if it fails or takes over `ms`. */
  async optional<T>(
    context: Context,
    ms: number,
    task: (context: Context) => Promise<T>,
  ): Promise<T | undefined> {
    const finished = task(context).then((value) => ({ value }));
    const result = await within(ms, finished).catch(() => undefined);
    if (!result) scopeOf(context)?.request.reading.forbidKeeping();
    return result?.value;
  }

  /** Registers work to run at start-up and after Redis returns, on one replica at a time. */
  warm(warmer: (run: Run<Context>) => Promise<unknown>): void {
    this.warmers.push(() => warmer(this.run));
  }

  scratch<Value>(options: ScratchOptions): Scratch<Context, Value> {
    return new Scratch(this.runtime, options);
  }

  status(): EngineStatus {
    return this.runtime.engine.status();
  }

  /** @internal Works out every policy without connecting to anything. */
  inspect(schema: GraphQLSchema): SchemaPlan {
    const plan = planSchema(schema, this.options.overrides);
    for (const loader of this.loaders.values()) plan.mistakes.push(...loader.bind(plan));
    return plan;
  }

  /** Apollo calls this. A process that only sends invalidations calls it with no schema. */
  async start(schema?: GraphQLSchema): Promise<void> {
    const version = schema ? this.versionOf(schema) : '';
    if (schema) {
      this.plan = this.inspect(schema);
      if (this.plan.mistakes.length > 0) throw new PolicyError(this.plan.mistakes);
      instrumentSchema(this.runtime, this.plan);
      const untagged = untaggedFields(this, this.plan).join(', ');
      if (untagged) this.runtime.logger.info(`${UNTAGGED}: ${untagged}`);
    }
    await this.runtime.engine.start(version);
    await this.edge.start();
    this.observer.start();
    startWarming(this.runtime, this.warmers, this.stopping.signal);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.observer.stop();
    await this.edge.stop();
    await this.runtime.engine.stop();
  }

  /** Changes with the schema and the code that loads, so that a deploy never reads an old shape. */
  private versionOf(schema: GraphQLSchema): string {
    const loaders = [...this.loaders.values()].flatMap(({ options }) => Object.values(options));
    const resolvers = [...planSchema(schema).fields.values()].map(({ field }) => field.resolve);
    const parts: unknown[] = [this.options.version, printSchema(schema), ...loaders, ...resolvers];
    return digest(parts.join('\n')).replace(/[_-]/g, '').slice(0, 6);
  }
}
