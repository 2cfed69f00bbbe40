import {
  isAbstractType,
  isObjectType,
  Kind,
  type DocumentNode,
  type FieldNode,
  type GraphQLNamedType,
  type GraphQLObjectType,
  type OperationDefinitionNode,
  type SelectionSetNode,
} from 'graphql';
import { isWrapped, type FieldPlan, type SchemaPlan } from './plan.js';

/** What an operation's text says, whatever its variables and its data turn out to be. */
export interface OperationPlan {
  /** It selects a private field. */
  readonly private: boolean;
  /** Private is inherited, by every field beneath a private one. */
  readonly beneathPrivate: ReadonlySet<FieldNode>;
  /** The selected properties with a policy of their own. They have no resolver to report it. */
  readonly properties: readonly FieldPlan[];
  /** A mutation whose root fields all only buffer their writes. */
  readonly writeBehind: boolean;
}

export const EMPTY_PLAN: OperationPlan = {
  private: false,
  beneathPrivate: new Set(),
  properties: [],
  writeBehind: false,
};

export function planOperation(
  { schema, fields }: SchemaPlan,
  document: DocumentNode,
  definition: OperationDefinitionNode,
): OperationPlan {
  const fragments = new Map(
    document.definitions
      .filter((node) => node.kind === Kind.FRAGMENT_DEFINITION)
      .map((node) => [node.name.value, node]),
  );
  const beneathPrivate = new Set<FieldNode>();
  const selected = new Set<FieldPlan>();
  const visited = new Map<SelectionSetNode, Set<string>>();
  const objectsOf = (type: GraphQLNamedType | null | undefined): readonly GraphQLObjectType[] =>
    isAbstractType(type) ? schema.getPossibleTypes(type) : isObjectType(type) ? [type] : [];

  function visit(set: SelectionSetNode, type: GraphQLObjectType, isPrivate: boolean): void {
    const ways = visited.get(set) ?? new Set();
    if (ways.has(`${isPrivate} ${type.name}`)) return;
    visited.set(set, ways.add(`${isPrivate} ${type.name}`));

    for (const node of set.selections) {
      if (node.kind !== Kind.FIELD) {
        const fragment = node.kind === Kind.INLINE_FRAGMENT ? node : fragments.get(node.name.value);
        const condition = fragment?.typeCondition?.name.value;
        const applies = !condition || objectsOf(schema.getType(condition)).includes(type);
        if (fragment && applies) visit(fragment.selectionSet, type, isPrivate);
        continue;
      }
      const field = fields.get(`${type.name}.${node.name.value}`);
      if (!field) continue;
      selected.add(field);
      if (isPrivate) beneathPrivate.add(node);
      if (!node.selectionSet) continue;
      for (const object of objectsOf(field.returns)) {
        visit(node.selectionSet, object, isPrivate || field.private);
      }
    }
  }

  const root = schema.getRootType(definition.operation);
  if (root) visit(definition.selectionSet, root, false);
  const all = [...selected];
  return {
    private: all.some((field) => field.private),
    beneathPrivate,
    properties: all.filter((field) => !field.inherits && !isWrapped(field)),
    writeBehind: all.every((field) => field.parent !== root || field.writeBehind),
  };
}
