export const byId = (row: { id: string }) => row.id;

/** For a row that a foreign key points to, which is missing only if it was just deleted. */
export function required<Row>(row: Row | null | undefined): Row {
  if (row) return row;
  throw new Error('A row was deleted while the request was reading it.');
}

export function present<Row>(rows: readonly (Row | null)[]): Row[] {
  return rows.filter((row) => row !== null);
}

export function countOf(counter: { count: number } | null): number {
  return counter?.count ?? 0;
}
