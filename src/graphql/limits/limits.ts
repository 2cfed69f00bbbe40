import { GraphQLError, Source } from 'graphql';
import { isRecord } from '../../common/keys.js';
import { DocumentStore } from './document-store.js';
import type { Measures } from './measure.js';
import { Refusal } from './refusal.js';
import { excessOfText, isNestedTooDeeply, MAX_NESTING, shapeRule } from './shape.js';

export interface LimitOptions {
  /** Names, values, punctuation marks and comments in a document. */
  tokens?: number;
  /** Fields within fields. */
  depth?: number;
  aliases?: number;
  /** Fields and list items in the result, counted as the operation runs. */
  cost?: number;
  /** Operations in one request, where Apollo allows batches. */
  batch?: number;
}

const DEFAULTS = { tokens: 10_000, depth: 20, aliases: 200, cost: 500_000, batch: 20 };

/** Parsing a shorter text is harmless, so known operations are spared a second reading. */
const HARMLESS_LENGTH = 1000;

/** Refuses requests that would cost too much. */
export class Limits {
  readonly max = { ...DEFAULTS };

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
        throw new Refusal(400, 'QUERY_TOO_DEEP', message);
      }
      const query = isRecord(operation) && operation['query'];
      if (typeof query !== 'string' || query.length < HARMLESS_LENGTH) continue;
      const excess = excessOfText(new Source(query), this.max.tokens);
      if (excess) throw new Refusal(400, excess.code, excess.message);
    }
  }

  /** Gives an error if a validated operation may not run. Its cost is counted as it runs. */
  judge({ depth, aliases, selections }: Measures): GraphQLError | undefined {
    const { max } = this;
    if (depth > max.depth) {
      return exceeded('QUERY_TOO_DEEP', `is ${depth} fields deep`, max.depth);
    }
    if (aliases > max.aliases) {
      return exceeded('TOO_MANY_ALIASES', `has ${aliases} aliases`, max.aliases);
    }
    // Fragments let a short text stand for a long one, all of which would have to be planned.
    const maxSelections = Math.max(max.tokens, DEFAULTS.tokens);
    if (selections > maxSelections) {
      const found = `has ${selections} selections once its fragments are written out`;
      return exceeded('QUERY_TOO_LARGE', found, maxSelections);
    }
    return undefined;
  }
}

function exceeded(code: string, found: string, limit: number): GraphQLError {
  const extensions = { code, limit, http: { status: 400 } };
  return new GraphQLError(`The operation ${found}, and the limit is ${limit}.`, { extensions });
}
