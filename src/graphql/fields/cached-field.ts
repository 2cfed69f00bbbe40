import type { GraphQLResolveInfo } from 'graphql';
import type { Policy } from '../../engine/entry.js';
import { digest, keyText } from '../../common/keys.js';
import { asError, type Source } from '../../engine/source.js';
import type { FieldPlan } from '../policy/plan.js';
import type { CacheRequest } from '../operation.js';
import { Scope } from '../scope.js';
import { fillTags, isThenable, type Resolution } from './resolution.js';

/** A resolver that looks at these may answer differently for the same parent and arguments. */
const REQUEST_SPECIFIC_INFO = new Set<string | symbol>([
  'fieldNodes',
  'fragments',
  'operation',
  'variableValues',
  'path',
  'cacheControl',
]);

const NOT_SHAREABLE = new Error('The resolver must run for each request');

interface Attempt extends Resolution {
  readonly scope: Scope;
  /** The resolver's own outcome, if this request was the one to run it. */
  result?: Promise<unknown>;
  /** Whether it returned a promise. */
  awaited?: boolean;
}

/** Gives up on caching the moment that the resolver depends on more than the entry's key. */
class WatchedScope extends Scope {
  constructor(
    private readonly outer: Scope,
    private readonly giveUp: () => void,
  ) {
    super(outer.request, outer.field, outer.policy);
  }

  override noteLoader(): void {
    this.outer.noteLoader();
    this.giveUp();
  }

  protected override readCaller(name: string): void {
    if (!this.field?.private) this.giveUp();
    super.readCaller(name);
  }

  protected override readUndeclared(name: string): void {
    this.giveUp();
    super.readUndeclared(name);
  }
}

export function cachesItself(request: CacheRequest, field: FieldPlan): boolean {
  const { runtime } = request;
  return (
    (field.kind === 'fetches' || field.kind === 'untried') &&
    field.hasResolver &&
    !field.inherits &&
    runtime.enabled &&
    !request.isMutation &&
    (!field.private || runtime.caller.length > 0)
  );
}

/** Caches what an ordinary resolver returns, keyed by its parent and its arguments. */
export async function resolveCachedField(
  scope: Scope,
  field: FieldPlan,
  policy: Policy,
  resolution: Resolution,
): Promise<unknown> {
  const { request } = scope;
  const attempt: Attempt = { ...resolution, scope };
  const key = entryKeyOf(request, field, resolution);
  if (key !== undefined) {
    const entry = request.runtime.engine.reader.peek(key, policy, request.reading);
    if (entry) return entry.value;
    try {
      const want = { key, argument: attempt, policy };
      return await request.read(`field ${field.coordinate}`, want, () => sourceOf(request, field));
    } catch (error) {
      if (error !== NOT_SHAREABLE) throw error;
    }
  }
  const { resolve, parent, args, info } = resolution;
  request.reading.extraTags.push(...tagsOf(request, field, resolution));
  const result = attempt.result ?? resolve(parent, args, scope.context, info);
  scope.awaited ||= attempt.awaited ?? isThenable(result);
  return result;
}

export function tagsOf(request: CacheRequest, field: FieldPlan, { args, parent }: Resolution) {
  return request.runtime.engine.withTableTags(fillTags(field.tags, request, [args, parent]));
}

function entryKeyOf(request: CacheRequest, field: FieldPlan, { parent, args }: Resolution) {
  const { runtime, varyKey, context } = request;
  try {
    const of = field.isRoot ? '' : `:${digest(runtime.engine.codec.encode(parent))}`;
    const callerKey = field.private ? runtime.callerKey(context) : '';
    if (callerKey === undefined) return undefined;
    const caller = callerKey && `:${digest(callerKey)}`;
    // Encoding refuses an argument, such as a class instance, whose JSON might hide a difference.
    runtime.engine.codec.encode(args);
    return `field:${field.coordinate}:${varyKey}${keyText({ args })}${of}${caller}`;
  } catch {
    // A parent or argument that cannot be encoded cannot be told from another.
    return undefined;
  }
}

function sourceOf(request: CacheRequest, field: FieldPlan): Source<Attempt> {
  return {
    name: field.coordinate,
    retention: 0,
    transientArguments: true,
    tagsOf: ({ args, parent }) => fillTags(field.tags, request, [args, parent]),
    load: (attempts) => Promise.all(attempts.map((attempt) => runWatched(field, attempt))),
  };
}

/** Settles early on giving up, so that a resolver never holds a lock while it waits for a loader. */
function runWatched(field: FieldPlan, attempt: Attempt): Promise<unknown> {
  const { resolve, parent, args, scope } = attempt;
  return new Promise((settle) => {
    const giveUp = () => {
      field.kind = 'direct';
      settle(NOT_SHAREABLE);
    };
    const info = new Proxy(attempt.info, {
      get(target, name) {
        if (REQUEST_SPECIFIC_INFO.has(name)) giveUp();
        return target[name as keyof GraphQLResolveInfo];
      },
    });
    attempt.result = (async () => {
      const result = resolve(parent, args, new WatchedScope(scope, giveUp).context, info);
      attempt.awaited = isThenable(result);
      if (field.kind === 'untried') {
        field.kind = attempt.awaited || field.isRoot ? 'fetches' : 'derived';
      }
      if (field.kind === 'derived') settle(NOT_SHAREABLE);
      return result;
    })();
    attempt.result
      .then((value) => settle(mayKeep(field, scope, value) ? value : NOT_SHAREABLE))
      .catch((error: unknown) => settle(asError(error)));
  });
}

function mayKeep(field: FieldPlan, { request }: Scope, value: unknown): boolean {
  try {
    // Encoding runs the value's getters while a read of the caller can still stop it being kept.
    request.runtime.engine.codec.encode(value);
  } catch {
    // The engine reports a value that cannot be encoded, and keeps it for nobody.
    return true;
  }
  return field.accepts(value);
}
