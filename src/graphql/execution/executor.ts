import {
  execute,
  GraphQLError,
  type DocumentNode,
  type ExecutionResult,
  type GraphQLSchema,
  type OperationDefinitionNode,
} from 'graphql';
import type { CompiledQuery } from 'graphql-jit';
import { SegmentedLru } from '../../common/segmented-lru.js';
import { Compiler } from './compiler.js';
import type { Limits } from '../limits/limits.js';

/** An operation that Apollo has parsed and validated. */
export interface Prepared {
  readonly document: DocumentNode;
  readonly operation: OperationDefinitionNode;
  readonly bytes: number;
  /** Gives an error if the operation may not run with these variables. */
  readonly guard: (variables: Variables) => GraphQLError | undefined;
  runs: number;
  compiled?: CompiledQuery;
}

export type Variables = Record<string, unknown> | null | undefined;

/** Compiling costs many runs' time, so one-off queries are only interpreted. */
const COMPILE_AT_RUN = 3;
/** By now the operation has shown which of its fields are plain properties. */
const RECOMPILE_AT_RUN = 1000;
const RUNS_AFTER_MISFIT = 100;
const MAX_BYTES = 48 * 2 ** 20;
/** Roughly what a syntax tree and its compiled code take for each character of a query. */
const BYTES_PER_CHARACTER = 400;

/** Executes operations, compiling those that recur. */
export class Executor {
  private readonly operations = new SegmentedLru<Prepared>(MAX_BYTES);
  private readonly compiler: Compiler;

  constructor(
    private readonly schema: GraphQLSchema,
    private readonly limits: Limits,
  ) {
    this.compiler = new Compiler(schema);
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
    let prepared = this.find(source, operationName);
    if (!prepared) {
      const guard = this.schema.getRootType(operation.operation)
        ? this.limits.guard(this.schema, document, operation)
        : () => unsupported(operation);
      prepared = {
        document,
        operation,
        guard,
        runs: 0,
        bytes: source.length * BYTES_PER_CHARACTER,
      };
      this.operations.set(keyOf(source, operationName), prepared);
    }
    return prepared;
  }

  async run(prepared: Prepared, variables: Variables, context: object): Promise<ExecutionResult> {
    const { schema } = this;
    const { document, operation } = prepared;
    const operationName = operation.name?.value;
    const refusal = prepared.guard(variables);
    if (refusal) return { errors: [refusal] };
    if (++prepared.runs === COMPILE_AT_RUN || prepared.runs === RECOMPILE_AT_RUN) {
      prepared.compiled = this.compiler.compile(document, operationName);
    }
    if (prepared.compiled) {
      const result = await prepared.compiled.query(undefined, context, variables ?? {});
      if (!result.errors) return result;
      if (result.errors.some(({ message }) => message.includes(' cannot represent '))) {
        // A plain property may have become a method or a promise, which interpreting will show.
        prepared.compiled = undefined;
        prepared.runs = -RUNS_AFTER_MISFIT;
      }
      // With no data, the variables were refused and nothing ran. graphql-js words that better.
      if (result.data !== undefined) return { ...result, errors: result.errors.map(rebuildError) };
    }
    return execute({
      schema,
      document,
      operationName,
      contextValue: context,
      variableValues: variables,
      fieldResolver: this.compiler.resolveProperty,
    });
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

/** The compiler's errors only resemble GraphQLError, and Apollo would not format them. */
function rebuildError({ message, path, locations, originalError }: GraphQLError): GraphQLError {
  const cause = originalError ?? new Error(message);
  return Object.assign(new GraphQLError(message, { path, originalError: cause }), { locations });
}
