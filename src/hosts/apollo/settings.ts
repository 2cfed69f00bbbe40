import type { ApolloServerPlugin } from '@apollo/server';
import { execute, type DocumentNode, type ExecutionResult } from 'graphql';
import type { Resolver } from '../../graphql/fields/scopes.js';
import { isInstrumented } from '../instrumented.js';
import type { OtherPlugins } from './other-plugins.js';

/** The options of an Apollo server that decide what a request is answered with. */
export interface ApolloSettings {
  /** Whether other plugins, or a tracer, take part in requests. */
  readonly hasOtherHooks: boolean;
  /** Whether some of those were not passed to `apolloOptions`, so that their hooks are unknown. */
  readonly hasUnwatchedHooks: boolean;
  readonly fieldResolver: Resolver | undefined;
  rootValueOf(document: DocumentNode): unknown;
  stringifyResult(result: ExecutionResult): string | Promise<string>;
}

interface Internals {
  plugins: (ApolloServerPlugin & { __internal_plugin_id__?: string })[];
  fieldResolver?: Resolver;
  rootValue?: unknown;
  stringifyResult: ApolloSettings['stringifyResult'];
}

/** Apollo installs these by itself, and they never refuse or count a request. */
const PASSIVE_PLUGINS = new Set(['CacheControl', 'DisableSuggestions', 'InlineTrace']);

/**
 * Apollo has no public way to read a started server's options, so this is the one place that looks
 * inside it. If they are not found there, every request goes through Apollo.
 */
export function settingsOf(
  apollo: object,
  own: ApolloServerPlugin,
  others?: OtherPlugins,
): ApolloSettings {
  const { internals = {} } = apollo as { internals?: Partial<Internals> };
  const { plugins, fieldResolver, rootValue, stringifyResult } = internals;
  const takesPart = (plugin: Internals['plugins'][number]) =>
    plugin !== own &&
    plugin.requestDidStart !== undefined &&
    !PASSIVE_PLUGINS.has(plugin.__internal_plugin_id__ ?? '');
  const takingPart = plugins?.filter(takesPart) ?? [];
  const isOpaque = !plugins || !stringifyResult || isInstrumented(execute);
  return {
    hasOtherHooks: isOpaque || takingPart.length > 0,
    hasUnwatchedHooks: isOpaque || takingPart.some((plugin) => !others?.isWatched(plugin)),
    fieldResolver,
    rootValueOf: (document) => (typeof rootValue === 'function' ? rootValue(document) : rootValue),
    stringifyResult: stringifyResult ?? JSON.stringify,
  };
}
