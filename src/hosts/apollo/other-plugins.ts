import type { ApolloServerPlugin, BaseContext } from '@apollo/server';

/**
 * Watches which hooks the app's plugins give. Apollo's `responseForOperation` is the fastest way to
 * answer a hit, but it skips two hooks of other plugins, and either may refuse the request.
 */
export class OtherPlugins {
  /** Whether any has given one of those hooks. It is set before that request reaches them. */
  hookExecution = false;
  private readonly watched = new WeakSet<object>();

  /** Gives the plugin for Apollo to use in its place. */
  watch<Context extends BaseContext>(plugin: ApolloServerPlugin<Context>) {
    if (!plugin.requestDidStart) return plugin;
    const requestDidStart: typeof plugin.requestDidStart = async (requestContext) => {
      const listener = await plugin.requestDidStart?.(requestContext);
      if (listener?.responseForOperation || listener?.executionDidStart) this.hookExecution = true;
      return listener;
    };
    const proxy = new Proxy(Object.create(plugin) as typeof plugin, {
      get(_, name) {
        if (name === 'requestDidStart') return requestDidStart;
        const value: unknown = Reflect.get(plugin, name);
        // A class with private fields must be called as itself.
        return typeof value === 'function' ? (value.bind(plugin) as unknown) : value;
      },
    });
    this.watched.add(proxy);
    return proxy;
  }

  isWatched(plugin: object): boolean {
    return this.watched.has(plugin);
  }
}
