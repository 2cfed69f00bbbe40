/** Runs one statement on the primary, outside any transaction. */
export type Sql = (text: string, values: unknown[]) => Promise<Record<string, unknown>[]>;

export type Statement = [text: string, values: unknown[]];

/** Values travel as text in both directions, so that every driver behaves alike. */
export async function queryJson<T>(sql: Sql, text: string, values: unknown[] = []): Promise<T> {
  const [row] = await sql(text, values);
  if (typeof row?.['json'] !== 'string') {
    throw new Error('Expected one row from the outbox tables, but got none.');
  }
  return JSON.parse(row['json']) as T;
}
