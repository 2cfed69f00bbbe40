/** Entries that are alike, such as one loader's. */
export interface EntryKind {
  readonly count: number;
  /** The value as it is stored, which is about as long as its JSON. */
  readonly valueBytes: number;
  /** Tags that an entry shares with no other kind, each of which is a key too. Usually 1. */
  readonly tags: number;
}

export interface RedisEstimate {
  readonly keys: number;
  readonly entryBytes: number;
  readonly tokenBytes: number;
  readonly totalBytes: number;
}

/** `frescor:k3J9xQ:catalog:event:1234567`, and `frescor:tag:event:1234567`. */
const ENTRY_KEY_BYTES = 36;
const TOKEN_KEY_BYTES = 26;
const TOKEN_BYTES = 12;
/** The epoch, the table's token and the timing, which stand before the value. */
const HEADER_BYTES = 62;

/** A key's record in the key table and in the expiry table, and its value's object header. */
const RECORD_BYTES = 32 + 32 + 16;
/** From 8.2 on, Redis keeps a key in its value's object. Fitted to fills of 8.8. */
const COMPACT_RECORD_BYTES = RECORD_BYTES - 38;
const SLOT_BYTES = 8;

/** Redis's `used_memory` for these entries and their tag tokens. */
export function estimateRedis(kinds: readonly EntryKind[], redisVersion = '7'): RedisEstimate {
  const isCompact = redisVersion.localeCompare('8.2', 'en', { numeric: true }) >= 0;
  const recordBytes = isCompact ? COMPACT_RECORD_BYTES : RECORD_BYTES;
  let [entries, tokens, entryBytes] = [0, 0, 0];
  for (const { count, valueBytes, tags } of kinds) {
    const stored = HEADER_BYTES + tags * (TOKEN_BYTES + 1) + valueBytes;
    entries += count;
    tokens += count * tags;
    entryBytes += count * (recordBytes + allocated(ENTRY_KEY_BYTES) + allocated(stored));
  }
  const keys = entries + tokens;
  // Both tables double when they are full.
  const slotBytes = keys > 0 ? (2 * SLOT_BYTES * 2 ** Math.ceil(Math.log2(keys))) / keys : 0;
  const perToken = recordBytes + allocated(TOKEN_KEY_BYTES) + allocated(TOKEN_BYTES) + slotBytes;
  entryBytes = Math.round(entryBytes + entries * slotBytes);
  const tokenBytes = Math.round(tokens * perToken);
  return { keys, entryBytes, tokenBytes, totalBytes: entryBytes + tokenBytes };
}

/** A string with its header, rounded up as jemalloc does: to one of four sizes in each doubling. */
function allocated(length: number): number {
  const bytes = length + (length < 256 ? 4 : length < 65_536 ? 6 : 10);
  const step = Math.max(16, 2 ** (Math.ceil(Math.log2(bytes)) - 3));
  return Math.ceil(bytes / step) * step;
}
