import { copyTree } from '../common/plain-tree.js';
import type { Data } from './kept-data.js';

const texts = new WeakMap<Data, string>();

/**
 * Kept data that is copied only if a plugin looks at it. Most do not, and the host can then send
 * the text that it sent last time.
 */
export class LazyResult {
  declare data: Data | null | undefined;
  readonly #kept: Data;
  #own: { data: Data | null | undefined } | undefined;

  // An own property, since plugins may spread the result.
  static readonly #data: PropertyDescriptor & ThisType<LazyResult> = {
    enumerable: true,
    configurable: true,
    get() {
      return (this.#own ??= { data: copyTree(this.#kept) }).data;
    },
    set(data: Data | null | undefined) {
      this.#own = { data };
    },
  };

  constructor(kept: Data) {
    this.#kept = kept;
    Object.defineProperty(this, 'data', LazyResult.#data);
  }

  /** Whether it still holds the kept data and nothing else. */
  get isIntact(): boolean {
    return !this.#own && Object.keys(this).join() === 'data';
  }

  /** Yoga calls this, with no `this`, in place of `JSON.stringify`. */
  stringify(this: void, result: object): string {
    if (!(result instanceof LazyResult && result.isIntact)) return JSON.stringify(result);
    const data = result.#kept;
    let text = texts.get(data);
    if (!text) texts.set(data, (text = JSON.stringify({ data })));
    return text;
  }
}
