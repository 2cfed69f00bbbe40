import { execute as plainExecute, type GraphQLSchema } from 'graphql';
import { endOfTurn } from '../common/turn.js';
import { PolicyError } from '../graphql/policy/mistakes.js';
import { Execution, type Execute } from './execution.js';
import { partsOf, worstOf, type Hosted } from './host.js';
import { skipByteCount } from './yoga-body.js';

export interface EnvelopOptions {
  /** Answers hits even though a plugin listed earlier wraps or replaces `execute`, and is skipped. */
  hitsSkipPlugins?: boolean;
}

/** Fits the `plugins` of GraphQL Yoga and of Envelop, and needs the types of neither. */
export interface EnvelopPlugin {
  onPluginInit(payload: { plugins: object[] }): void;
  onSchemaChange(payload: { schema: GraphQLSchema }): void;
  onDispose(): Promise<void>;
}

interface Executing {
  readonly args: { readonly contextValue: { readonly request?: Partial<Request> } };
  readonly executeFn: Execute;
  readonly setExecuteFn: (execute: Execute) => void;
  readonly subscribeFn: Execute;
  readonly setSubscribeFn: (subscribe: Execute) => void;
}

const WRAPPED =
  'A plugin listed before useFrescor wraps or replaces execute, and a hit would skip it, so responses are not kept. List useFrescor first, or pass hitsSkipPlugins.';
const REPLACED =
  'A plugin listed after useFrescor replaces execute, so nothing is cached. Remove it, or list it first and pass hitsSkipPlugins.';

/**
 * The plugin for GraphQL Yoga and Envelop. A kept response takes the place of execution alone, so
 * every other plugin still sees the request, and can refuse it.
 */
export function useFrescor(cache: Hosted, options: EnvelopOptions = {}): EnvelopPlugin {
  const parts = partsOf(cache);
  // Entries are taken out once read. V8 would keep their values, and so their requests, until a
  // full collection.
  const byContext = new WeakMap<object, Execution>();
  const byRequest = new WeakMap<object, Execution[]>();
  let firstSchema: GraphQLSchema | undefined;
  /** Yoga's own `execute`, once it has been seen. */
  let plain: Execute | undefined;
  const warned = new Set<string>();

  function warnOnce(message: string): void {
    if (!warned.has(message)) parts.logger.warn(message);
    warned.add(message);
  }

  /** A mistake in the policy stops the process. After any other failure, each request tries again. */
  async function startEarly(schema: GraphQLSchema): Promise<void> {
    try {
      await parts.serves(schema);
    } catch (error) {
      if (error instanceof PolicyError) throw error;
      parts.logger.warn(`The cache could not start, and will try again: ${String(error)}`);
    }
  }

  function wrap(run: Execute, { args: { contextValue } }: Executing, mayKeep: boolean): Execute {
    const { request } = contextValue;
    const headers = typeof request?.headers?.get === 'function' ? request.headers : undefined;
    const execution = new Execution(parts, { mayKeep, ownsContext: true, headers });
    byContext.set(contextValue, execution);
    if (request && headers) byRequest.set(request, [...(byRequest.get(request) ?? []), execution]);
    return (args) => execution.run(run, args);
  }

  /** Runs after every other plugin, since the app may commit in one of their hooks. */
  const last = {
    onRequestParse: skipByteCount,
    onExecute({ args }: Executing) {
      const execution = byContext.get(args.contextValue);
      byContext.delete(args.contextValue);
      return {
        onExecuteDone({ result }: { result: { data?: unknown } }) {
          if (execution?.ran === false && result.data) warnOnce(REPLACED);
          return execution?.settle();
        },
      };
    },
    onResponse({ request, response }: { request: Request; response: Response }) {
      const executions = byRequest.get(request);
      if (!executions) return undefined;
      byRequest.delete(request);
      response.headers.set('x-cache', worstOf(executions.map(({ outcome }) => outcome)));
      const settling = executions.flatMap((execution) => execution.settle() ?? []);
      return settling.length > 0 ? Promise.all(settling) : undefined;
    },
  };

  const plugin = {
    onPluginInit: ({ plugins }: { plugins: object[] }) => void plugins.push(last),
    onSchemaChange({ schema }: { schema: GraphQLSchema }) {
      // Other plugins may yet replace it.
      if (!firstSchema) queueMicrotask(() => void startEarly(firstSchema ?? schema));
      firstSchema = schema;
    },
    onParams: endOfTurn,
    onExecute(payload: Executing) {
      const { executeFn } = payload;
      if (executeFn !== plain && executeFn.name === 'normalizedExecutor') plain = executeFn;
      const isPlain = executeFn === plain || executeFn === plainExecute;
      const mayKeep = isPlain || options.hitsSkipPlugins === true;
      if (!mayKeep) warnOnce(WRAPPED);
      payload.setExecuteFn(wrap(executeFn, payload, mayKeep));
    },
    onSubscribe: (payload: Executing) =>
      payload.setSubscribeFn(wrap(payload.subscribeFn, payload, false)),
    onDispose: () => parts.stop(),
  };
  return plugin;
}
