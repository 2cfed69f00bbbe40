import type { GraphQLResolveInfo, GraphQLSchema } from 'graphql';
import { within } from '../common/clock.js';
import type { Policy } from '../engine/entry.js';
import { asError, type Lookup } from '../engine/source.js';
import { isThenable } from '../graphql/fields/resolution.js';
import type { FieldPlan } from '../graphql/policy/plan.js';
import { CacheRequest } from '../graphql/operation.js';
import type { Runtime } from '../graphql/runtime.js';
import { Scope } from '../graphql/scope.js';
import { sampleArguments, Stubs } from './stubs.js';

/** Stubs answer at once, so only a resolver that waits for something else takes this long. */
const PATIENCE_MS = 500;

/** What a resolver did, over all its trial runs. */
export class Behaviour {
  /** By loader name. */
  readonly loads = new Map<string, { policy: Policy; keys: unknown[] }>();
  readonly callerReads = new Set<string>();
  readonly undeclaredReads = new Set<string>();
  /** It has a source beside its loaders: a service in the context, or a client of its own. */
  usesService = false;
  waits = false;
  /** Every run that ended kept the response from being stored. */
  forbidsKeeping: boolean | undefined;
  finished = false;
  /** Why it did not finish. */
  failure: string | undefined;
}

/** A request whose loaders give a stub, and never reach a tier or a source. */
class TrialRequest extends CacheRequest {
  constructor(
    runtime: Runtime,
    context: object,
    private readonly seen: Behaviour,
    private readonly value: unknown,
  ) {
    super(runtime, context, { unsynced: true, redisTicks: 0 });
  }

  override read<Key>(name: string, { policy, argument }: Lookup<Key>): Promise<unknown> {
    const keys = this.seen.loads.get(name)?.keys ?? [];
    keys.push(argument);
    this.seen.loads.set(name, { policy, keys });
    return Promise.resolve(this.value);
  }

  override bypass<Key>(name: string, want: Lookup<Key>): Promise<unknown> {
    this.reading.forbidKeeping();
    return this.read(name, want);
  }
}

class TrialScope extends Scope {
  constructor(
    request: CacheRequest,
    field: FieldPlan,
    private readonly seen: Behaviour,
    private readonly stubs: Stubs,
  ) {
    super(request, field);
  }

  override get(context: object, name: string | symbol): unknown {
    const value = super.get(context, name);
    if (typeof name === 'symbol') return value;
    const isService = this.request.runtime.roles.get(name) === 'service';
    this.seen.usesService ||= isService;
    return isService || this.seen.undeclaredReads.has(name) ? this.stubs.service : value;
  }

  protected override readCaller(name: string): void {
    this.seen.callerReads.add(name);
  }

  protected override readUndeclared(name: string): void {
    this.seen.undeclaredReads.add(name);
  }
}

/** Runs a field's resolver on stand-in data: signed in and out, with rows found and not found. */
export async function probe(
  runtime: Runtime,
  schema: GraphQLSchema,
  field: FieldPlan,
): Promise<Behaviour> {
  const seen = new Behaviour();

  async function run(args: Record<string, unknown>, signedIn: boolean, found: boolean) {
    const stubs = new Stubs();
    const context = Object.fromEntries([
      ...runtime.caller.map((name) => [name, signedIn ? stubs.data : null]),
      ...runtime.vary.map((name) => [name, stubs.data]),
    ]) as object;
    const request = new TrialRequest(runtime, context, seen, found ? stubs.data : null);
    const scope = new TrialScope(request, field, seen, stubs);
    const info = infoOf(schema, field, scope);
    const result = field.field.resolve?.(stubs.data, args, scope.context, info);
    seen.waits ||= isThenable(result);
    // Lists may hold promises, whose failures must not go unhandled.
    const value: unknown = await result;
    if (Array.isArray(value)) await Promise.all(value);
    seen.forbidsKeeping = (seen.forbidsKeeping ?? true) && request.reading.expiresAt === 0;
    // The other runs leave early, and so say little of what a resolver can do.
    seen.finished ||= signedIn && found;
  }

  const runs = sampleArguments(field.field.args).flatMap((args) =>
    [true, false].flatMap((signedIn) =>
      [true, false].map((found) =>
        run({ ...args }, signedIn, found).catch((error: unknown) => {
          const [message] = asError(error).message.split('\n');
          if (signedIn && found) seen.failure ??= `it fails on stand-in data (${message})`;
        }),
      ),
    ),
  );
  if (!(await within(PATIENCE_MS, Promise.all(runs)))) {
    seen.usesService = true;
    seen.finished = false;
    seen.failure = 'it waits for a source of its own';
  }
  return seen;
}

function infoOf(schema: GraphQLSchema, { field, parent }: FieldPlan, cacheControl: Scope) {
  const info: Partial<GraphQLResolveInfo> = {
    schema,
    fieldName: field.name,
    fieldNodes: [],
    fragments: {},
    parentType: parent,
    returnType: field.type,
    path: { key: field.name, prev: undefined, typename: parent.name },
    variableValues: {},
  };
  return Object.assign(info as GraphQLResolveInfo, { cacheControl });
}
