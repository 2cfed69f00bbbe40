import type { Inspectable } from '../graphql/inspectable.js';
import type { SchemaPlan } from '../graphql/policy/plan.js';

/**
 * The cached fields that no tag covers, so that only their TTL bounds how stale they get. It reads
 * declarations alone; `explain` also follows what each resolver loads.
 */
export function untaggedFields(cache: Pick<Inspectable, 'loaders'>, plan: SchemaPlan): string[] {
  const loaders = [...cache.loaders.values()];
  return [...plan.fields.values()]
    .filter((field) => field.hasResolver && !field.inherits && !field.writes)
    .filter(
      (field) => field.policy.maxAge > 0 && field.parent !== plan.schema.getSubscriptionType(),
    )
    .filter((field) => {
      const serving = loaders.filter((loader) => loader.fields.has(field));
      return serving.length > 0
        ? serving.some(({ tagged, approximate }) => !tagged || approximate)
        : field.tags.length === 0;
    })
    .map(({ coordinate }) => coordinate);
}
