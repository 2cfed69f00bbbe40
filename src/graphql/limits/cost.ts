import {
  GraphQLError,
  isEnumType,
  isIntrospectionType,
  OperationTypeNode,
  type GraphQLObjectType,
  type GraphQLSchema,
  type OperationDefinitionNode,
} from 'graphql';

// Cost is counted as an operation runs, since only the data can say how long a list is. The unit is
// one field or one item of a list. Whatever takes more time or memory than that costs more.

/** An error captures a stack trace, and finds its place in the document. */
export const ERROR_COST = 50;

const CHARACTERS_PER_UNIT = 128;

/** The extra cost of a long string in the response, be it a value or an alias. */
export const costOfText = (text: string): number => Math.floor(text.length / CHARACTERS_PER_UNIT);

/** What one run of an operation may still spend. */
export class Budget {
  /** Set once the budget is spent. It is thrown up through every field, nullable or not. */
  refusal: GraphQLError | undefined;
  private spent = 0;

  constructor(
    private readonly limit: number,
    private readonly operation: OperationDefinitionNode,
    private readonly onRefusal: () => void,
  ) {}

  spend(cost: number): void {
    if ((this.spent += cost) <= this.limit) return;
    if (!this.refusal) {
      this.refusal = this.refuse();
      this.onRefusal();
    }
    throw this.refusal;
  }

  private refuse(): GraphQLError {
    const { limit } = this;
    const code = 'QUERY_TOO_COSTLY';
    const message = `The operation was stopped at the limit of ${limit} fields and list items. Ask for smaller pages, or nest fewer lists.`;
    if (this.operation.operation !== OperationTypeNode.MUTATION) {
      return new GraphQLError(message, { extensions: { code, limit, http: { status: 400 } } });
    }
    // Status 400 would say that nothing was done, and invite a second try.
    return new GraphQLError(`${message} What it had written by then is not undone.`, {
      extensions: { code, limit },
    });
  }
}

/** Several times what full introspection reads about one type, field, argument or enum value. */
const INTROSPECTION_COST_PER_ELEMENT = 100;

/** Makes introspection cheap enough that tools can read the whole schema under any limit. */
export class Prices {
  private readonly ofIntrospection: number;

  constructor(schema: GraphQLSchema, limit: number) {
    const allowance = countElements(schema) * INTROSPECTION_COST_PER_ELEMENT;
    this.ofIntrospection = Math.min(1, limit / allowance);
  }

  ofFieldIn(type: GraphQLObjectType): number {
    return isIntrospectionType(type) ? this.ofIntrospection : 1;
  }
}

function countElements(schema: GraphQLSchema): number {
  let count = 0;
  for (const type of Object.values(schema.getTypeMap())) {
    count += 1 + (isEnumType(type) ? type.getValues().length : 0);
    if (!('getFields' in type)) continue;
    for (const field of Object.values<object>(type.getFields())) {
      count += 1 + ('args' in field ? (field.args as unknown[]).length : 0);
    }
  }
  return count;
}
