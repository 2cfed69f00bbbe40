import {
  GraphQLError,
  Kind,
  Lexer,
  TokenKind,
  type Source,
  type ValidationContext,
  type SelectionSetNode,
  type ValidationRule,
} from 'graphql';
import { isRecord } from '../../common/keys.js';

/** Parsing, validating and coercing all recurse. This is far from where the stack runs out. */
export const MAX_NESTING = 128;

interface Excess {
  readonly code: string;
  readonly message: string;
}

const TOO_DEEP: Excess = {
  code: 'QUERY_TOO_DEEP',
  message: `The document is nested more than ${MAX_NESTING} levels deep.`,
};

const OPENERS = new Set<TokenKind>([TokenKind.BRACE_L, TokenKind.BRACKET_L]);
const CLOSERS = new Set<TokenKind>([TokenKind.BRACE_R, TokenKind.BRACKET_R]);

/** Reads a text without parsing it, and no further than its first excess. */
export function excessOfText(source: Source, maxTokens: number): Excess | undefined {
  const lexer = new Lexer(source);
  let [tokens, nesting] = [0, 0];
  try {
    for (let token = lexer.advance(); token.kind !== TokenKind.EOF; token = lexer.advance()) {
      if (OPENERS.has(token.kind) && ++nesting > MAX_NESTING) return TOO_DEEP;
      if (CLOSERS.has(token.kind)) nesting--;
      if (++tokens > maxTokens) {
        return {
          code: 'QUERY_TOO_LARGE',
          message: `The document has more than ${maxTokens} tokens.`,
        };
      }
    }
  } catch {
    // The parser reports the syntax error, with its place.
  }
  return undefined;
}

export function isNestedTooDeeply(value: unknown, room = MAX_NESTING): boolean {
  if (!Array.isArray(value) && !isRecord(value)) return false;
  return room === 0 || Object.values(value).some((part) => isNestedTooDeeply(part, room - 1));
}

/** Refuses a document that the other validation rules could not safely walk. */
export function shapeRule(maxTokens: number): ValidationRule {
  return (context) => ({
    Document(document) {
      const excess =
        (document.loc && excessOfText(document.loc.source, maxTokens)) ?? excessOfSpreads(context);
      if (!excess) return undefined;
      context.reportError(new GraphQLError(excess.message));
      // All rules share one walk, which goes on with the node that is returned here.
      return { ...document, definitions: [] };
    },
  });
}

/** A chain of fragments nests with no brackets to show for it. */
function excessOfSpreads(context: ValidationContext): Excess | undefined {
  const heights = new Map<SelectionSetNode, number>();
  const heightOf = (set: SelectionSetNode | undefined, level: number): number => {
    if (!set) return 0;
    if (level > MAX_NESTING) return Infinity;
    let height = heights.get(set);
    if (height !== undefined) return height;
    // A cycle ends here, and has a rule of its own.
    heights.set(set, (height = 0));
    for (const node of set.selections) {
      const inner =
        node.kind === Kind.FRAGMENT_SPREAD ? context.getFragment(node.name.value) : node;
      height = Math.max(height, 1 + heightOf(inner?.selectionSet, level + 1));
    }
    heights.set(set, height);
    return height;
  };
  const isTooDeep = context
    .getDocument()
    .definitions.some(
      (node) => 'selectionSet' in node && heightOf(node.selectionSet, 1) > MAX_NESTING,
    );
  return isTooDeep ? TOO_DEEP : undefined;
}
