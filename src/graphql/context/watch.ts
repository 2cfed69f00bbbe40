export interface ContextObserver {
  /** `get` gives the value. An observer that does not want to hear of a getter's reads wraps it. */
  read(name: PropertyKey, get: () => unknown): unknown;
  write(name: PropertyKey): void;
  /** Another observer has taken its place. */
  lose(): void;
}

interface Watch {
  observer: ContextObserver;
  readonly context: object;
  /** The context's own properties, as they were before they became accessors. */
  readonly properties: Map<PropertyKey, PropertyDescriptor>;
}

const WATCH = Symbol('frescor.watch');

/** A property that is read only when the whole context is copied. See `watchCopies`. */
export const COPY = Symbol('frescor.copy');

const watchOf = (context: unknown) => (context as { [WATCH]?: Watch })[WATCH];

/** Read by `await` and by serializers, not by a resolver's own logic. */
const INCIDENTAL = new Set<PropertyKey>([
  WATCH,
  COPY,
  'then',
  'toJSON',
  ...Object.getOwnPropertyNames(Object.prototype),
  Symbol.toPrimitive,
  Symbol.toStringTag,
  Symbol.iterator,
  Symbol.for('nodejs.util.inspect.custom'),
]);

export const isIncidental = (name: PropertyKey): boolean => INCIDENTAL.has(name);

/**
 * Names that code has looked for with `in` and not found among a context's own. A proxy is not told
 * which object `in` was used on, so each operation that lacks one counts as having read it.
 */
export const soughtNames = new Set<PropertyKey>();

const MAX_NAMES = 500;

/** The names that a copy of the context would have. */
export function enumerableKeys(context: object): PropertyKey[] {
  const names: PropertyKey[] = Object.keys(context);
  for (const name of Object.getOwnPropertySymbols(context)) {
    if (Object.prototype.propertyIsEnumerable.call(context, name)) names.push(name);
  }
  return names;
}

/** As in Apollo, each operation gets its own shallow copy of the context. */
export function copyContext<Context extends object>(context: Context): Context {
  return Object.assign(Object.create(Object.getPrototypeOf(context) as object) as Context, context);
}

/**
 * Reports each use of a context's properties. Libraries key their state on the context's identity,
 * so the object itself is changed, and not wrapped: its properties become accessors, and a proxy
 * in its prototype chain sees the rest. What is added to it later is not watched.
 *
 * All contexts share those accessors and that proxy. V8 keeps both in its old generation, so one
 * made for an operation would hold all of that operation until a full collection.
 */
export function watchContext(context: object, observer: ContextObserver): void {
  if (Object.hasOwn(context, WATCH)) {
    const watch = watchOf(context) as Watch;
    watch.observer.lose();
    watch.observer = observer;
    return;
  }
  const properties = new Map<PropertyKey, PropertyDescriptor>();
  const names = Reflect.ownKeys(context);
  // Deleted from the last to the first, they leave the object in a shape that V8 knows.
  for (const name of names.toReversed()) {
    const property = Object.getOwnPropertyDescriptor(context, name) as PropertyDescriptor;
    // Only a library makes a property that cannot be deleted, and it is that library's own state.
    if (Reflect.deleteProperty(context, name)) properties.set(name, property);
  }
  Object.setPrototypeOf(context, watching(Object.getPrototypeOf(context) as object | null));
  Object.defineProperty(context, WATCH, { value: { observer, context, properties } });
  for (const name of names) {
    const property = properties.get(name);
    if (!property) continue;
    const accessor = accessorOf(name);
    Object.defineProperty(
      context,
      name,
      property.enumerable ? accessor : { ...accessor, enumerable: false },
    );
  }
}

const NOBODY: ContextObserver = { read: (_, get) => get(), write() {}, lose() {} };

/** A copy like `copyContext`'s, made ready to be watched, which is much faster than changing one. */
export function copyToWatch<Context extends object>(given: Context): Context {
  const context = Object.create(watching(Object.getPrototypeOf(given) as object | null)) as Context;
  const properties = new Map<PropertyKey, PropertyDescriptor>();
  Object.defineProperty(context, WATCH, { value: { observer: NOBODY, context, properties } });
  for (const name of enumerableKeys(given)) {
    properties.set(name, { value: given[name as keyof Context] });
    Object.defineProperty(context, name, accessorOf(name));
  }
  return context;
}

/** Makes a spread of a watched context, or `Object.assign`, show as a read of `COPY`. */
export function watchCopies(context: object): void {
  Object.defineProperty(context, COPY, accessorOf(COPY));
}

const accessors = new Map<PropertyKey, PropertyDescriptor>();

function accessorOf(name: PropertyKey): PropertyDescriptor {
  let accessor = accessors.get(name);
  if (accessor) return accessor;
  accessor = {
    enumerable: true,
    configurable: true,
    get(this: object) {
      const watch = watchOf(this);
      const property = watch?.properties.get(name);
      return watch?.observer.read(name, () =>
        property?.get ? property.get.call(this) : property?.value,
      );
    },
    set(this: object, value: unknown) {
      const watch = watchOf(this);
      const property = watch?.properties.get(name);
      if (property?.set) {
        watch?.observer.write(name);
        property.set.call(this, value);
      } else if (!property || this !== watch?.context) {
        Object.defineProperty(this, name, {
          value,
          writable: true,
          enumerable: true,
          configurable: true,
        });
      } else if (value !== property.value) {
        watch.observer.write(name);
        property.value = value;
      }
    },
  };
  if (accessors.size < MAX_NAMES) accessors.set(name, accessor);
  return accessor;
}

const HANDLER: ProxyHandler<object> = {
  get(target, name, receiver) {
    const observer = INCIDENTAL.has(name) ? undefined : watchOf(receiver)?.observer;
    if (!observer) return Reflect.get(target, name, receiver);
    return observer.read(name, () => Reflect.get(target, name, receiver));
  },
  has(target, name) {
    if (!INCIDENTAL.has(name) && soughtNames.size < MAX_NAMES) soughtNames.add(name);
    return name in target;
  },
  set(target, name, value, receiver) {
    const watch = watchOf(receiver);
    if (watch && watch.context === receiver) watch.observer.write(name);
    return Reflect.set(target, name, value, receiver);
  },
};

const NO_PROTOTYPE = Object.create(null) as object;
const proxies = new WeakMap<object, object>();

/** The proxy that stands in front of a prototype. A copy of a watched context has one already. */
function watching(given: object | null): object {
  const prototype = given ?? NO_PROTOTYPE;
  let proxy = proxies.get(prototype);
  if (!proxy) {
    proxy = new Proxy(Object.create(prototype) as object, HANDLER);
    proxies.set(prototype, proxy).set(proxy, proxy);
  }
  return proxy;
}
