import {
  Kind,
  type FragmentDefinitionNode,
  type OperationDefinitionNode,
  type SelectionNode,
  type SelectionSetNode,
} from 'graphql';

/** The size of an operation, with each fragment written out wherever it is spread. */
export interface Measures {
  readonly depth: number;
  readonly aliases: number;
  /** Fields, spreads and inline fragments. */
  readonly selections: number;
}

const NOTHING: Measures = { depth: 0, aliases: 0, selections: 0 };

/** Measures a valid operation. Each fragment is read once, however often it is spread. */
export function measure(
  operation: OperationDefinitionNode,
  fragments: Record<string, FragmentDefinitionNode>,
): Measures {
  const measured = new Map<SelectionSetNode, Measures>();

  function measureNode(node: SelectionNode): Measures {
    if (node.kind === Kind.INLINE_FRAGMENT) return measureSet(node.selectionSet);
    if (node.kind === Kind.FRAGMENT_SPREAD) {
      return measureSet(fragments[node.name.value]?.selectionSet);
    }
    const { depth, aliases, selections } = measureSet(node.selectionSet);
    // Introspection is as deep as tools need.
    const isIntrospection = node.name.value.startsWith('__');
    return {
      depth: isIntrospection ? 1 : depth + 1,
      aliases: aliases + (node.alias ? 1 : 0),
      selections,
    };
  }

  function measureSet(set: SelectionSetNode | undefined): Measures {
    if (!set) return NOTHING;
    let total = measured.get(set);
    if (total) return total;
    total = set.selections.map(measureNode).reduce(
      (sum, part) => ({
        depth: Math.max(sum.depth, part.depth),
        aliases: sum.aliases + part.aliases,
        selections: sum.selections + 1 + part.selections,
      }),
      NOTHING,
    );
    measured.set(set, total);
    return total;
  }

  return measureSet(operation.selectionSet);
}
