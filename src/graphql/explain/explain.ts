import {
  Kind,
  NoUnusedFragmentsRule,
  OperationTypeNode,
  parse,
  specifiedRules,
  validate,
  type DocumentNode,
  type GraphQLSchema,
  type OperationDefinitionNode,
  type Source,
} from 'graphql';
import type { Cache } from '../cache.js';
import { worstStalenessMs, type CdnKind } from '../edge/timing.js';
import { childrenOf, type FieldPlan, type SchemaPlan } from '../policy/plan.js';
import { scopeOf } from '../scope.js';
import { findMistakes } from './check.js';
import { describeUse, type Surroundings } from './describe.js';
import { Invalidators } from './invalidators.js';
import { Locator } from './locator.js';
import { Origins } from './origins.js';
import { probe, type Behaviour } from './probe.js';
import type { Explanation, OperationReport } from './report.js';
import { Uses } from './uses.js';

export interface ExplainOptions {
  /** A document whose operations are explained too. */
  operations?: string | Source | DocumentNode;
  /** The CDN to assume, in place of the cache's own. */
  cdn?: CdnKind;
  /** Tags that your code passes to `cache.invalidate`, such as `price:{id}`. */
  invalidated?: readonly string[];
  /** Files in which to look for a mistake's line, when its SDL does not name a file. */
  files?: readonly string[];
}

/**
 * Says how each field is cached and how stale it can be. It runs the resolvers of queries, never of
 * mutations, with stand-ins for the parent, the context and every loader.
 */
export async function explain<Context extends object>(
  { cache, schema }: { cache: Cache<Context>; schema: GraphQLSchema },
  options: ExplainOptions = {},
): Promise<Explanation> {
  if (cache.plan) throw new TypeError('Expected a cache that has not started, but this one has.');
  const document = options.operations === undefined ? undefined : read(schema, options.operations);
  const plan = cache.inspect(schema);
  const { runtime, loaders, edge } = cache;
  const behaviours = await probeAll(cache, plan);

  const cdn = options.cdn ?? edge.options;
  const isShareable = runtime.vary.length === 0 || edge.options?.varyHeaders !== undefined;
  const invalidators = new Invalidators(plan, runtime.engine.tables, options.invalidated ?? []);
  const around = {
    invalidators,
    behaviours,
    purgeMs: isShareable ? worstStalenessMs(cdn) : undefined,
  };
  const origins = new Origins(loaders, behaviours, invalidators);
  const uses = new Uses(plan, origins, behaviours);
  const inSchema = uses.inSchema();
  const locator = new Locator(options.files ?? []);
  return {
    cdn: cdn?.provider ?? null,
    fields: inSchema.map((use) => describeUse(use, around)),
    operations: (document?.definitions ?? []).flatMap((node) =>
      document && node.kind === Kind.OPERATION_DEFINITION
        ? describeOperation(document, node, uses, around)
        : [],
    ),
    mistakes: findMistakes({ ...around, cache, plan, origins, uses: inSchema, locator }),
  };
}

function read(schema: GraphQLSchema, given: string | Source | DocumentNode): DocumentNode {
  const document = typeof given === 'object' && 'kind' in given ? given : parse(given);
  const rules = specifiedRules.filter((rule) => rule !== NoUnusedFragmentsRule);
  const [error] = validate(schema, document, rules);
  if (error) throw error;
  return document;
}

async function probeAll<Context extends object>(cache: Cache<Context>, plan: SchemaPlan) {
  const query = plan.schema.getQueryType();
  const readable = new Set([...plan.fields.values()].filter(({ parent }) => parent === query));
  for (const field of readable) for (const child of childrenOf(plan, field)) readable.add(child);
  const mutation = plan.schema.getMutationType();
  const fields = [...readable].filter((field) => field.hasResolver && field.parent !== mutation);

  // `run` would open a real request, whose loaders do reach their sources.
  const { run } = cache;
  const stayInTrial: typeof run = async (context, task) => {
    if (!scopeOf(context)) throw new Error('it calls cache.run with a context of its own');
    return task(context);
  };
  Object.assign(cache, { run: stayInTrial });
  try {
    const probed = fields.map(
      async (field) => [field, await probe(cache.runtime, plan.schema, field)] as const,
    );
    return new Map<FieldPlan, Behaviour>(await Promise.all(probed));
  } finally {
    Object.assign(cache, { run });
  }
}

function describeOperation(
  document: DocumentNode,
  operation: OperationDefinitionNode,
  uses: Uses,
  around: Surroundings,
): OperationReport {
  const { operation: type, name } = operation;
  const isQuery = type === OperationTypeNode.QUERY;
  const selected = isQuery ? uses.inOperation(document, operation) : [];
  const isPrivate = !isQuery || selected.some((use) => use.private);
  const lifetimes = selected.flatMap(({ maxAge, origins }) => [
    maxAge,
    ...origins.map(({ policy }) => policy.maxAge),
  ]);
  const maxAge = lifetimes.length > 0 ? Math.min(...lifetimes) : 0;
  // A CDN holds whole responses, so one private or uncached field keeps all of them out of it.
  const purgeMs = isPrivate || maxAge === 0 ? undefined : around.purgeMs;
  return {
    name: name?.value ?? '',
    type,
    maxAge: maxAge / 1000,
    scope: isPrivate ? 'PRIVATE' : 'PUBLIC',
    fields: selected.map((use) => describeUse(use, { ...around, purgeMs })),
  };
}
