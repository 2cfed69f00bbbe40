import {
  assertValidSchema,
  GraphQLError,
  Kind,
  type DocumentNode,
  type ExecutionResult,
  type GraphQLFieldResolver,
  type GraphQLSchema,
  type OperationDefinitionNode,
} from 'graphql';
import { SegmentedLru } from '../../common/segmented-lru.js';
import { Prices } from '../limits/cost.js';
import { bytesOfDocument } from '../limits/document-store.js';
import type { Limits } from '../limits/limits.js';
import { measure, type Measures } from '../limits/measure.js';
import { Execution, type Resolver } from './execution.js';
import { planVariables, type CoerceVariables, type Values } from './inputs.js';
import type { Fragments } from './plan.js';
import { Plans } from './plans.js';

export interface RunOptions {
  readonly rootValue?: unknown;
  /** For fields with no resolver. Leave it out unless the app has one: it slows every property. */
  readonly fieldResolver?: GraphQLFieldResolver<never, never> | null | undefined;
  /** What `info.cacheControl` starts as. A row's method has no wrapper to set it. */
  readonly cacheControl?: unknown;
}

export type Variables = Values | null | undefined;

/** An operation that the host has parsed and validated. */
export interface Prepared {
  readonly document: DocumentNode;
  readonly operation: OperationDefinitionNode;
  readonly bytes: number;
  readonly measures: Measures;
  readonly fragments: Fragments;
  readonly coerceVariables: CoerceVariables;
  readonly plans: Plans;
}

const MAX_BYTES = 48 * 2 ** 20;

/** Executes operations as graphql-js does, but works out only once what does not depend on data. */
export class Executor {
  private readonly operations = new SegmentedLru<Prepared>(MAX_BYTES);
  private readonly prices: Prices;

  constructor(
    private readonly schema: GraphQLSchema,
    private readonly limits: Limits,
  ) {
    assertValidSchema(schema);
    this.prices = new Prices(schema, limits.max.cost);
  }

  find(source: string, operationName: string | null | undefined): Prepared | undefined {
    return this.operations.get(keyOf(source, operationName));
  }

  prepare(
    source: string,
    operationName: string | null | undefined,
    document: DocumentNode,
    operation: OperationDefinitionNode,
  ): Prepared {
    const key = keyOf(source, operationName);
    const known = this.operations.get(key);
    if (known) return known;

    const fragments = Object.create(null) as Fragments;
    for (const node of document.definitions) {
      if (node.kind === Kind.FRAGMENT_DEFINITION) fragments[node.name.value] = node;
    }
    const bytes = bytesOfDocument(document);
    const plans: Plans = new Plans(this.schema, document, fragments, this.prices, (planned) => {
      // The store weighs a value only as it is put in.
      if (this.operations.peek(key)?.plans !== plans) return;
      this.operations.set(key, { ...prepared, bytes: bytes + planned });
    });
    const prepared: Prepared = {
      document,
      operation,
      bytes,
      measures: measure(operation, fragments),
      fragments,
      coerceVariables: planVariables(this.schema, operation),
      plans,
    };
    this.operations.set(key, prepared);
    return prepared;
  }

  run(
    prepared: Prepared,
    variables: Variables,
    context: object,
    options?: RunOptions,
  ): ExecutionResult | Promise<ExecutionResult> {
    const { schema, limits } = this;
    const { operation } = prepared;
    const refusal = limits.judge(prepared.measures);
    if (refusal) return { errors: [refusal] };
    const { coerced, errors } = prepared.coerceVariables(variables ?? {});
    if (errors) return { errors };
    const rootType = schema.getRootType(operation.operation);
    if (!rootType) return { errors: [unsupported(operation)] };

    return new Execution({
      schema,
      operation,
      fragments: prepared.fragments,
      plan: prepared.plans.planFor(coerced),
      variables: coerced,
      context,
      rootValue: options?.rootValue,
      fieldResolver: (options?.fieldResolver ?? undefined) as Resolver | undefined,
      cacheControl: options?.cacheControl,
      maxCost: limits.max.cost,
    }).run(rootType);
  }
}

const keyOf = (source: string, operationName: string | null | undefined) =>
  `${JSON.stringify(operationName ?? null)}${source}`;

/** graphql 16 finds this only in execution, where it would pass for a fault of the server. */
function unsupported(operation: OperationDefinitionNode): GraphQLError {
  const extensions = { code: 'GRAPHQL_VALIDATION_FAILED', http: { status: 400 } };
  const message = `The schema has no ${operation.operation} operations.`;
  return new GraphQLError(message, { nodes: operation, extensions });
}
