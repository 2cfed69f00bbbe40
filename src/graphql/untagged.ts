import type { AnyLoader } from './loaders/loader.js';
import type { SchemaPlan } from './policy/plan.js';

/**
 * The cached fields that no tag covers, so that only their TTL bounds how stale they get. It reads
 * declarations alone; `explain` also follows what each resolver loads.
 */
export function untaggedFields(loaders: readonly AnyLoader[], plan: SchemaPlan): string[] {
  return [...plan.fields.values()]
    .filter((field) => field.hasResolver && !field.inherits && !field.defaulted && !field.writes)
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
