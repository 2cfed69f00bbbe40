import type { FieldNode, GraphQLCompositeType } from 'graphql';
import type { Policy } from '../../engine/entry.js';
import type { ReadSet } from '../../engine/read-set.js';
import { hintOf } from '../policy/hints.js';
import type { FieldPlan } from '../policy/plan.js';

interface DynamicHint {
  maxAge?: number;
  scope?: string;
}

/** What a scope needs of its operation. */
export interface ScopeOwner {
  readonly readSet: ReadSet;
  readonly use: { private: boolean };
}

/** One field, at one place in one operation. A list's items share it. */
export class FieldScope {
  /** The declared policy, less what `setCacheHint` has taken off it. */
  policy: Policy;
  /** Calls of its resolver that have returned a promise which is not yet settled. */
  pending = 0;
  /** Whether its resolver has called a loader, or may have. */
  usedLoader: 'no' | 'maybe' | 'yes' = 'no';
  /** Its resolver has set a hint, which a cached result would not carry. */
  hinted = false;
  /** The tags of its calls so far. */
  tags: Set<string> | undefined;
  /** How the keys of the entries that it may have read begin. */
  readonly keyPrefixes: string[] = [];
  /** Another scope of the same node, for another type of parent. */
  next: FieldScope | undefined;
  onSettled: (() => void) | undefined;
  private: boolean;

  constructor(
    private readonly owner: ScopeOwner,
    readonly field: FieldPlan,
    readonly node: FieldNode | undefined,
    readonly declared: Policy,
    isPrivate: boolean,
  ) {
    this.policy = declared;
    this.private = isPrivate;
  }

  noteSource(keyPrefix: string): void {
    if (!this.keyPrefixes.includes(keyPrefix)) this.keyPrefixes.push(keyPrefix);
  }

  /** Apollo's `info.cacheControl`. A hint set while resolving can only tighten the schema's. */
  readonly setCacheHint = ({ maxAge, scope }: DynamicHint): void => {
    const { readSet, use } = this.owner;
    this.hinted = true;
    if (scope === 'PRIVATE') this.private = use.private = true;
    if (maxAge === undefined) return;
    readSet.limit(readSet.startedAt + maxAge * 1000);
    if (maxAge * 1000 >= this.policy.maxAge) return;
    const { label } = this.policy;
    this.policy = { label, maxAge: maxAge * 1000, staleWhileRevalidate: 0, staleIfError: 0 };
  };

  get cacheHint() {
    const maxAge = this.policy.maxAge / 1000;
    const scope = this.private ? 'PRIVATE' : undefined;
    return {
      maxAge,
      scope,
      restrict: this.setCacheHint,
      replace: this.setCacheHint,
      policyIfCacheable: () => (maxAge > 0 ? { maxAge, scope: scope ?? 'PUBLIC' } : null),
    };
  }

  get cacheHintFromType() {
    return (type: GraphQLCompositeType): DynamicHint => {
      // A subgraph asks so as to restrict `_entities`, which has its types' policies already.
      if (this.field.entities) return {};
      const { maxAge, scope } = hintOf(type, undefined);
      return { maxAge, scope };
    };
  }
}
