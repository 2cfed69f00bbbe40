import {
  Kind,
  NoUnusedFragmentsRule,
  OperationTypeNode,
  specifiedRules,
  validate,
  type DocumentNode,
  type GraphQLSchema,
  type OperationDefinitionNode,
} from 'graphql';
import { Cache } from '../cache.js';
import { worstStalenessMs, type CdnKind } from '../cdn/timing.js';
import { reachableFields, type FieldPlan, type SchemaPlan } from '../graphql/policy/plan.js';
import { findMistakes } from './check.js';
import { describeUse } from './describe.js';
import { Invalidators } from './invalidators.js';
import { Locator } from './locator.js';
import { Origins } from './origins.js';
import { probe, type Behaviour } from './probe.js';
import type { Explanation, OperationReport } from './report.js';
import { Uses, type Use } from './uses.js';

export interface ExplainOptions {
  /** A document whose operations are explained too. */
  operations?: DocumentNode;
  /** The CDN to assume, in place of the cache's own, set up to keep `vary` values apart. */
  cdn?: CdnKind;
  /** Tags that your code passes to `cache.invalidate`, such as `price:{id}`. */
  invalidated?: readonly string[];
  /** Files in which to look for a mistake's line, when its SDL does not name a file. */
  files?: readonly string[];
}

/**
 * Says how each field is cached and how stale it can be. It runs the resolvers of queries, never of
 * mutations, with stand-ins for the parent, the context and every loader. A client that a resolver
 * holds by itself is real, which is why `frescor explain` takes its process offline first.
 */
export async function explain<Context extends object>(
  { cache, schema }: { cache: Cache<Context>; schema: GraphQLSchema },
  options: ExplainOptions = {},
): Promise<Explanation> {
  // Another copy's loaders would not know a trial run from a request, and would query their sources.
  if (!(cache instanceof Cache)) {
    throw new TypeError(
      'Expected a cache from this copy of frescor. Run the one that your project has: npx frescor explain.',
    );
  }
  if (cache.plan) throw new TypeError('Expected a cache that has not started, but this one has.');
  const document = options.operations ?? { kind: Kind.DOCUMENT, definitions: [] };
  const rules = specifiedRules.filter((rule) => rule !== NoUnusedFragmentsRule);
  const [invalid] = validate(schema, document, rules);
  if (invalid) throw invalid;

  const plan = cache.inspect(schema);
  const { engine, roles, loaders, caching: edge } = cache;
  const behaviours = await probeAll(cache, plan);
  const invalidators = new Invalidators(plan, engine.tables, [
    ...cache.invalidated.map(({ source }) => source),
    ...(options.invalidated ?? []),
  ]);
  const origins = new Origins(loaders, behaviours);
  const uses = new Uses(plan, origins, behaviours);
  const locator = new Locator(options.files ?? []);

  const cdn = options.cdn ?? edge.options;
  const isShareable = roles.vary.length === 0 || options.cdn || edge.options?.varyHeaders;

  /** How long a CDN shows a tagged value after a write, in a response with all of these fields. */
  function purgeMsOf(selected: readonly Use[]): number | undefined {
    const isHeld = selected.every((use) => !use.private && use.policy.maxAge > 0);
    if (!isShareable || !isHeld) return undefined;
    // Front Door's figure allows for two of its tiers each keeping the response in turn.
    if (cdn?.provider === 'front-door') return worstStalenessMs(cdn);
    const lives = selected.map(({ policy }) => policy.maxAge + policy.staleWhileRevalidate);
    return Math.min(worstStalenessMs(cdn), ...lives);
  }

  function describeOperation(node: OperationDefinitionNode): OperationReport {
    const isQuery = node.operation === OperationTypeNode.QUERY;
    const selected = isQuery ? uses.inOperation(document, node) : [];
    const isPrivate = !isQuery || selected.some((use) => use.private);
    const parts = selected.flatMap((use) => [use, ...use.origins]);
    const isKept = parts.length > 0 && (!isPrivate || roles.knowsCaller);
    const maxAge = isKept ? Math.min(...parts.map(({ policy }) => policy.maxAge)) : 0;
    const purgeMs = maxAge > 0 ? purgeMsOf(selected) : undefined;
    return {
      name: node.name?.value ?? '',
      type: node.operation,
      maxAge: maxAge / 1000,
      scope: isPrivate ? 'PRIVATE' : 'PUBLIC',
      fields: selected.map((use) => describeUse(use, invalidators, purgeMs)),
    };
  }

  return {
    cdn: cdn?.provider ?? null,
    fields: uses.inSchema().map((use) => describeUse(use, invalidators, purgeMsOf([use]))),
    operations: document.definitions
      .filter((node) => node.kind === Kind.OPERATION_DEFINITION)
      .map(describeOperation),
    mistakes: findMistakes({ cache, plan, origins, invalidators, behaviours, locator }),
    unseen: [...behaviours].flatMap(([{ coordinate }, { finished, failure }]) =>
      finished || !failure ? [] : { coordinate, reason: failure },
    ),
  };
}

async function probeAll<Context extends object>(cache: Cache<Context>, plan: SchemaPlan) {
  const mutation = plan.schema.getMutationType();
  const readable = [...reachableFields(plan, ({ parent }) => parent !== mutation)];
  const fields = readable.filter((field) => field.hasResolver);

  // `run` would open a real request, whose loaders do reach their sources.
  const { run } = cache;
  const stayInTrial: typeof run = async (context, task) => {
    if (!cache.operations.of(context))
      throw new Error('it calls cache.run with a context of its own');
    return task(context);
  };
  Object.assign(cache, { run: stayInTrial });
  try {
    const probed = fields.map(
      async (field) => [field, await probe(cache.operations, plan.schema, field)] as const,
    );
    return new Map<FieldPlan, Behaviour>(await Promise.all(probed));
  } finally {
    Object.assign(cache, { run });
  }
}
