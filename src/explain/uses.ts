import {
  isAbstractType,
  Kind,
  type DocumentNode,
  type FieldNode,
  type GraphQLObjectType,
  type NamedTypeNode,
  type OperationDefinitionNode,
  type SelectionNode,
} from 'graphql';
import type { Policy } from '../engine/entry.js';
import { childrenOf, type FieldPlan, type SchemaPlan } from '../graphql/policy/plan.js';
import type { Origin, Origins } from './origins.js';
import type { Behaviour } from './probe.js';

/** A field, at one place in an operation or at every place in the schema. */
export interface Use {
  readonly field: FieldPlan;
  readonly path: readonly string[];
  readonly origins: readonly Origin[];
  readonly policy: Policy;
  readonly private: boolean;
}

/** Follows values down from the root, since most fields are as fresh as the row that they are in. */
export class Uses {
  constructor(
    private readonly plan: SchemaPlan,
    private readonly origins: Origins,
    private readonly behaviours: ReadonlyMap<FieldPlan, Behaviour>,
  ) {}

  /** Each field that a query can reach, with the stalest of all the ways to it. */
  inSchema(): Use[] {
    const uses = new Map<FieldPlan, Use>();
    const followed = new Set<string>();
    const pending = this.fieldsOf(this.plan.schema.getQueryType()).map((field) => this.use(field));
    for (const next of pending) {
      const { field, origins } = next;
      const way = JSON.stringify([
        field.coordinate,
        next.private,
        next.policy,
        origins.map((origin) => ({ ...origin, loader: undefined })),
      ]);
      if (followed.has(way)) continue;
      followed.add(way);
      const known = uses.get(field);
      uses.set(field, {
        field,
        path: [],
        origins: [...(known?.origins ?? []), ...origins],
        policy: known && known.policy.maxAge > next.policy.maxAge ? known.policy : next.policy,
        private: next.private && (known?.private ?? true),
      });
      pending.push(...childrenOf(this.plan, field).map((child) => this.use(child, next)));
    }
    return [...uses.values()];
  }

  inOperation(document: DocumentNode, operation: OperationDefinitionNode): Use[] {
    const walk = (
      fields: FieldPlan[],
      selections: readonly SelectionNode[],
      parent?: Use,
    ): Use[] => {
      const selected = new Map<string, { field: FieldPlan; name: string; nodes: FieldNode[] }>();
      for (const { node, conditions } of flatten(document, selections)) {
        const name = (node.alias ?? node.name).value;
        for (const field of fields) {
          if (field.field.name !== node.name.value) continue;
          if (!conditions.every((condition) => this.meets(field.parent, condition))) continue;
          const key = `${name} ${field.coordinate}`;
          selected.set(key, { field, name, nodes: [...(selected.get(key)?.nodes ?? []), node] });
        }
      }
      return [...selected.values()].flatMap(({ field, name, nodes }) => {
        const use = { ...this.use(field, parent), path: [...(parent?.path ?? []), name] };
        const inner = nodes.flatMap((node) => node.selectionSet?.selections ?? []);
        return [use, ...walk(childrenOf(this.plan, field), inner, use)];
      });
    };
    const root = this.plan.schema.getRootType(operation.operation);
    return walk(this.fieldsOf(root), operation.selectionSet.selections);
  }

  private use(field: FieldPlan, parent?: Use): Use {
    const rows: readonly Origin[] = parent ? this.origins.rowsOf(parent.field, parent.origins) : [];
    const seen = this.behaviours.get(field);
    const declared = parent && field.inherits ? parent.policy : field.policy;
    const isUnkept = seen?.forbidsKeeping || seen?.undeclaredReads.size;
    const policy = isUnkept ? { ...declared, maxAge: 0 } : declared;
    return {
      field,
      path: [],
      origins: this.origins.of(field, policy, rows),
      policy,
      private: field.private || Boolean(seen?.callerReads.size) || parent?.private === true,
    };
  }

  private fieldsOf(type: GraphQLObjectType | null | undefined): FieldPlan[] {
    return [...this.plan.fields.values()].filter(({ parent }) => parent === type);
  }

  private meets(type: GraphQLObjectType, { name }: NamedTypeNode): boolean {
    const condition = this.plan.schema.getType(name.value);
    return isAbstractType(condition)
      ? this.plan.schema.isSubType(condition, type)
      : condition === type;
  }
}

function flatten(
  document: DocumentNode,
  selections: readonly SelectionNode[],
  conditions: NamedTypeNode[] = [],
): { node: FieldNode; conditions: NamedTypeNode[] }[] {
  return selections.flatMap((node) => {
    if (node.kind === Kind.FIELD) return [{ node, conditions }];
    const fragment =
      node.kind === Kind.INLINE_FRAGMENT
        ? node
        : document.definitions
            .filter((definition) => definition.kind === Kind.FRAGMENT_DEFINITION)
            .find(({ name }) => name.value === node.name.value);
    const narrowed = conditions.concat(fragment?.typeCondition ?? []);
    return flatten(document, fragment?.selectionSet.selections ?? [], narrowed);
  });
}
