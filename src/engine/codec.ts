import { inspect } from 'node:util';
import { isTypedArray } from 'node:util/types';
import { parse, stringify } from 'devalue';
import { isRecord } from '../common/keys.js';
import { copyTree, sizeOfTree } from '../common/plain-tree.js';
import { copierOf } from './copiers.js';
import type { Entry } from './entry.js';

/** Finding an entry's copier costs about as much as this many plain copies. */
const PLAIN_COPIES = 4;

/** Classes that are rebuilt from their `toString()`, such as Decimal, by a name of your choice. */
export type ValueTypes = Record<string, new (text: string) => { toString(): string }>;

export interface Codec {
  /** Throws on a value that would not come back the same. */
  encode(value: unknown): string;
  decode(text: string): unknown;
  /** Whether a decoded value can be copied with no need of its text. */
  isPlain(value: unknown): boolean;
  /** An entry's value for one request, which may change it as it likes. */
  copy(entry: Pick<Entry, 'value' | 'encoded' | 'copies' | 'copier'>): unknown;
  /** Names a value whose identity matters, such as an enum's, so that it comes back as itself. */
  addConstant(name: string, value: unknown): void;
}

export function createCodec(types: ValueTypes = {}): Codec {
  const constants = new Map<string, unknown>();
  const constantNames = new Map<unknown, string>();
  // A reducer must give something truthy, which an empty text is not: hence the arrays.
  const reducers: Record<string, (value: unknown) => unknown> = {
    Constant: (value) => constantNames.has(value) && [constantNames.get(value)],
    Buffer: (value) => value instanceof Buffer && [value.toString('base64')],
    // A view is otherwise stored with all the memory behind it, which may hold other people's data.
    View: (value) =>
      isTypedArray(value) && value.byteLength < value.buffer.byteLength && [value.slice()],
    Row: reduceRow,
  };
  const revivers: Record<string, (parts: [string]) => unknown> = {
    Constant: ([name]) => constants.get(name),
    Buffer: ([text]) => Buffer.from(text, 'base64'),
    View: ([copy]) => copy,
    Row: ([row]) => row,
  };
  for (const [name, Type] of Object.entries(types)) {
    reducers[name] = (value) => value instanceof Type && [value.toString()];
    revivers[name] = ([text]) => new Type(text);
  }
  const holdsConstant = (value: unknown): boolean =>
    typeof value === 'object' &&
    value !== null &&
    (constantNames.has(value) || Object.values(value).some(holdsConstant));

  return {
    encode(value) {
      const text = stringify(value, reducers);
      if (!text.isWellFormed()) throw new TypeError('Cannot store a lone surrogate as UTF-8');
      return text;
    },
    decode: (text) => parse(text, revivers),
    isPlain: (value) => sizeOfTree(value) > 0 && !(constants.size > 0 && holdsConstant(value)),
    copy(entry) {
      const { value, encoded, copier, copies = 0 } = entry;
      if (copier) return copier(value);
      if (encoded) return parse(encoded, revivers);
      entry.copies = copies + 1;
      if (copies === PLAIN_COPIES) entry.copier = copierOf(value);
      return copyTree(value);
    },
    addConstant(name, value) {
      constants.set(name, value);
      constantNames.set(value, name);
    },
  };
}

/** Refuses properties that encoding would drop. Prisma's computed rows only add a way to print. */
function reduceRow(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) {
    // Indexes come first among an array's keys.
    const last = Object.keys(value).at(-1);
    if (last === undefined || /^\d+$/.test(last)) return false;
    throw new TypeError(`Cannot store an array with a property named "${last}"`);
  }
  if (!isRecord(value)) return false;
  const [all, visible] = [Reflect.ownKeys(value), Object.keys(value)];
  if (all.length === visible.length) return false;
  const hidden = all.find((name) => name !== inspect.custom && !visible.includes(name as string));
  if (hidden !== undefined)
    throw new TypeError(`Cannot store the hidden property ${String(hidden)}`);
  return [Object.fromEntries(Object.entries(value))];
}
