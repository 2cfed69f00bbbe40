import type { Entry, Policy } from '../engine/entry.js';
import type { CacheRequest } from './operation.js';
import { locationOf } from './policy/mistakes.js';
import type { FieldPlan } from './policy/plan.js';

const SCOPE = Symbol('frescor.scope');

/** Read by `await` and by serializers, not by a resolver's own logic. */
const INCIDENTAL = new Set(['then', 'toJSON', ...Object.getOwnPropertyNames(Object.prototype)]);

export const scopeOf = (context: unknown): Scope | undefined =>
  (context as { [SCOPE]?: Scope } | undefined)?.[SCOPE];

/**
 * One field's view of one request. Its resolver gets `context`, a proxy with this as the handler,
 * which is how loaders know the field's policy and how reading the caller is noticed.
 */
export class Scope implements ProxyHandler<object> {
  readonly context: object;
  usedLoader = false;
  awaited = false;
  /** Whether this is a mutation field whose resolver has yet to finish. */
  writing = false;
  /** Lets a resolver that only returns a memory hit be completed without waiting for a promise. */
  lastHit: Entry | undefined;

  constructor(
    readonly request: CacheRequest,
    readonly field?: FieldPlan,
    readonly policy: Policy | undefined = field?.policy,
    /** Loaders go straight to their sources. */
    readonly bypass = false,
  ) {
    this.context = new Proxy(request.context, this);
  }

  get(context: object, name: string | symbol): unknown {
    if (name === SCOPE) return this;
    this.noteRead(name);
    return (context as Record<string | symbol, unknown>)[name];
  }

  has(context: object, name: string | symbol): boolean {
    this.noteRead(name);
    return name in context;
  }

  noteLoader(): void {
    this.usedLoader = true;
  }

  /** Apollo's `info.cacheControl`. A hint set while resolving can only tighten the schema's. */
  setCacheHint({ maxAge, scope }: { maxAge?: number; scope?: string }): void {
    const { reading } = this.request;
    if (maxAge !== undefined) reading.limit(reading.startedAt + maxAge * 1000);
    if (scope === 'PRIVATE') this.request.private = true;
  }

  get cacheHint() {
    const tighten = this.setCacheHint.bind(this);
    return { maxAge: (this.policy?.maxAge ?? 0) / 1000, restrict: tighten, replace: tighten };
  }

  protected readCaller(name: string): void {
    const { field, request } = this;
    if (field && !field.private && !field.inherits && field.policy.maxAge > 0) {
      this.report(`reads the caller (context.${name}) but is public; add scope: PRIVATE`);
    }
    request.private = true;
  }

  protected readUndeclared(name: string): void {
    if (this.field?.inherits || this.policy?.maxAge) {
      this.report(
        `reads context.${name}, so it is not cached; list "${name}" under caller, vary or services`,
      );
    }
    this.request.private = true;
    this.request.reading.forbidKeeping();
  }

  private noteRead(name: string | symbol): void {
    if (typeof name === 'symbol') return;
    const role = this.request.runtime.roles.get(name);
    if (role === 'caller') this.readCaller(name);
    else if (!role && !INCIDENTAL.has(name)) this.readUndeclared(name);
  }

  private report(message: string): void {
    const { field, request } = this;
    if (!field || request.isMutation) return;
    const { coordinate } = field;
    request.runtime.report({ coordinate, message, location: locationOf(field.field) });
  }
}

/** What a load function sees. Its values are shared, so it must not know who asked. */
export class LoadScope extends Scope {
  constructor(
    request: CacheRequest,
    private readonly loader: string,
  ) {
    super(request, undefined, undefined, true);
  }

  protected override readCaller(name: string): never {
    throw new TypeError(
      `Loader "${this.loader}" reads the caller (context.${name}), but all callers share its values. Put the caller in its key.`,
    );
  }

  protected override readUndeclared(name: string): never {
    throw new TypeError(
      `Loader "${this.loader}" reads context.${name}. List "${name}" under vary if values depend on it, or under services if not.`,
    );
  }
}
