import type { GraphQLSchema } from 'graphql';
import { Cache } from './cache.js';
import { explainPlan, type ExplainOptions, type ExplainParts } from './explain/explain.js';
import { probe } from './explain/probe.js';
import type { Explanation } from './explain/report.js';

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
  const { operations, caching, run } = cache;
  const parts: ExplainParts = {
    plan: cache.inspect(schema),
    loaders: cache.loaders,
    tables: cache.engine.tables,
    invalidated: cache.invalidated.map(({ source }) => source),
    knowsCaller: cache.roles.knowsCaller,
    hasPool: cache.sqlCache !== undefined,
    cdn: caching.options,
    sharesVariants: caching.sharesVariants,
    probe: (field) => probe(operations, schema, field),
  };

  // `run` would begin a real operation, whose loaders do reach their sources.
  const stayInTrial: typeof run = async (context, task) => {
    if (!operations.of(context)) throw new Error('it calls cache.run with a context of its own');
    return task(context);
  };
  Object.assign(cache, { run: stayInTrial });
  try {
    return await explainPlan(parts, options);
  } finally {
    Object.assign(cache, { run });
  }
}
