import { LRUCache } from 'lru-cache';

const PROBATION_SHARE = 0.3;

/**
 * A cache bounded in bytes. A value is protected once it has been read, so a flood of values that
 * are never read again cannot push out the hot ones.
 */
export class SegmentedLru<V extends { readonly bytes: number }> {
  private readonly probation: LRUCache<string, V>;
  private readonly protected: LRUCache<string, V>;

  constructor(
    readonly maxBytes: number,
    onEvict?: () => void,
  ) {
    const sizeCalculation = (value: V) => value.bytes;
    const probationBytes = Math.ceil(maxBytes * PROBATION_SHARE);
    this.probation = new LRUCache({
      maxSize: probationBytes,
      sizeCalculation,
      dispose: (_value, _key, reason) => reason === 'evict' && onEvict?.(),
    });
    this.protected = new LRUCache({
      maxSize: Math.max(1, Math.floor(maxBytes) - probationBytes),
      sizeCalculation,
      dispose: (value, key, reason) => reason === 'evict' && this.probation.set(key, value),
    });
  }

  get(key: string): V | undefined {
    const hot = this.protected.get(key);
    if (hot) return hot;
    const value = this.probation.peek(key);
    if (value) {
      this.probation.delete(key);
      this.protected.set(key, value);
    }
    return value;
  }

  /** Reads without counting as a use. */
  peek(key: string): V | undefined {
    return this.protected.peek(key) ?? this.probation.peek(key);
  }

  set(key: string, value: V): void {
    (this.protected.has(key) ? this.protected : this.probation).set(key, value);
  }

  *values(): Generator<V> {
    yield* this.protected.values();
    yield* this.probation.values();
  }

  clear(): void {
    this.probation.clear();
    this.protected.clear();
  }

  get count(): number {
    return this.probation.size + this.protected.size;
  }

  get bytes(): number {
    return this.probation.calculatedSize + this.protected.calculatedSize;
  }
}
