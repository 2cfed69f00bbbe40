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
import { childrenOf, type FieldPlan, type SchemaPlan } from '../policy/plan.js';
import type { Use } from './describe.js';
import type { Origin, Origins } from './origins.js';
import type { Behaviour } from './probe.js';

/** Follows values down from the root, since most fields are as fresh as the row that they are in. */
export class Uses {
  constructor(
    private readonly plan: SchemaPlan,
    private readonly origins: Origins,
    private readonly behaviours: ReadonlyMap<FieldPlan, Behaviour>,
  ) {}

  /** Each field that a query can reach, with the worst of all the ways to it. */
  inSchema(): Use[] {
    const uses = new Map<FieldPlan, Use>();
    const followed = new Set<string>();
    const pending = this.fieldsOf(this.plan.schema.getQueryType()).map((field) => this.use(field));
    for (const next of pending) {
      const { field, origins } = next;
      const way = JSON.stringify([
        field.coordinate,
        next.private,
        origins.map(({ name, policy, followsSelection }) => [name, policy, followsSelection]),
      ]);
      if (followed.has(way)) continue;
      followed.add(way);
      const known = uses.get(field);
      uses.set(field, {
        field,
        path: [],
        origins: [...(known?.origins ?? []), ...origins],
        maxAge: this.isUnkept(field) ? 0 : field.policy.maxAge,
        private: next.private && (known?.private ?? true),
      });
      pending.push(...childrenOf(this.plan, field).map((child) => this.use(child, next)));
    }
    return [...this.plan.fields.values()].flatMap((field) => uses.get(field) ?? []);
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
    const maxAge = parent && field.inherits ? parent.maxAge : field.policy.maxAge;
    const readsCaller = (this.behaviours.get(field)?.callerReads.size ?? 0) > 0;
    return {
      field,
      path: [],
      origins: this.origins.of(field, rows),
      maxAge: this.isUnkept(field) ? 0 : maxAge,
      private: field.private || readsCaller || parent?.private === true,
    };
  }

  private isUnkept(field: FieldPlan): boolean {
    const seen = this.behaviours.get(field);
    return seen !== undefined && (seen.forbidsKeeping === true || seen.undeclaredReads.size > 0);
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
