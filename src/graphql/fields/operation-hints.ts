import type { GraphQLCompositeType } from 'graphql';
import { hintOf } from '../policy/hints.js';
import type { ScopeOwner } from './scope.js';

interface Hint {
  maxAge?: number;
  scope?: string;
}

/** Apollo's `info.cacheControl` for a field with no resolver, whose hints narrow the response alone. */
export class OperationHints {
  constructor(private readonly owner: ScopeOwner) {}

  // A getter, so that it can be called detached and yet costs nothing until it is.
  get setCacheHint() {
    return ({ maxAge, scope }: Hint): void => {
      const { readSet, use } = this.owner;
      if (scope === 'PRIVATE') use.private = true;
      if (maxAge !== undefined) readSet.limit(readSet.startedAt + maxAge * 1000);
    };
  }

  get cacheHint() {
    const { setCacheHint } = this;
    return { restrict: setCacheHint, replace: setCacheHint, policyIfCacheable: () => null };
  }

  cacheHintFromType(this: void, type: GraphQLCompositeType): Hint {
    const { maxAge, scope } = hintOf(type, undefined);
    return { maxAge, scope };
  }
}
