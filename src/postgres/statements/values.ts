import type { Family } from './definitions.js';

/** A parameter as it is sent to Postgres. */
export type Parameter = string | Buffer | null;

export type Operand = { readonly parameter: number } | { readonly literal: string };

/** The values that one comparison allows a column. */
export interface ValueList {
  readonly family: Family;
  readonly operands: readonly Operand[];
  /** Its one operand is an array of the values. */
  readonly array: boolean;
  /** It has no operands: its values are those in this column of the statement's own result. */
  readonly output?: number;
}

const PLAIN_INTEGER = /^(?:0|-?[1-9]\d*)$/;
const INTEGER = /^ *[+-]?\d{1,40} *$/;
const UUID = /^(?:[\da-f]{4}-?){7}[\da-f]{4}$/i;
const BOOLEANS = new Map([
  ['t', 'true'],
  ['true', 'true'],
  ['f', 'false'],
  ['false', 'false'],
]);
const ELEMENT = /(?:"((?:[^"\\]|\\.)*)"|([\w-]+))(?:,(?!\})|\}$)/suy;

/** The one spelling that all equal values share, or undefined where that is not certain. */
export function canonical(family: Family, text: string): string | undefined {
  switch (family) {
    case 'integer':
      if (PLAIN_INTEGER.test(text)) return text;
      return INTEGER.test(text) ? String(BigInt(text)) : undefined;
    case 'uuid': {
      const bare = text.startsWith('{') && text.endsWith('}') ? text.slice(1, -1) : text;
      if (!UUID.test(bare)) return undefined;
      const digits = bare.replaceAll('-', '').toLowerCase();
      return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
    }
    case 'boolean':
      return BOOLEANS.get(text);
    default:
      return text.toWellFormed();
  }
}

/** The list's distinct values, less NULL, which equals nothing. Undefined if one is in doubt. */
export function valuesOf(list: ValueList, parameters: readonly Parameter[]): string[] | undefined {
  if (list.output !== undefined) return undefined;
  const values = new Set<string>();
  for (const operand of list.operands) {
    const given = 'literal' in operand ? operand.literal : parameters[operand.parameter - 1];
    if (given === null) continue;
    if (typeof given !== 'string') return undefined;
    const texts = list.array ? elementsOf(given) : [given];
    if (!texts) return undefined;
    for (const text of texts) {
      const value = canonical(list.family, text);
      if (value === undefined) return undefined;
      values.add(value);
    }
  }
  return [...values];
}

/** Reads a flat array as drivers write it. */
function elementsOf(array: string): string[] | undefined {
  if (array === '{}') return [];
  if (!array.startsWith('{') || !array.endsWith('}')) return undefined;
  const elements: string[] = [];
  ELEMENT.lastIndex = 1;
  while (ELEMENT.lastIndex < array.length) {
    const [whole, quoted, bare = ''] = ELEMENT.exec(array) ?? [];
    if (!whole) return undefined;
    if (quoted !== undefined) elements.push(quoted.replace(/\\(.)/gsu, '$1'));
    else if (bare.toUpperCase() !== 'NULL') elements.push(bare);
  }
  return elements;
}

/** Postgres reads these words as a time, so a value that holds one may stand for the clock. */
export const mayNameTheTime = (text: string): boolean =>
  /(?<![a-z])(?:now|today|tomorrow|yesterday)(?![a-z])/i.test(text);

export const MAY_NAME_THE_TIME =
  'A value holds "now", "today" or a like word, which Postgres may take for the time.';
