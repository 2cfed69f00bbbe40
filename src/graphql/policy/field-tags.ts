import {
  getNamedType,
  getNullableType,
  isInputObjectType,
  isLeafType,
  type GraphQLField,
  type GraphQLInputField,
} from 'graphql';
import { isRecord } from '../../common/keys.js';
import { fillTagTemplate, type TagTemplate } from '../../common/tags.js';

type Inputs = readonly Pick<GraphQLInputField, 'name' | 'type'>[];
type Field = GraphQLField<unknown, unknown>;

/** How far into inputs and results a name is looked for. */
const MAX_DEPTH = 4;
/** Lists in a tag multiply, and a request chooses their lengths. */
const MAX_TAGS = 1000;

/** The ways to a name through the arguments, the shortest alone. A list of inputs ends a way. */
function pathsTo(name: string, args: Inputs, throughLists = false): string[][] {
  let level = args.map((input) => ({ input, path: [input.name] }));
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    const found = level.filter(({ input }) => input.name === name);
    if (found.length > 0) return found.map(({ path }) => path);
    level = level.flatMap(({ input: outer, path }) => {
      const type = throughLists ? getNamedType(outer.type) : getNullableType(outer.type);
      const inputs = isInputObjectType(type) ? Object.values(type.getFields()) : [];
      return inputs.map((input) => ({ input, path: [...path, input.name] }));
    });
  }
  return [];
}

/** What is wrong with the names in a field's tags, if anything. A parent may have any property. */
export function faultOfNames(
  field: Field,
  templates: readonly TagTemplate[],
  vary: readonly string[],
  use: 'root' | 'nested' | 'invalidates',
): string | undefined {
  for (const { source, names } of templates) {
    for (const name of names) {
      const paths = pathsTo(name, field.args, use === 'invalidates');
      if (paths.length > 1 && use !== 'invalidates') {
        return `has the tag "${source}", but "${name}" could be ${paths.map((path) => path.join('.')).join(' or ')}; use a loader with tags of its own`;
      }
      const hasOther =
        use === 'nested' || (use === 'invalidates' && !isLeafType(getNamedType(field.type)));
      if (paths.length > 0 || vary.includes(name) || hasOther) continue;
      return `has the tag "${source}", but no argument "${name}"`;
    }
  }
  return undefined;
}

const isSpellable = (value: unknown) =>
  value !== undefined && typeof value !== 'object' && typeof value !== 'function';

/** One tag for each combination of the names' values. */
function expand(
  template: TagTemplate,
  valuesOf: (name: string) => unknown[],
): string[] | undefined {
  let combinations: Record<string, unknown>[] = [{}];
  for (const name of new Set(template.names)) {
    const values = valuesOf(name);
    if (values.length === 0 || !values.every(isSpellable)) return undefined;
    if (combinations.length > 1 && combinations.length * values.length > MAX_TAGS) return undefined;
    combinations = combinations.flatMap((one) =>
      values.map((value) => ({ ...one, [name]: value })),
    );
  }
  return combinations.map((values) => fillTagTemplate(template, (name) => values[name]));
}

const property = (holder: unknown, name: string) =>
  (holder as Record<string, unknown> | null | undefined)?.[name];

/** Gives a call's tags, or the template that it cannot fill, as when an argument was left out. */
export type TagFiller = (args: object, parent: unknown, context: object) => string[] | TagTemplate;

export function tagFiller(
  field: Field,
  templates: readonly TagTemplate[],
  vary: readonly string[],
): TagFiller {
  const names = templates.flatMap((template) => template.names);
  const paths = new Map(names.map((name) => [name, pathsTo(name, field.args)[0]]));
  return (args, parent, context) => {
    const valuesOf = (name: string): unknown[] => {
      const path = paths.get(name);
      // A null argument usually means "any", while a trigger spells a null column as no text.
      if (path?.length === 1) return [property(args, name)].flat();
      const own = property(parent, name);
      if (own !== undefined) return [own ?? ''].flat();
      if (vary.includes(name)) return [property(context, name) ?? ''];
      return path ? [path.reduce(property, args)].flat() : [];
    };
    const tags: string[] = [];
    for (const template of templates) {
      const filled = expand(template, valuesOf);
      if (!filled) return template;
      tags.push(...filled);
    }
    return tags;
  };
}

/**
 * Every tag that a mutation's arguments and result can spell. The arguments may name the old value
 * and the result the new one, and either may be a list. An object's names are taken together with
 * those of the objects around it, and then with the other side's.
 */
export function invalidatedTags(
  template: TagTemplate,
  args: Record<string, unknown>,
  result: unknown,
  vary: Record<string, unknown>,
): string[] {
  const tags = new Set<string>();
  const visit = (value: unknown, around: readonly unknown[], depth: number): void => {
    if (typeof value !== 'object' || value === null || depth === MAX_DEPTH) return;
    if (Array.isArray(value)) return value.forEach((item) => visit(item, around, depth));
    const holders = [value, ...around];
    const valuesOf = (name: string) => {
      const found = holders.map((one) => property(one, name)).find((one) => one !== undefined);
      return found === undefined ? [] : [found].flat().map((one) => one ?? '');
    };
    for (const tag of expand(template, valuesOf) ?? []) tags.add(tag);
    // A result that is an ORM's object may hold its client, and all that leads on from that.
    if (depth === 0 || isRecord(value)) {
      for (const part of Object.values(value)) visit(part, holders, depth + 1);
    }
  };
  const inputs = Object.values(args).filter(isRecord);
  visit(args, [...inputs, result, vary], 0);
  visit(result, [args, ...inputs, vary], 0);
  return [...tags];
}
