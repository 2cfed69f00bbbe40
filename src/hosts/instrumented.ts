import {
  GraphQLBoolean,
  GraphQLObjectType,
  Kind,
  type DocumentNode,
  type ExecutionArgs,
  type ExecutionResult,
  type GraphQLSchema,
  type OperationDefinitionNode,
  type SelectionNode,
} from 'graphql';

type Run = () => ExecutionResult | Promise<ExecutionResult>;

/** OpenTelemetry, and the tracers built on it, mark a function so when they wrap it. */
export const isInstrumented = (execute: object): boolean => '__wrapped' in execute;

/** A document with the same name and text as the operation, which selects something else. */
export function standInFor(
  { loc }: DocumentNode,
  operation: OperationDefinitionNode,
  selections: readonly SelectionNode[] = [],
): DocumentNode {
  const selectionSet = { kind: Kind.SELECTION_SET, selections } as const;
  const definitions = [{ ...operation, variableDefinitions: [], selectionSet }];
  return { kind: Kind.DOCUMENT, definitions, loc };
}

const RUN = { kind: Kind.FIELD, name: { kind: Kind.NAME, value: 'run' } } as const;
const ROOT = new GraphQLObjectType<() => Promise<boolean>>({
  name: 'StandIn',
  fields: { run: { type: GraphQLBoolean, resolve: (run) => run() } },
});

/**
 * A tracer that wraps `execute` would miss an operation that the cache answers or executes itself.
 * So `execute` is given a stand-in, whose one field waits for `run`.
 */
export async function runWithin(
  execute: (args: ExecutionArgs) => unknown,
  args: ExecutionArgs,
  operation: OperationDefinitionNode,
  run: Run,
): Promise<ExecutionResult> {
  let result: Promise<ExecutionResult> | undefined;
  const rootValue = () => (result = Promise.resolve().then(run)).then(Boolean);
  const schema = Object.create(args.schema, {
    getRootType: { value: () => ROOT },
  }) as GraphQLSchema;
  await execute({
    ...args,
    schema,
    document: standInFor(args.document, operation, [RUN]),
    rootValue,
  });
  return result ?? run();
}
