// The two values that the cache would import from Apollo. An app on another server then loads none
// of it, and a CommonJS app does not load its ES build as well.
import type { ApolloServerPlugin, HeaderMap } from '@apollo/server';

/** What `ApolloServerPluginCacheControlDisabled()` returns. */
export const CACHE_CONTROL_DISABLED = {
  __internal_plugin_id__: 'CacheControl',
  __is_disabled_plugin__: true,
} as ApolloServerPlugin;

class CaseInsensitiveMap extends Map<string, string> {
  override get(name: string) {
    return super.get(name.toLowerCase());
  }
  override has(name: string) {
    return super.has(name.toLowerCase());
  }
  override set(name: string, value: string) {
    return super.set(name.toLowerCase(), value);
  }
  override delete(name: string) {
    return super.delete(name.toLowerCase());
  }
}

export const createHeaderMap = () => new CaseInsensitiveMap() as HeaderMap;
