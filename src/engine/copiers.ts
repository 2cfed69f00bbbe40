import { compileFunction } from 'node:vm';
import { isRecord } from '../common/keys.js';
import { copyTree } from '../common/plain-tree.js';

export type Copier = (value: unknown) => unknown;

/** Rows come in few shapes. Free-form JSON does not, and is left to `copyTree`. */
const MAX_SHAPES = 200;
const MAX_CODE_LENGTH = 5000;

const copiers = new Map<string, Copier>();

const copyList: Copier = (list) => (list as unknown[]).slice();

const isPrimitive = (value: unknown) => typeof value !== 'object' || value === null;

/**
 * A function that copies this plain tree. V8 copies a row several times faster where the code names
 * its properties. Only those names enter the text, and each is quoted.
 */
export function copierOf(value: unknown): Copier {
  if (Array.isArray(value)) return value.every(isPrimitive) ? copyList : copyTree;
  if (!isRecord(value)) return copyTree;
  const properties = Object.entries(value).map(([name, part]) => {
    const read = `row[${JSON.stringify(name)}]`;
    const isFlat = typeof part !== 'object';
    const copy = part instanceof Date ? `new Date(${read}.getTime())` : `copyTree(${read})`;
    return `${JSON.stringify(name)}: ${isFlat ? read : copy}`;
  });
  const code = `return (row) => ({ ${properties.join(', ')} });`;
  let copier = copiers.get(code);
  if (copier) return copier;
  if (copiers.size >= MAX_SHAPES || code.length > MAX_CODE_LENGTH) return copyTree;
  copier = (compileFunction(code, ['copyTree']) as (copy: Copier) => Copier)(copyTree);
  copiers.set(code, copier);
  return copier;
}
