import type { TagTemplate } from '../common/tags.js';
import type { AnyLoader } from '../graphql/loaders/loader.js';
import type { Mistake } from '../graphql/policy/mistakes.js';
import { reachableFields, type FieldPlan, type SchemaPlan } from '../graphql/policy/plan.js';
import type { Invalidators } from './invalidators.js';
import type { Locator } from './locator.js';
import type { Origins } from './origins.js';
import type { Behaviour } from './probe.js';

interface Evidence {
  readonly loaders: ReadonlyMap<string, AnyLoader>;
  readonly plan: SchemaPlan;
  readonly origins: Origins;
  readonly invalidators: Invalidators;
  readonly behaviours: ReadonlyMap<FieldPlan, Behaviour>;
  readonly locator: Locator;
}

/** What stops the server from starting, and what it would only show under traffic, or never. */
export function findMistakes(evidence: Evidence): Mistake[] {
  const { loaders, plan, origins, invalidators, behaviours, locator } = evidence;
  const mistakes = plan.mistakes.map((mistake) => {
    const { coordinate } = mistake;
    const definition = plan.fields.get(coordinate)?.field ?? plan.schema.getType(coordinate);
    const location = definition
      ? locator.ofDefinition(coordinate, definition)
      : locator.ofString(coordinate);
    return { ...mistake, location };
  });
  const report = ({ coordinate, field }: FieldPlan, message: string) =>
    mistakes.push({ coordinate, message, location: locator.ofDefinition(coordinate, field) });
  const deadAmong = (tags: readonly TagTemplate[]) =>
    tags.filter((tag) => invalidators.of(tag).length === 0);

  const declaredPublic = reachableFields(plan, (field) => !field.private);
  for (const [field, seen] of behaviours) {
    if (field.policy.maxAge === 0) continue;
    const isPublic = field.inherits ? declaredPublic.has(field) : !field.private;
    for (const name of isPublic ? seen.callerReads : []) {
      report(field, `reads the caller (context.${name}) but is public; add scope: PRIVATE`);
    }
    for (const name of seen.undeclaredReads) {
      report(field, `reads context.${name}; list "${name}" under caller, vary or services`);
    }
  }

  for (const field of plan.fields.values()) {
    for (const tag of deadAmong(field.tags)) report(field, nothingInvalidates(tag));
  }

  for (const loader of loaders.values()) {
    // A loader with no tags of its own takes a field's, which were checked above.
    if (!loader.options.tags) continue;
    for (const tag of deadAmong(origins.tagsOf(loader))) {
      mistakes.push({
        coordinate: `Loader "${loader.name}"`,
        message: nothingInvalidates(tag),
        location: locator.ofString(tag.source, loader.name) ?? locator.ofString(loader.name),
      });
    }
  }
  return mistakes;
}

const nothingInvalidates = ({ source }: TagTemplate) =>
  `has the tag "${source}", which no followed table and no @invalidates emits`;
