export interface ContextObserver {
  /** `get` gives the value. An observer that does not want to hear of a getter's reads wraps it. */
  read(name: PropertyKey, get: () => unknown): unknown;
  write(name: PropertyKey): void;
}

/** Read by `await` and by serializers, not by a resolver's own logic. */
const INCIDENTAL = new Set<PropertyKey>([
  'then',
  'toJSON',
  ...Object.getOwnPropertyNames(Object.prototype),
  Symbol.toPrimitive,
  Symbol.toStringTag,
  Symbol.iterator,
  Symbol.for('nodejs.util.inspect.custom'),
]);

export const isIncidental = (name: PropertyKey): boolean => INCIDENTAL.has(name);

/** As in Apollo, each operation gets its own shallow copy of the context. */
export function copyContext<Context extends object>(context: Context): Context {
  return Object.assign(Object.create(Object.getPrototypeOf(context) as object) as Context, context);
}

/**
 * Reports each use of a context's properties. Libraries key their state on the context's identity,
 * so the object itself is changed, and not wrapped: its properties become accessors, and a proxy
 * in its prototype chain sees the rest. What is added to it later is not watched.
 */
export function watchContext(context: object, observer: ContextObserver): void {
  for (const name of Reflect.ownKeys(context)) watchProperty(context, name, observer);

  const inherited = Object.create(Object.getPrototypeOf(context) as object | null) as object;
  const prototype = new Proxy(inherited, {
    get(target, name, receiver) {
      if (INCIDENTAL.has(name)) return Reflect.get(target, name, receiver);
      return observer.read(name, () => Reflect.get(target, name, receiver));
    },
    has(target, name) {
      if (!INCIDENTAL.has(name)) observer.read(name, () => Reflect.get(target, name, context));
      return name in target;
    },
    set(target, name, value, receiver) {
      if (receiver === context) observer.write(name);
      return Reflect.set(target, name, value, receiver);
    },
  });
  Object.setPrototypeOf(context, prototype);
}

function watchProperty(context: object, name: PropertyKey, observer: ContextObserver): void {
  const original = Object.getOwnPropertyDescriptor(context, name);
  // Only a library makes a property that cannot be changed, and it is that library's own state.
  if (!original?.configurable) return;
  let value: unknown = original.value;
  const current = () => value;
  Object.defineProperty(context, name, {
    get(this: object) {
      return observer.read(name, original.get ? () => original.get?.call(this) : current);
    },
    set(this: object, next: unknown) {
      if (original.set) {
        observer.write(name);
        original.set.call(this, next);
      } else if (this !== context) {
        const own = { value: next, writable: true, enumerable: true, configurable: true };
        Object.defineProperty(this, name, own);
      } else if (next !== value) {
        observer.write(name);
        value = next;
      }
    },
  });
}
