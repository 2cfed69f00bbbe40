import type { Split } from '../postgres/statements/split.js';
import { canonical, valuesOf, type Parameter } from '../postgres/statements/values.js';
import type { Result } from './call.js';
import { rowsOf, type Rows, type TextRow } from './rows.js';
import { sortRows } from './sort.js';

/** By the list's values, as an index gives rows, or by where they lie, as a scan of the table does. */
type Order = 'list' | 'table';

const ORDERS: readonly Order[] = ['list', 'table'];
const MAX_VALUES = 1000;
const SELECT = /^\s*SELECT\s+(?=[\w"*])(?!ALL\b)/i;

/**
 * The orders in which Postgres has given the rows of one shape of statement. SQL promises none
 * beyond an ORDER BY, but apps come to rely on the one that they get.
 */
export class SeenOrders {
  /** Its rows have come in an order that cannot be worked out, so its lists are kept whole. */
  unknown = false;
  /** A longer list may get another plan. */
  private readonly byLength = new Map<number, Order | 'both'>();

  note(length: number, order: Order): void {
    const before = this.byLength.get(length) ?? order;
    this.byLength.set(length, before === order ? order : 'both');
  }

  of(length: number): Order | undefined {
    const seen = this.byLength.get(length);
    return seen === 'both' ? undefined : seen;
  }
}

/** One statement's `IN` list, whose rows are kept as a part for each value. */
export class SplitList {
  private constructor(
    readonly split: Split,
    /** In ascending order. */
    readonly values: readonly string[],
    private readonly seen: SeenOrders,
  ) {}

  /** Undefined if the list is to be kept whole. */
  static of(split: Split, parameters: readonly Parameter[], seen: SeenOrders) {
    const { offsetParameter, list } = split;
    if (seen.unknown || (offsetParameter && parameters[offsetParameter - 1] !== '0')) {
      return undefined;
    }
    const values = valuesOf(list, parameters);
    if (!values?.length || values.length > MAX_VALUES) return undefined;
    values.sort(list.family === 'integer' ? (a, b) => Number(a) - Number(b) : undefined);
    return new SplitList(split, values, seen);
  }

  /** The text with a first column that says where each row lies, if that can be asked. */
  placed(text: string | undefined): string | undefined {
    const { ctid } = this.split;
    const placed = ctid && text?.replace(SELECT, (start) => `${start}${ctid}, `);
    return placed === text ? undefined : placed;
  }

  /** The parts of a whole result, by value. */
  takeApart([fields, rows, places]: Rows): Map<string, Rows> {
    const { split, values } = this;
    const groups = new Map<string | undefined, number[]>(values.map((value) => [value, []]));
    rows.forEach((row, at) => {
      const group = groups.get(canonical(split.list.family, row[split.position] ?? ''));
      if (!group) throw new Error('Expected each row to show one of the values of its list.');
      group.push(at);
    });
    const parts = [...groups.values()].map((group): Rows => {
      const own = group.map((at) => rows[at] as TextRow);
      return places ? [fields, own, group.map((at) => places[at] as number)] : [fields, own];
    });

    // Other replicas learn from such parts that they must not be put together.
    const isKnown = split.order.length > 0 || this.noteOrder(rows, parts);
    const marked = isKnown ? parts : parts.map(([, own]): Rows => [fields, own, null]);
    return new Map(values.map((value, at) => [value, marked[at] as Rows]));
  }

  /** The parts as one result. Undefined unless it is clear what order Postgres would give it. */
  putTogether(parts: readonly Rows[]): Rows | undefined {
    const { split, seen, values } = this;
    const fields = parts[0]?.[0];
    seen.unknown ||= parts.some(([, , places]) => places === null);
    if (!fields || seen.unknown || parts.some(([own]) => own !== fields)) return undefined;
    const arranged = arrange(parts);
    const order = arranged.list === arranged.table ? 'list' : seen.of(values.length);
    const rows =
      split.order.length > 0 ? sortRows(arranged.list, split.order) : order && arranged[order];
    return rows && [fields, rows];
  }

  /** Says whether the order of `rows` can be worked out from their parts. */
  private noteOrder(rows: readonly TextRow[], parts: readonly Rows[]): boolean {
    const arranged = arrange(parts);
    const [order, other] = ORDERS.filter((one) => arranged[one]?.every((r, at) => r === rows[at]));
    if (!order) this.seen.unknown = true;
    else if (!other) this.seen.note(this.values.length, order);
    return order !== undefined;
  }
}

/** The rows in each order that can be worked out. Where the two agree, they are one array. */
function arrange(parts: readonly Rows[]): { list: TextRow[]; table: TextRow[] | undefined } {
  const list: TextRow[] = [];
  const places: number[] = [];
  let filled = 0;
  for (const [, rows, own] of parts) {
    if (rows.length > 0) filled++;
    for (const row of rows) list.push(row);
    for (const place of own ?? []) places.push(place);
  }
  if (places.length < list.length) return { list, table: filled < 2 ? list : undefined };
  if (places.every((place, at) => place >= (places[at - 1] ?? 0))) return { list, table: list };
  const placed = list.map((row, at) => ({ row, place: places[at] as number }));
  return { list, table: placed.sort((a, b) => a.place - b.place).map(({ row }) => row) };
}

/** The result of a `placed` text. */
export function placedRowsOf(result: Result): Rows {
  result.fields.shift();
  const places = (result.rows as string[][]).map((row) => {
    const [page = 0, slot = 0] = (row.shift() ?? '').slice(1, -1).split(',').map(Number);
    return page * 2 ** 16 + slot;
  });
  const [fields, rows] = rowsOf(result);
  return [fields, rows, places];
}
