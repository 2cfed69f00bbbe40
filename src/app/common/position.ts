/**
 * A row's place in a newest-first list: its time and id as fixed-width hex, made by the SQL
 * function `list_position`. Greater means newer, so lists merge by plain string comparison.
 */
export type Position = string;

const TIME_DIGITS = 12;

/** Newer than any row: where a first page starts. */
export const TOP: Position = 'e00000000000' + '0'.repeat(16);

export function isPosition(text: string): boolean {
  return /^[0-9a-f]{12}[0-7][0-9a-f]{15}$/.test(text) && text <= TOP;
}

export function idAt(position: Position): string {
  return BigInt(`0x${position.slice(TIME_DIGITS)}`).toString();
}

export function timeAt(position: Position): Date {
  return new Date(Number.parseInt(position.slice(0, TIME_DIGITS), 16));
}
