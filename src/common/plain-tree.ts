import { isRecord } from './keys.js';

/** Data that is nested deeper is taken for a cycle. */
const MAX_DEPTH = 100;
const BYTES_PER_VALUE = 24;

/**
 * Roughly the bytes that a tree of records, arrays, dates and primitives takes. It is NaN for
 * anything else, which `copyTree` could not copy.
 */
export function sizeOfTree(value: unknown, depth = 0): number {
  if (typeof value === 'string') return BYTES_PER_VALUE + value.length;
  if (typeof value === 'function') return NaN;
  if (typeof value !== 'object' || value === null) return BYTES_PER_VALUE;
  if (value.constructor === Date) return 4 * BYTES_PER_VALUE;
  if (depth === MAX_DEPTH || !(Array.isArray(value) || isRecord(value))) return NaN;
  let size = BYTES_PER_VALUE;
  for (const part of Array.isArray(value) ? value : Object.values(value)) {
    size += sizeOfTree(part, depth + 1);
    if (Number.isNaN(size)) break;
  }
  return size;
}

/** Copies a tree that `sizeOfTree` accepts, many times faster than `structuredClone`. */
export function copyTree<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) {
    const copy: unknown[] = value.slice();
    for (let index = 0; index < copy.length; index++) {
      if (typeof copy[index] === 'object') copy[index] = copyTree(copy[index]);
    }
    return copy as T;
  }
  if (value instanceof Date) return new Date(value.getTime()) as T;
  const copy: Record<string, unknown> = { ...(value as object) };
  for (const name in copy) {
    const part = copy[name];
    if (typeof part === 'object' && part !== null) copy[name] = copyTree(part);
  }
  return copy as T;
}
