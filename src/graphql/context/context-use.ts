import type { RequestHeaders } from './headers.js';
import { replyOf, type HttpRequest } from './request.js';
import type { ContextRoles, Role } from './roles.js';
import { isObject, knowsCaller } from './services.js';
import { COPY, soughtNames, type ContextObserver } from './watch.js';

/** A property's name, and what it must hold in another request's context. */
export type Condition = readonly [name: PropertyKey, expected: unknown];

export function meets(context: object, conditions: readonly Condition[]): boolean {
  return conditions.every(([name, expected]) => Reflect.get(context, name) === expected);
}

/** Told of the reads that keep a result from being shared, so that the log can name the field. */
export type ReadListener = (kind: 'caller' | Obstacle, name: string) => void;

/** The uses of a context that keep a result from being kept at all. */
type Obstacle = 'undeclared' | 'request' | 'reply';

/** The objects that contexts have held, to tell a long-lived one from one made for a request. */
export class SeenObjects {
  private readonly latest = new Map<PropertyKey, WeakRef<object>>();
  readonly services = new WeakSet<object>();

  /** False once the property has held another object. */
  isSteady(name: PropertyKey, value: object): boolean {
    const previous = this.latest.get(name);
    if (previous?.deref() === value) return true;
    this.latest.set(name, new WeakRef(value));
    return previous === undefined;
  }
}

/**
 * What one operation has done with its context. It is judged for the whole operation, and not
 * field by field: a guard remembers its verdict, so only the first guarded field is seen to read
 * the caller, though all of them depend on it.
 */
export class ContextUse implements ContextObserver {
  readonly varyKey: string;
  readonly shape: string;
  /** Undefined if the caller is not plain data, or is no longer the one who began the operation. */
  callerKey: string | undefined;
  /** It has read the caller, so what it finishes from now on is that caller's. */
  private = false;
  /** It has read something that no key or condition holds, so none of its results can be kept. */
  unkeepable = false;
  /** It has put state on the context, which a cached resolver would neither set nor see. */
  wrote = false;
  /** It has changed a `vary` property, so its keys no longer say what it reads. */
  changedVary = false;
  private readonly required = new Map<PropertyKey, unknown>();
  private readonly written = new Set<PropertyKey>();
  private readonly callerNames: readonly PropertyKey[];
  private readonly requests: readonly HttpRequest[];
  /** What each request's response held when the operation began. */
  private readonly replies: readonly string[];
  private muted = false;

  constructor(
    private readonly context: object,
    private readonly headers: RequestHeaders,
    private readonly startedAt: number,
    private readonly roles: ContextRoles,
    private readonly seen: SeenObjects,
    private readonly onRead: ReadListener,
  ) {
    this.varyKey = roles.varyKey(context);
    this.shape = roles.shapeOf(context);
    this.callerNames = roles.callerNamesIn(context);
    this.callerKey = roles.callerKey(context, headers, startedAt);
    // Without a key, the caller's getter may be one that throws, and nothing private is kept anyway.
    this.requests = this.callerKey === undefined ? [] : roles.requestsIn(context, this.callerNames);
    this.replies = this.requests.map(replyOf);
  }

  /** Looks again, since middleware can change the caller from within. */
  callerHolds(): boolean {
    const { roles, context, headers, startedAt } = this;
    const key = this.quietly(() => roles.callerKey(context, headers, startedAt));
    if (key !== this.callerKey) this.callerKey = undefined;
    return this.callerKey !== undefined;
  }

  /** Whether a property that stands for the caller is absent, as it may be for a guest. */
  get lacksCaller(): boolean {
    return this.callerNames.some((name) => !Object.hasOwn(this.context, name));
  }

  /** What another request's context must hold for this operation's response to be its own too. */
  conditions(): Condition[] {
    return [...this.required];
  }

  /** An undeclared property that it has read. Neither Redis nor a CDN could check that condition. */
  get undeclaredName(): string | undefined {
    for (const [name, value] of this.required) {
      const isOwnState = typeof name === 'symbol' || this.written.has(name);
      if (value !== undefined || !isOwnState) return String(name);
    }
    return undefined;
  }

  get hasConditions(): boolean {
    return this.undeclaredName !== undefined;
  }

  /** Uses the context with no effect on what may be kept. */
  quietly<T>(use: () => T): T {
    const { muted } = this;
    this.muted = true;
    try {
      return use();
    } finally {
      this.muted = muted;
    }
  }

  roleOf(name: PropertyKey): Role | undefined {
    const role = this.roles.of(name);
    return role !== 'vary' && this.callerNames.includes(name) ? 'caller' : role;
  }

  /** Whether a declared service in fact knows the caller. */
  isRequestLike(service: unknown): boolean {
    if (!isObject(service) || this.seen.services.has(service)) return false;
    const callers = this.callerKey ? this.quietly(() => this.roles.callersIn(this.context)) : [];
    if (knowsCaller(service, callers)) return true;
    this.seen.services.add(service);
    return false;
  }

  read(name: PropertyKey, get: () => unknown): unknown {
    if (this.muted) return get();
    // With a member's context, the same copy would have read the caller.
    if (name === COPY) return void (this.private = true);
    const role = this.roleOf(name);
    if (role === 'caller') {
      this.private = true;
      this.onRead('caller', String(name));
    }
    // The key holds these values, whatever their getters read to make them.
    if (role === 'caller' || role === 'vary') return this.quietly(get);

    const value = get();
    if (this.written.has(name)) return value;
    if (role === undefined) this.noteUndeclared(name, value);
    else if (this.isRequestLike(value)) this.refuse('request', name);
    return value;
  }

  write(name: PropertyKey): void {
    const role = this.roleOf(name);
    this.wrote = true;
    this.written.add(name);
    if (role === 'vary') this.changedVary = this.unkeepable = true;
    if (role !== 'caller') return;
    this.private = true;
    this.callerKey = undefined;
  }

  lose(): void {
    this.unkeepable = true;
  }

  /** Notes the uses that are not seen as they happen. Call it before a result is judged. */
  review(): void {
    const { context, requests, replies } = this;
    // A hit would lack the header, such as a cookie or a rate limiter's count, that was set.
    if (this.private && requests.some((one, at) => replyOf(one) !== replies[at])) {
      this.refuse('reply', 'res');
    }
    // A CDN's key does not hold the context's shape.
    for (const name of soughtNames) {
      if (!Object.hasOwn(context, name))
        this.read(name, () => this.quietly(() => Reflect.get(context, name)));
    }
  }

  private noteUndeclared(name: PropertyKey, value: unknown): void {
    if (this.required.has(name) && this.required.get(name) === value) return;
    if (value === undefined && !Object.hasOwn(this.context, name)) {
      return void this.required.set(name, undefined);
    }
    // One object that every request holds, such as a database client, needs no declaring to keep
    // a response: the next request must only hold it too. An entry in Redis cannot check that.
    if (!isObject(value) || !this.seen.isSteady(name, value))
      return this.refuse('undeclared', name);
    this.required.set(name, value);
  }

  private refuse(kind: Obstacle, name: PropertyKey): void {
    this.lose();
    this.onRead(kind, String(name));
  }
}
