import type { FieldDef } from 'pg';
import type { Call, Result } from './call.js';
import type { Driver } from './connections.js';

export type TextRow = readonly (string | null)[];

/**
 * A result as Postgres sent it: the description of its columns, in JSON, and its rows. For a part of
 * a list, `places` says where in its table each row lies. It is null if the list came in an order
 * that cannot be worked out.
 */
export type Rows = readonly [
  fields: string,
  rows: readonly TextRow[],
  places?: readonly number[] | null,
];

type Field = [string, number, number, number, number, number];

interface ResultBuilder extends Result {
  addFields(fields: FieldDef[]): void;
  parseRow(row: TextRow): Result['rows'][number];
}

export function rowsOf({ fields, rows }: Result): Rows {
  const described = fields.map((f): Field => [
    f.name,
    f.tableID,
    f.columnID,
    f.dataTypeID,
    f.dataTypeSize,
    f.dataTypeModifier,
  ]);
  return [JSON.stringify(described), rows as TextRow[]];
}

const SET_CONFIG_FIELD: Field = ['set_config', 0, 0, 25, -1, -1];

export const settingAsRows = (value: string): Rows => [
  JSON.stringify([SET_CONFIG_FIELD]),
  [[value]],
];

/** By the shape of statement, whose results nearly always have the same columns. */
const lastFields = new WeakMap<object, [json: string, fields: Field[]]>();

/** pg's own code parses the rows, with the caller's parsers, so no two callers share a value. */
export function resultOf([json, rows]: Rows, call: Call, driver: Driver, shape: object): Result {
  let last = lastFields.get(shape);
  if (last?.[0] !== json) lastFields.set(shape, (last = [json, JSON.parse(json) as Field[]]));
  const Builder = driver.Result as new (rowMode: unknown, types: unknown) => ResultBuilder;
  const { _types: poolTypes } = driver.client as { _types?: unknown };
  const result = new Builder(call.rowMode, call.types ?? poolTypes);
  result.addFields(
    last[1].map(([name, tableID, columnID, dataTypeID, dataTypeSize, dataTypeModifier]) => {
      return {
        name,
        tableID,
        columnID,
        dataTypeID,
        dataTypeSize,
        dataTypeModifier,
        format: 'text',
      };
    }),
  );
  for (const row of rows) result.rows.push(result.parseRow(row));
  result.command = 'SELECT';
  result.rowCount = rows.length;
  return result;
}

export function sizeOf([, rows]: Rows): number {
  let size = 0;
  for (const row of rows) for (const value of row) size += 4 + (value?.length ?? 0);
  return size;
}
