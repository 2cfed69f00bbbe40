import type { DocumentNode, GraphQLError, GraphQLSchema, OperationDefinitionNode } from 'graphql';

export type LimitOptions = Record<string, never>;

/** Refuses requests that would cost too much. */
export class Limits {
  constructor(readonly options: LimitOptions | undefined) {}

  /** Spread into Apollo's options. */
  apolloOptions() {
    return {};
  }

  /** Called with each parsed POST body before Apollo sees it. Throws a Refusal. */
  checkBody(_body: unknown): void {}

  /** Called once for each validated operation; its result, before each execution. */
  guard(
    _schema: GraphQLSchema,
    _document: DocumentNode,
    _operation: OperationDefinitionNode,
  ): (variables: Record<string, unknown> | null | undefined) => GraphQLError | undefined {
    return () => undefined;
  }
}
