/** What a finished read depended on. */
export interface Dependency {
  readonly tags: readonly string[];
  /** Tags that any write to its tables emits. They can stand in for `tags`, and are few. */
  readonly tableTags: readonly string[];
  /** The point in the sequence of invalidations at which its value was current. */
  readonly sequence: number;
}

const NOTHING = { tags: [], sequence: Infinity };
const KEPT_READS = 4096;
/** Past this many tags, a window is summed up by its tables. */
const MAX_TAGS = 256;

/**
 * The recent reads whose operation cannot be known. An ORM may merge the calls of several requests
 * into one statement, and run it in the async context of the first. So whatever is kept depends on
 * every such read that ended while it was being made. Work that ran alone gets exactly its own.
 */
export class Journal {
  position = 0;
  private readonly reads: (Dependency | undefined)[] = [];

  /** Call it just before the result is handed over. Undefined is a read that no tag covers. */
  record(read: Dependency | undefined): void {
    this.reads[this.position++ % KEPT_READS] = read;
  }

  /** What was read since `from`, less the `known` tags. Undefined if some of it is not covered. */
  since(
    from: number,
    known?: () => readonly string[],
  ): Pick<Dependency, 'tags' | 'sequence'> | undefined {
    if (from === this.position) return NOTHING;
    if (this.position - from > KEPT_READS) return undefined;
    const tags = new Set<string>();
    const tableTags = new Set<string>();
    const own = new Set(known?.());
    let sequence = Infinity;
    for (let position = from; position < this.position; position++) {
      const read = this.reads[position % KEPT_READS];
      if (!read) return undefined;
      sequence = Math.min(sequence, read.sequence);
      if (read.tags.every((tag) => own.has(tag))) continue;
      if (tags.size <= MAX_TAGS) for (const tag of read.tags) tags.add(tag);
      for (const tag of read.tableTags) tableTags.add(tag);
    }
    return { tags: [...(tags.size > MAX_TAGS ? tableTags : tags)], sequence };
  }
}
