import type { GraphQLFieldResolver, GraphQLResolveInfo } from 'graphql';
import { fillTagTemplate, type TagTemplate } from '../../common/tags.js';
import type { CacheRequest } from '../operation.js';

export type Resolver = GraphQLFieldResolver<unknown, unknown, Record<string, unknown>>;

/** One call of a resolver, less its context. */
export interface Resolution {
  readonly resolve: Resolver;
  readonly parent: unknown;
  readonly args: Record<string, unknown>;
  readonly info: GraphQLResolveInfo;
}

export const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

/** Fills a directive's tags from the first of `holders` that has each name, else from `vary`. */
export function fillTags(
  templates: readonly TagTemplate[],
  request: CacheRequest,
  holders: readonly unknown[],
): string[] {
  const valueOf = (name: string): unknown => {
    for (const holder of holders) {
      const value = (holder as Record<string, unknown> | null | undefined)?.[name];
      if (value !== undefined) return value;
    }
    return request.runtime.vary.includes(name) ? Reflect.get(request.context, name) : undefined;
  };
  return templates.map((template) => fillTagTemplate(template, valueOf));
}
