import { hash } from 'node:crypto';
import { configure } from 'safe-stable-stringify';

const MAX_KEY_LENGTH = 200;
const SAFE = /^[\w.-]*$/;
const UNSAFE = /[^\w.-]/g;

const STRICT = { circularValue: TypeError, strict: true, bigint: true };
const stringify = configure(STRICT);
const stringifyInOrder = configure({ ...STRICT, deterministic: false });

/** JSON with sorted properties and exact BigInts. It throws on a value that JSON would not show. */
export function stableText(value: unknown): string {
  return stringify(value, refuseOpaque) ?? '';
}

/** The same with properties as they come, since their order can mean a sort order. */
export function orderedText(value: unknown): string {
  return stringifyInOrder(value, refuseOpaque) ?? '';
}

// A Map, a promise or a class with private fields prints as `{}`, the same as every other one.
function refuseOpaque(_name: string, part: unknown): unknown {
  if (typeof part !== 'object' || part === null || Array.isArray(part) || isRecord(part)) {
    return part;
  }
  throw new TypeError(
    `Expected plain data or a value with toJSON in a cache key, but got an instance of ${part.constructor.name}.`,
  );
}

export const digest = (text: string): string => hash('sha256', text, 'base64url');

/**
 * A key as it appears in Redis: `42`, or `city=recife:page=1` for an object. Equal meanings give
 * the same text, and different ones never do. With `inOrder`, the order of properties counts.
 */
export function keyText(key: unknown, inOrder = false): string {
  const text = isRecord(key) ? recordText(key, inOrder) : partText(key, inOrder);
  return text.length > MAX_KEY_LENGTH ? `#${digest(text)}` : text;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

function recordText(record: Record<string, unknown>, inOrder: boolean): string {
  let text = '';
  for (const name of inOrder ? Object.keys(record) : Object.keys(record).sort()) {
    const part = record[name];
    if (part !== undefined) text += `${text && ':'}${escape(name)}=${partText(part, inOrder)}`;
  }
  return text || '~~';
}

// Ids arrive as text from GraphQL and as numbers from rows, so 7, 7n and "7" are one key.
function partText(part: unknown, inOrder: boolean): string {
  if (typeof part === 'string') return escape(part);
  if (typeof part === 'number' || typeof part === 'bigint') return String(part);
  return part === undefined ? '~' : `~${escape(inOrder ? orderedText(part) : stableText(part))}`;
}

function escape(text: string): string {
  if (SAFE.test(text)) return text;
  return text.replace(UNSAFE, (unit) => `%${unit.charCodeAt(0).toString(16)};`);
}
