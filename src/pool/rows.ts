import type { FieldDef } from 'pg';
import type { SortKey } from '../postgres/statements/split.js';
import type { Call, Result } from './call.js';
import type { Driver } from './connections.js';
import type { Shape } from './shapes.js';

export type TextRow = readonly (string | null)[];

/**
 * A result as Postgres sent it: the description of its columns, in JSON, and its rows. For a part of
 * a list with no ORDER BY, `places` says where each row lies, unless Postgres was seen to give
 * such a list in another order.
 */
export type Rows = readonly [fields: string, rows: readonly TextRow[], places?: readonly number[]];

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

/** The same for a result whose first column is a `ctid` that the cache added. */
export function placedRowsOf(result: Result, listLength: number): Rows {
  result.fields.shift();
  const places = (result.rows as string[][]).map((row) => {
    const [page = 0, slot = 0] = (row.shift() ?? '').slice(1, -1).split(',').map(Number);
    return page * 2 ** 16 + slot;
  });
  const [fields, rows] = rowsOf(result);
  const ascends = places.every((place, at) => place >= (places[at - 1] ?? 0));
  return ascends || listLength === 1 ? [fields, rows, places] : [fields, rows];
}

const SET_CONFIG_FIELD: Field = ['set_config', 0, 0, 25, -1, -1];

export const settingAsRows = (value: string): Rows => [
  JSON.stringify([SET_CONFIG_FIELD]),
  [[value]],
];

const lastFields = new WeakMap<Shape, [json: string, fields: Field[]]>();

/** pg's own code parses the rows, with the caller's parsers, so no two callers share a value. */
export function resultOf([json, rows]: Rows, call: Call, driver: Driver, shape: Shape): Result {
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

/** The rows of a split list as one result. Undefined if they cannot be put in Postgres's order. */
export function merge(parts: readonly Rows[], order: readonly SortKey[]): Rows | undefined {
  const [first] = parts;
  if (!first || parts.length === 1) return first;
  const rows: TextRow[] = [];
  for (const [fields, own] of parts) {
    if (fields !== first[0]) return undefined;
    for (const row of own) rows.push(row);
  }
  if (order.length === 0) {
    // SQL promises no order here, but apps come to rely on the table's own, or on the index's.
    const places = parts.flatMap((part) => part[2] ?? []);
    if (places.length < rows.length) return [first[0], rows];
    const placed = rows.map((row, at) => ({ row, place: places[at] ?? 0 }));
    return [first[0], placed.sort((one, other) => one.place - other.place).map(({ row }) => row)];
  }

  const ranked = rows.map((row) => ({ row, ranks: order.map((key) => rankOf(key, row)) }));
  if (ranked.some(({ ranks }) => ranks.includes(undefined))) return undefined;
  ranked.sort((one, other) => {
    for (const [at, { descending, nullsFirst }] of order.entries()) {
      const [a, b] = [one.ranks[at] ?? null, other.ranks[at] ?? null];
      if (a === b) continue;
      if (a === null || b === null) return (a === null) === nullsFirst ? -1 : 1;
      return a < b === descending ? 1 : -1;
    }
    return 0;
  });
  return [first[0], ranked.map(({ row }) => row)];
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
