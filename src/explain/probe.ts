import type { GraphQLResolveInfo, GraphQLSchema } from 'graphql';
import { within } from '../common/clock.js';
import { isThenable } from '../common/thenable.js';
import type { Policy } from '../engine/entry.js';
import { asError, type Lookup } from '../engine/source.js';
import { isIncidental } from '../graphql/context/watch.js';
import type { FieldScope } from '../graphql/fields/scope.js';
import { Operation } from '../graphql/operation.js';
import type { Operations } from '../graphql/operations.js';
import { EMPTY_PLAN } from '../graphql/policy/operation-plan.js';
import type { FieldPlan } from '../graphql/policy/plan.js';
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

/** An operation whose context holds stubs, and whose loaders never reach a tier or a source. */
function beginTrial(operations: Operations, seen: Behaviour, signedIn: boolean, found: boolean) {
  const { roles, key } = operations;
  const stubs = new Stubs();
  let operation: Operation | undefined;
  const context = new Proxy(
    {},
    {
      get(_, name) {
        if (name === key) return operation;
        if (typeof name === 'symbol' || isIncidental(name)) return undefined;
        // Until the operation exists, it is only finding its caller.
        const role = operation ? operation.use.roleOf(name) : 'caller';
        if (role === 'vary' || roles.of(name) === 'vary') return stubs.data;
        if (role === 'caller' && operation) seen.callerReads.add(name);
        if (role === 'caller') return signedIn ? stubs.data : null;
        if (role === 'service') seen.usesService = true;
        else seen.undeclaredReads.add(name);
        return stubs.service;
      },
    },
  );
  const admission = { unsynced: true, redisTicks: 0 };
  const request = { plan: EMPTY_PLAN, context, headers: {}, admission, arrivedAt: 0 };
  const trial = (operation = new Operation(operations, { kind: 'query', ...request }));

  trial.batches.read = <Key>(batch: string, { policy, argument }: Lookup<Key>) => {
    const [name = ''] = batch.split(' ');
    const keys = seen.loads.get(name)?.keys ?? [];
    keys.push(argument);
    seen.loads.set(name, { policy, keys });
    return Promise.resolve(found ? stubs.data : null);
  };
  trial.batches.bypass = (name, lookup, createSource) => {
    trial.readSet.forbidKeeping();
    return trial.batches.read(name, lookup, createSource);
  };
  return { trial, stubs };
}

/** Runs a field's resolver on stand-in data: signed in and out, with rows found and not found. */
export async function probe(
  operations: Operations,
  schema: GraphQLSchema,
  field: FieldPlan,
): Promise<Behaviour> {
  const seen = new Behaviour();

  async function run(args: Record<string, unknown>, signedIn: boolean, found: boolean) {
    const { trial, stubs } = beginTrial(operations, seen, signedIn, found);
    const scope = trial.fields.enter(field, field.policy, undefined);
    const info = infoOf(schema, field, scope);
    const resolve = field.field.resolve ?? (() => undefined);
    const result = trial.fields.call(scope, resolve, stubs.data, args, info);
    seen.waits ||= isThenable(result);
    // Lists may hold promises, whose failures must not go unhandled.
    const value: unknown = await result;
    if (Array.isArray(value)) await Promise.all(value);
    seen.forbidsKeeping = (seen.forbidsKeeping ?? true) && trial.readSet.expiresAt === 0;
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

function infoOf(schema: GraphQLSchema, { field, parent }: FieldPlan, cacheControl: FieldScope) {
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
