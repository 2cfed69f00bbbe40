import type { Node } from 'libpg-query';

type NodeType<N = Node> = N extends unknown ? keyof N : never;
export type Body<Type extends NodeType> = Extract<Node, Record<Type, unknown>>[Type];

/** The parser wraps each node in an object whose one key is its type. */
export function as<Type extends NodeType>(type: Type, node?: Node): Body<Type> | undefined {
  return (node as Partial<Record<Type, Body<Type>>> | undefined)?.[type];
}

export const typeOf = (node: Node) => Object.keys(node)[0] as NodeType;

/** The parts of a dotted name, or the names in a list. */
export const namesOf = (nodes: readonly Node[] = []): string[] =>
  nodes.map((node) => as('String', node)?.sval ?? '*');

/** Calls `visit` with each node in `tree`, and goes on inside the node if it returns true. */
export function walk(tree: unknown, visit: (node: Node) => boolean): void {
  if (typeof tree !== 'object' || tree === null) return;
  for (const [key, part] of Object.entries(tree)) {
    const isNode = key >= 'A' && key < '[';
    if (!isNode || visit(tree as Node)) walk(part, visit);
  }
}

export function contains(tree: unknown, matches: (node: Node) => boolean): boolean {
  let found = false;
  walk(tree, (node) => !(found ||= matches(node)));
  return found;
}

/** The conditions that are joined by AND. */
export function conjunctsOf(condition: Node | undefined): Node[] {
  const joined = as('BoolExpr', condition);
  if (joined?.boolop === 'AND_EXPR') return (joined.args ?? []).flatMap(conjunctsOf);
  return condition ? [condition] : [];
}

export function withoutCasts(node: Node | undefined): Node | undefined {
  const cast = as('TypeCast', node);
  return cast ? withoutCasts(cast.arg) : node;
}
