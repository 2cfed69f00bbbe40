import { isTypedArray } from 'node:util/types';
import { parse, stringify } from 'devalue';
import { isRecord } from '../common/keys.js';

/** Classes that are rebuilt from their `toString()`, such as Decimal, by a name of your choice. */
export type ValueTypes = Record<string, new (text: string) => { toString(): string }>;

export interface Codec {
  /** Throws on a value that would not come back the same. */
  encode(value: unknown): string;
  /** The value is frozen, since every request shares it. */
  decode(text: string): unknown;
}

export function createCodec(types: ValueTypes = {}): Codec {
  // A reducer must give something truthy, which an empty text is not: hence the arrays.
  const reducers: Record<string, (value: unknown) => unknown> = {
    Buffer: (value) => value instanceof Buffer && [value.toString('base64')],
    // A view is otherwise stored with all the memory behind it, which may hold other people's data.
    View: (value) =>
      isTypedArray(value) && value.byteLength < value.buffer.byteLength && [value.slice()],
  };
  const revivers: Record<string, (parts: [string]) => unknown> = {
    Buffer: ([text]) => Buffer.from(text, 'base64'),
    View: ([copy]) => copy,
  };
  for (const [name, Type] of Object.entries(types)) {
    reducers[name] = (value) => value instanceof Type && [value.toString()];
    revivers[name] = ([text]) => new Type(text);
  }
  return {
    encode(value) {
      const text = stringify(value, reducers);
      if (!text.isWellFormed()) throw new TypeError('Cannot store a lone surrogate as UTF-8');
      return text;
    },
    decode: (text) => freeze(parse(text, revivers)),
  };
}

function freeze(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value;
  if (Array.isArray(value) || isRecord(value)) {
    for (const part of Object.values(Object.freeze(value))) freeze(part);
  }
  return value;
}
