import type { TagTemplate } from '../common/tags.js';
import type { AnyLoader } from './loaders/loader.js';
import { canMatch } from './policy/emitters.js';
import { locationOf, type MistakeLog } from './policy/mistakes.js';
import type { SchemaPlan } from './policy/plan.js';

const FIX =
  'correct it, or if your code passes it to cache.invalidate, list it under `invalidated`';

/**
 * Stops caching whatever has a tag that nothing emits, since it would never be invalidated.
 * `declared` are the tags of followed tables and of the `invalidated` option. An app that declares
 * no source of tags at all can only be calling `cache.invalidate`, so it is just warned.
 */
export function checkTags(
  plan: SchemaPlan,
  loaders: Iterable<AnyLoader>,
  declared: readonly TagTemplate[],
  mistakes: MistakeLog,
): void {
  const fields = [...plan.fields.values()];
  const emitted = [...declared, ...fields.flatMap(({ invalidates }) => invalidates)];

  function isDead(tags: readonly TagTemplate[], coordinate: string, location?: string): boolean {
    const dead = tags.find((tag) => !emitted.some((other) => canMatch(tag, other)));
    if (!dead) return false;
    const effect = emitted.length > 0 ? ', so it is not cached' : '';
    const message = `has the tag "${dead.source}", which no followed table and no @invalidates emits${effect}; ${FIX}`;
    mistakes.report({ coordinate, message, location });
    return emitted.length > 0;
  }

  for (const field of fields) {
    field.hasDeadTag = isDead(field.tags, field.coordinate, locationOf(field.field));
  }
  for (const loader of loaders)
    loader.hasDeadTag = isDead(loader.templates, `Loader "${loader.name}"`);
}
