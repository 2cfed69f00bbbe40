import { inspect } from 'node:util';
import { valueFromASTUntyped, type ASTNode, type ConstDirectiveNode } from 'graphql';

/** The arguments of one `@cacheControl`. Times are in seconds. */
export interface Hint {
  maxAge?: number;
  scope?: 'PUBLIC' | 'PRIVATE';
  inheritMaxAge?: boolean;
  staleWhileRevalidate?: number;
  staleIfError?: number;
  tags?: string[];
  /** @internal What was wrong with the way it was declared. */
  fault?: string;
}

/** Hints that replace the schema's, argument by argument, by coordinate: `Event` or `Query.events`. */
export type Overrides = Record<string, Hint>;

export const DURATIONS = ['maxAge', 'staleWhileRevalidate', 'staleIfError'] as const;

const HINT_ARGUMENTS = [...DURATIONS, 'scope', 'inheritMaxAge', 'tags'];

const ARGUMENTS = { cacheControl: HINT_ARGUMENTS, invalidates: ['tags'], writeBehind: [] };

type Arguments = Record<string, unknown>;

type Annotated = { readonly directives?: readonly ConstDirectiveNode[] };

/** A type or a field. */
export interface Definition {
  readonly astNode?: (ASTNode & Annotated) | null;
  readonly extensionASTNodes?: readonly Annotated[];
  readonly extensions?: Readonly<Record<string, unknown>> | null;
}

/** A directive's arguments, from the syntax tree and `extensions` together. Tags add up. */
export function directiveArguments(definition: Definition, name: string): Arguments | undefined {
  const declarations = declarationsOf(definition, name).map(argumentsOf);
  if (declarations.length === 0) return undefined;
  const merged: Arguments = Object.assign({}, ...declarations);
  if (merged['tags']) merged['tags'] = [...new Set(declarations.flatMap(({ tags }) => tags ?? []))];
  return merged;
}

export function hintOf(definition: Definition, override: Hint | undefined): Hint {
  const replacing: Hint = argumentsOf(override);
  const hint: Hint = { ...directiveArguments(definition, 'cacheControl') };
  // The two exclude each other, so an override of either replaces both.
  if (replacing.maxAge !== undefined) hint.inheritMaxAge = false;
  if (replacing.inheritMaxAge) hint.maxAge = undefined;
  const faults = [
    ...Object.entries(ARGUMENTS).map(([name, known]) => directiveFault(definition, name, known)),
    override === undefined ? undefined : shapeFault('an override', override, HINT_ARGUMENTS),
  ];
  return { ...hint, ...replacing, fault: faults.find(Boolean) };
}

/** What is wrong with a hint, if anything. */
export function faultOf(hint: Hint, on: 'field' | 'type'): string | undefined {
  if (hint.fault) return hint.fault;
  for (const name of DURATIONS) {
    const value: unknown = hint[name];
    if (value !== undefined && !(typeof value === 'number' && value >= 0 && value < Infinity)) {
      return `expected ${name} to be 0 or more seconds, but got ${show(value)}`;
    }
  }
  if (hint.scope !== undefined && !['PUBLIC', 'PRIVATE'].includes(hint.scope)) {
    return `expected scope to be PUBLIC or PRIVATE, but got ${hint.scope}`;
  }
  if (hint.inheritMaxAge !== undefined && typeof hint.inheritMaxAge !== 'boolean') {
    return `expected inheritMaxAge to be true or false, but got ${show(hint.inheritMaxAge)}`;
  }
  if (hint.inheritMaxAge && hint.maxAge !== undefined) {
    return 'expected maxAge or inheritMaxAge, but got both';
  }
  if (hint.tags && on === 'type') return 'expected tags on a field or a loader, not on a type';
  return undefined;
}

/** Each use of a directive, as it was written, in every place where schema builders put one. */
function declarationsOf(definition: Definition, name: string): unknown[] {
  const { astNode, extensionASTNodes = [], extensions } = definition;
  // SDL, and @Directive in NestJS and TypeGraphQL. The values are read untyped, so that a schema
  // may declare the directive as Apollo's docs do, or not at all.
  const inSyntax = [astNode, ...extensionASTNodes]
    .flatMap((node) => node?.directives ?? [])
    .filter((node) => node.name.value === name)
    .map((node) => node.arguments ?? [])
    .map((given) => given.map((one) => [one.name.value, valueFromASTUntyped(one.value)]))
    .map((entries) => Object.fromEntries(entries) as Arguments);
  // Pothos lists directives as { name, args }, and graphql-tools keys them by name.
  const directives = extensions?.['directives'] as Arguments | Arguments[] | undefined;
  const inDirectives = Array.isArray(directives)
    ? directives.filter((one) => one['name'] === name).map(({ args }) => args ?? {})
    : [directives?.[name]].flat();
  return [...inSyntax, ...inDirectives, extensions?.[name]]
    .filter((declaration) => declaration != null && declaration !== false)
    .map((declaration) => (declaration === true && name === 'writeBehind' ? {} : declaration));
}

/** As in GraphQL, a null argument is an absent one, and a single tag is a list of one. */
function argumentsOf(declaration: unknown): Arguments {
  const given = isRecord(declaration) ? Object.entries(declaration) : [];
  return Object.fromEntries(
    given
      .filter(([, value]) => value != null)
      .map(([key, value]) => [key, key === 'tags' ? [value].flat() : value]),
  );
}

/** Nothing else checks `extensions`, and a misspelt `scope` would share a private value. */
function directiveFault(definition: Definition, name: string, known: string[]): string | undefined {
  const declarations = declarationsOf(definition, name);
  const merged = directiveArguments(definition, name);
  for (const declaration of declarations) {
    const fault = shapeFault(name, declaration, known);
    if (fault) return fault;
    for (const [key, value] of Object.entries(argumentsOf(declaration))) {
      if (key === 'tags' || Object.is(value, merged?.[key])) continue;
      return `expected one ${key}, but got both ${show(value)} and ${show(merged?.[key])}`;
    }
  }
  if (name === 'invalidates' && merged && !merged['tags']) return 'expected tags in invalidates';
  return undefined;
}

function shapeFault(what: string, declaration: unknown, known: string[]): string | undefined {
  const expected = known.length > 0 ? `{ ${known.join(', ')} }` : 'no arguments';
  if (!isRecord(declaration)) {
    return `expected ${what} to have ${expected}, but got ${show(declaration)}`;
  }
  const unknown = Object.keys(declaration).find((key) => !known.includes(key));
  if (unknown !== undefined) return `expected ${what} to have ${expected}, but got ${unknown}`;
  const tags = [declaration['tags'] ?? []].flat();
  if (tags.every((tag) => typeof tag === 'string')) return undefined;
  return `expected tags to be strings, but got ${show(declaration['tags'])}`;
}

function isRecord(value: unknown): value is Arguments {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const show = (value: unknown) => (typeof value === 'string' ? `"${value}"` : inspect(value));
