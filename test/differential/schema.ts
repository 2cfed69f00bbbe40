import type { Random } from './random.js';

/** How a field gets its value. The first four need no resolver. */
const ROW_STYLES = ['property', 'getter', 'method', 'varying'] as const;
const RESOLVER_STYLES = ['sync', 'sync', 'async', 'async', 'thenable', 'slow', 'varies'] as const;

const READS = ['caller', 'caller', 'vary', 'undeclared', 'path', 'selection', 'hint'] as const;

export type Style = (typeof ROW_STYLES | typeof RESOLVER_STYLES)[number] | 'loader';

export const isRowStyle = (style: Style) => (ROW_STYLES as readonly string[]).includes(style);

export interface Field {
  name: string;
  /** The type and the arguments, as the schema spells them. A name has the same ones on every type. */
  signature: string;
  style: Style;
  hint: string;
  /** What its value depends on, besides its row and its arguments. */
  reads: (typeof READS)[number] | undefined;
}

export interface Design {
  typeDefs: string;
  fields: Record<string, Field[]>;
  hasHints: boolean;
  hasThenables: boolean;
  /** The chance that a value is an error, or does not fit its type. */
  faultRate: number;
  typeResolution: 'resolveType' | 'isTypeOf' | '__typename';
}

export const OBJECTS = ['A', 'B', 'C', 'D'];

const LEAVES = 'Int Float String String Boolean ID Size Unit JSON Stamp Code'.split(' ');
const INPUTS = 'Int Float String Boolean ID Size Unit JSON JSON Stamp Filter Pick'.split(' ');
const DEFAULTS: Record<string, string> = {
  Int: '7',
  String: '"default"',
  Boolean: 'true',
  Size: 'LARGE',
};

const FIXED_TYPES = `
  scalar JSON
  scalar Stamp
  scalar Code
  enum Size { SMALL LARGE }
  enum Unit { METRE MILE }
  input Filter { least: Int!, text: String = "any", sizes: [Size!], unit: Unit, where: JSON, not: Filter }
  input Pick @oneOf { id: ID, name: String, filter: Filter }
  union Either = B | C | D`;

/** Draws a schema, with its hints and the manner of each resolver. */
export function designSchema(random: Random): Design {
  const hasHints = random.chance(0.7);
  const isPlain = random.chance(0.4);
  const fieldHintRate = random.pick([0.2, 0.8]);
  const readRate = random.pick([0, 0.1, 0.3]);
  const hasThenables = random.chance(0.4);
  const nonNullRate = random.pick([0.1, 0.3, 0.6]);

  function wrap(name: string, listRate: number, requiredRate: number): string {
    const inner = random.chance(listRate) ? `[${wrap(name, 0.15, requiredRate)}]` : name;
    return random.chance(requiredRate) ? `${inner}!` : inner;
  }

  function argument(index: number): string {
    const type = wrap(random.pick(INPUTS), 0.2, 0.25);
    const fallback = random.chance(0.4) && DEFAULTS[type.replace('!', '')];
    return `a${index}: ${type}${fallback ? ` = ${fallback}` : ''}`;
  }

  function declare(name: string, type: string) {
    const args = random.chance(0.35) ? `(${random.several(1, 3, argument).join(', ')})` : '';
    return { name, type, signature: `${args}: ${wrap(type, 0.3, nonNullRate)}` };
  }

  function hint(probability: number): string {
    if (!hasHints || !random.chance(probability)) return '';
    const maxAge = random.chance(0.05) ? 0 : 3600;
    return `@cacheControl(maxAge: ${maxAge}${random.chance(0.15) ? ', scope: PRIVATE' : ''})`;
  }

  function implement(owner: string, { name, type, signature }: ReturnType<typeof declare>): Field {
    // A row holds only rows of later types, so that it ends.
    const isRow = OBJECTS.includes(owner);
    const fitsInRow = isRow && (LEAVES.includes(type) || (OBJECTS.includes(type) && type > owner));
    let style: Style = random.pick(RESOLVER_STYLES);
    if (style === 'thenable' && !hasThenables) style = 'async';
    if (fitsInRow && random.chance(0.65)) {
      style = isPlain || random.chance(0.5) ? 'property' : random.pick(ROW_STYLES);
    } else if (isRow && !isPlain && random.chance(0.15)) {
      style = 'method';
    } else if (hasHints && owner !== 'Mutation' && random.chance(0.15)) {
      style = 'loader';
    }
    const isFunction = style === 'method' || (!isRowStyle(style) && style !== 'loader');
    return {
      name,
      signature,
      style,
      hint: owner === 'Mutation' ? '' : hint(isRow ? fieldHintRate : 0.9),
      reads: isFunction && random.chance(readRate) ? random.pick(READS) : undefined,
    };
  }

  const composites = [...OBJECTS, 'Node', 'Either'];
  const pool = [
    ...random.several(5, 8, (index) => declare(`s${index}`, random.pick(LEAVES))),
    ...random.several(4, 6, (index) => declare(`o${index}`, random.pick(composites))),
  ];
  const shared = [pool[0], pool.at(-1)!];
  const fields: Design['fields'] = {};
  for (const owner of [...OBJECTS, 'Query', 'Mutation']) {
    const chosen = pool.filter((field) => shared.includes(field) || random.chance(0.6));
    fields[owner] = chosen.map((field) => implement(owner, field));
  }

  const types = Object.entries(fields).map(([owner, own]) => {
    const isRow = OBJECTS.includes(owner);
    const head = `type ${owner} ${isRow && owner !== 'D' ? 'implements Node' : ''} ${isRow ? hint(0.8) : ''}`;
    const lines = own.map(({ name, signature, hint }) => `  ${name}${signature} ${hint}`);
    return [`${head} {`, ...(isRow ? ['  id: ID!'] : []), ...lines, '}'].join('\n');
  });
  const node = `interface Node ${hint(0.7)} { id: ID! ${shared.map(({ name, signature }) => name + signature).join(' ')} }`;
  return {
    typeDefs: [`${FIXED_TYPES}`.replace('Either', `Either ${hint(0.7)}`), node, ...types].join(
      '\n',
    ),
    fields,
    hasHints,
    hasThenables,
    faultRate: random.pick([0, 0, 0.02, 0.08, 0.25]),
    typeResolution: random.pick(['resolveType', 'isTypeOf', '__typename']),
  };
}
