import {
  GraphQLError,
  Source,
  type DocumentNode,
  type GraphQLSchema,
  type OperationDefinitionNode,
} from 'graphql';
import { isRecord } from '../../common/keys.js';
import { DocumentStore } from './document-store.js';
import { measure, type Measures } from './measure.js';
import { Refusal } from './refusal.js';
import { excessOfText, isNestedTooDeeply, MAX_NESTING, shapeRule } from './shape.js';

export interface LimitOptions {
  /** Names, values, punctuation marks and comments in a document. */
  tokens?: number;
  /** Fields within fields. */
  depth?: number;
  aliases?: number;
  /** Fields in the largest result that the operation asks for. */
  cost?: number;
  /** Operations in one request, where Apollo allows batches. */
  batch?: number;
}

const DEFAULTS = { tokens: 10_000, depth: 20, aliases: 200, cost: 100_000, batch: 20 };

const CODES = { depth: 'QUERY_TOO_DEEP', aliases: 'TOO_MANY_ALIASES', cost: 'QUERY_TOO_COSTLY' };

/** Parsing a shorter text is harmless, so known operations are spared a second reading. */
const HARMLESS_LENGTH = 1000;

type Variables = Record<string, unknown> | null | undefined;

/** Refuses requests that would cost too much. */
export class Limits {
  private readonly max = { ...DEFAULTS };

  constructor(options: LimitOptions | undefined) {
    for (const [name, value] of Object.entries<unknown>({ ...options })) {
      if (!Object.hasOwn(DEFAULTS, name)) {
        const names = Object.keys(DEFAULTS).join(', ');
        throw new TypeError(`Expected a limit among ${names}, but got "${name}".`);
      }
      if (value === undefined) continue;
      if (typeof value !== 'number' || !(value >= 1)) {
        throw new TypeError(`Expected limits.${name} to be a number, 1 or more.`);
      }
      this.max[name as keyof LimitOptions] = value;
    }
  }

  /** Spread into Apollo's options. */
  apolloOptions() {
    return {
      documentStore: new DocumentStore(),
      parseOptions: { maxLexicalTokens: this.max.tokens, maxComments: this.max.tokens },
      validationRules: [shapeRule(this.max.tokens)],
    };
  }

  /** Called with each request's parameters before Apollo sees them. Throws a Refusal. */
  checkBody(body: unknown): void {
    const operations: unknown[] = Array.isArray(body) ? body : [body];
    if (operations.length > this.max.batch) {
      const message = `The batch has ${operations.length} operations, and the limit is ${this.max.batch}.`;
      throw new Refusal(400, 'BATCH_TOO_LARGE', message);
    }
    for (const operation of operations) {
      if (isNestedTooDeeply(operation)) {
        const message = `The request's JSON is nested more than ${MAX_NESTING} levels deep.`;
        throw new Refusal(400, CODES.depth, message);
      }
      const query = isRecord(operation) && operation['query'];
      if (typeof query !== 'string' || query.length < HARMLESS_LENGTH) continue;
      const excess = excessOfText(new Source(query), this.max.tokens);
      if (excess) throw new Refusal(400, excess.code, excess.message);
    }
  }

  /** Called once for each validated operation; its result, before each execution. */
  guard(
    schema: GraphQLSchema,
    document: DocumentNode,
    operation: OperationDefinitionNode,
  ): (variables: Variables) => GraphQLError | undefined {
    const fixed = measure(schema, document, operation, {});
    if (!fixed.dependsOnVariables) return () => this.judge(fixed);
    return (variables) => this.judge(measure(schema, document, operation, variables ?? {}));
  }

  private judge(measures: Measures): GraphQLError | undefined {
    for (const name of ['depth', 'aliases', 'cost'] as const) {
      const [found, limit] = [measures[name], this.max[name]];
      if (found <= limit) continue;
      const message = {
        depth: `The operation is ${found} fields deep, and the limit is ${limit}.`,
        aliases: `The operation has ${found} aliases, and the limit is ${limit}.`,
        cost: `The operation asks for up to ${found} fields, and the limit is ${limit}. Ask for smaller pages, or nest fewer lists.`,
      }[name];
      const extensions = { code: CODES[name], limit, http: { status: 400 } };
      return new GraphQLError(message, { extensions });
    }
    return undefined;
  }
}
