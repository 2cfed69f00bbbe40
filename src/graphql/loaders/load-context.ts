import { isObject } from '../context/services.js';
import { isIncidental } from '../context/watch.js';
import type { Operation } from '../operation.js';

const loadContexts = new WeakSet<object>();

/** Whether a load function, and not a resolver, has passed this context on to another loader. */
export const isLoadContext = (context: unknown): boolean =>
  isObject(context) && loadContexts.has(context);

/** What a load function sees of a context. Its values are shared, so its key must say all it reads. */
export class LoadContext implements ProxyHandler<object> {
  readonly context: object;
  /** It has used a service, which may be the request's own and remember what it has read. */
  usedService = false;
  /** The requests merged into this load have different services, so it holds for none of them. */
  mixed = false;

  constructor(
    private readonly loader: string,
    private readonly isPrivate: boolean,
    private readonly operation: Operation,
    private readonly others: readonly Operation[],
  ) {
    this.context = new Proxy(operation.context, this);
    loadContexts.add(this.context);
  }

  get(context: object, name: string | symbol): unknown {
    const { use } = this.operation;
    const role = use.roleOf(name);
    if (role === 'vary' || (role === 'caller' && this.isPrivate) || isIncidental(name)) {
      return Reflect.get(context, name);
    }
    if (role === 'caller') this.refuseCaller(name);

    // A getter runs on this proxy, so that what it reads is checked too.
    const value: unknown = use.quietly(() => Reflect.get(context, name, this.context));
    if (role === undefined) {
      const isLibraryState = !Object.prototype.propertyIsEnumerable.call(context, name);
      if (typeof name === 'symbol' && isLibraryState) return value;
      throw new TypeError(
        `Loader "${this.loader}" reads context.${String(name)}. List "${String(name)}" under vary if values depend on it, or under services if not.`,
      );
    }
    if (!this.isPrivate && use.isRequestLike(value)) this.refuseCaller(name);
    this.usedService ||= isObject(value);
    const differs = (other: Operation) =>
      other.use.quietly(() => Reflect.get(other.context, name)) !== value;
    if (this.others.some(differs)) {
      this.mixed = true;
      throw new Error('The requests of a merged load have different services');
    }
    return value;
  }

  has(context: object, name: string | symbol): boolean {
    this.get(context, name);
    return name in context;
  }

  private refuseCaller(name: string | symbol): never {
    throw new TypeError(
      `Loader "${this.loader}" reads the caller (context.${String(name)}), but all callers share its values. Put the caller in its key, or give it scope: 'PRIVATE'.`,
    );
  }
}
