import type { SortKey } from '../postgres/statements/split.js';
import type { TextRow } from './rows.js';

/**
 * Rows as an ORDER BY puts them. Undefined if a value is not understood, such as `infinity`, or if
 * two rows tie, since where Postgres puts those depends on all the others.
 */
export function sortRows(
  rows: readonly TextRow[],
  order: readonly SortKey[],
): TextRow[] | undefined {
  const ranked = rows.map((row) => ({ row, ranks: order.map((key) => rankOf(key, row)) }));
  if (ranked.some(({ ranks }) => ranks.includes(undefined))) return undefined;
  let tied = false;
  // A sort compares every two rows that end up as neighbours.
  ranked.sort((one, other) => {
    for (const [at, { descending, nullsFirst }] of order.entries()) {
      const [a, b] = [one.ranks[at] ?? null, other.ranks[at] ?? null];
      if (a === b) continue;
      if (a === null || b === null) return (a === null) === nullsFirst ? -1 : 1;
      return a < b === descending ? 1 : -1;
    }
    tied = true;
    return 0;
  });
  return tied ? undefined : ranked.map(({ row }) => row);
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(?:\.(\d+))?([+-]\d\d)?(:\d\d)?)?$/;

function rankOf({ position, type }: SortKey, row: TextRow): string | bigint | null | undefined {
  const text = row[position] ?? null;
  if (text === null || type === 'bytes') return text;
  if (type === 'integer') return BigInt(text);
  const [, day, time = '00:00:00', fraction = '', hours = '+00', minutes = ':00'] =
    ISO_TIME.exec(text) ?? [];
  if (!day) return undefined;
  const ms = Date.parse(`${day}T${time}${hours}${minutes}`);
  return BigInt(ms) * 1000n + BigInt(fraction.padEnd(6, '0'));
}
