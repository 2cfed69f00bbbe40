import { valueFromASTUntyped, type ASTNode, type ConstDirectiveNode } from 'graphql';

/** The arguments of one `@cacheControl`. Times are in seconds. */
export interface Hint {
  maxAge?: number;
  scope?: 'PUBLIC' | 'PRIVATE';
  inheritMaxAge?: boolean;
  staleWhileRevalidate?: number;
  staleIfError?: number;
  tags?: string[];
}

/** Hints that replace the schema's, by coordinate: `Event` or `Query.events`. */
export type Overrides = Record<string, Pick<Hint, (typeof DURATIONS)[number]>>;

export const DURATIONS = ['maxAge', 'staleWhileRevalidate', 'staleIfError'] as const;

type Annotated = { readonly directives?: readonly ConstDirectiveNode[] };

export interface Definition {
  readonly astNode?: (ASTNode & Annotated) | null;
  readonly extensionASTNodes?: readonly Annotated[];
}

/** Read from the syntax tree, so that a schema may declare the directive as Apollo's docs do. */
export function directiveArguments(
  definition: Definition,
  name: string,
): Record<string, unknown> | undefined {
  const directive = [definition.astNode, ...(definition.extensionASTNodes ?? [])]
    .flatMap((node) => node?.directives ?? [])
    .find((node) => node.name.value === name);
  if (!directive) return undefined;
  const given = (directive.arguments ?? []).flatMap(({ name: { value: key }, value: node }) => {
    const value = valueFromASTUntyped(node);
    return value === null ? [] : [[key, key === 'tags' ? [value].flat() : value] as const];
  });
  return Object.fromEntries(given);
}

export function hintOf(definition: Definition, override: Overrides[string] | undefined): Hint {
  const hint: Hint = directiveArguments(definition, 'cacheControl') ?? {};
  for (const name of DURATIONS) hint[name] = override?.[name] ?? hint[name];
  if (override?.maxAge !== undefined) hint.inheritMaxAge = false;
  return hint;
}

/** What is wrong with a hint, if anything. */
export function faultOf(hint: Hint, on: 'field' | 'type'): string | undefined {
  for (const name of DURATIONS) {
    const value: unknown = hint[name];
    if (value !== undefined && !(typeof value === 'number' && value >= 0 && value < Infinity)) {
      return `expected ${name} to be 0 or more seconds, but got ${JSON.stringify(value)}`;
    }
  }
  if (hint.scope !== undefined && !['PUBLIC', 'PRIVATE'].includes(hint.scope)) {
    return `expected scope to be PUBLIC or PRIVATE, but got ${hint.scope}`;
  }
  if (hint.inheritMaxAge && hint.maxAge !== undefined) {
    return 'expected maxAge or inheritMaxAge, but got both';
  }
  if (hint.tags && on === 'type') return 'expected tags on a field or a loader, not on a type';
  return undefined;
}
