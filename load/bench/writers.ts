// What the triggers cost a writer: the same updates on tables with them and without, in turns.
import assert from 'node:assert/strict';
import pg from 'pg';
import { followTable, outboxSql } from '../../src/index.js';
import { followKeysSql } from '../../src/postgres/follow-sql.js';
import { startPostgres } from '../../tools/postgres.js';
import { median } from '../statistics.js';

const ROWS = 100_000;
const WIDE_ROWS = 100;
const WRITES_A_TURN = 500;

type Subject = 'none' | 'declared' | 'keys';
const SUBJECTS: Subject[] = ['none', 'declared', 'keys'];

/** Rows a second with no trigger, and the median share of that rate with each kind of trigger. */
export type Writers = { workload: string; perSecond: number; declared: number; keys: number }[];

interface Workload {
  name: string;
  turns: number;
  /** Runs before each turn, untimed. */
  prepare?: (table: string) => string;
  /** Returns how many rows it wrote. */
  write(client: pg.Client, table: string): Promise<number>;
}

function oneRow(name: string, change: string, firstId: number, ids: number): Workload {
  return {
    name,
    turns: 21,
    async write(client, table) {
      let written = 0;
      for (let write = 0; write < WRITES_A_TURN; write++) {
        const id = firstId + Math.floor(Math.random() * ids);
        const result = await client.query(`UPDATE ${table} SET ${change} WHERE id = $1`, [id]);
        written += result.rowCount ?? 0;
      }
      return written;
    },
  };
}

const WORKLOADS: Workload[] = [
  oneRow('One row', 'price = price + 1', 1, ROWS),
  oneRow('An ignored counter', 'views = views + 1', 1, ROWS),
  oneRow('The same, beside 90 kB of jsonb', 'views = views + 1', ROWS + 1, WIDE_ROWS),
  {
    name: '100,000 rows at once',
    turns: 5,
    prepare: (table) => `VACUUM ${table}`,
    async write(client, table) {
      const result = await client.query(
        `UPDATE ${table} SET price = price + 1 WHERE id <= ${ROWS}`,
      );
      return result.rowCount ?? 0;
    },
  },
];

const tableOf = (subject: Subject) => `products_${subject}`;

const createTable = (table: string) => `
  CREATE TABLE ${table} (id int PRIMARY KEY, category int, name text, price int, views int, details jsonb);
  INSERT INTO ${table} SELECT n, n % 100, 'Product ' || n, 100, 0, CASE WHEN n > ${ROWS} THEN
    (SELECT jsonb_agg(md5(random()::text)) FROM generate_series(1, 2500)) END
  FROM generate_series(1, ${ROWS + WIDE_ROWS}) n;
  CREATE INDEX ON ${table} (category);`;

const declared = followTable({
  table: tableOf('declared'),
  tags: ['product:{id}', { tag: 'category:{category}', columns: ['price'] }],
  ignore: ['views'],
});

async function measure(client: pg.Client, workload: Workload): Promise<Writers[number]> {
  const rates: Record<Subject, number[]> = { none: [], declared: [], keys: [] };
  for (let turn = 0; turn < workload.turns; turn++) {
    for (const subject of turn % 2 ? SUBJECTS.toReversed() : SUBJECTS) {
      if (workload.prepare) await client.query(workload.prepare(tableOf(subject)));
      const start = performance.now();
      const written = await workload.write(client, tableOf(subject));
      rates[subject].push((written / (performance.now() - start)) * 1000);
    }
  }
  const share = (subject: Subject) =>
    median(rates[subject].map((rate, turn) => rate / (rates.none[turn] ?? NaN)));
  const perSecond = median(rates.none);
  return { workload: workload.name, perSecond, declared: share('declared'), keys: share('keys') };
}

/** Without fsync, which would hide the cost. */
export async function timeWriters(): Promise<Writers> {
  const postgres = await startPostgres({ settings: { autovacuum: 'off' } });
  const client = new pg.Client(postgres.url);
  await client.connect();
  await client.query(SUBJECTS.map(tableOf).map(createTable).join(''));
  await client.query(outboxSql + declared.sql + followKeysSql([tableOf('keys')]));
  await client.query('VACUUM ANALYZE');

  const figures: Writers = [];
  for (const workload of WORKLOADS) figures.push(await measure(client, workload));

  // A trigger that had fallen back on its table's tag, or on nothing, would be cheaper.
  const { rows } = await client.query<{ kind: string }>(
    `SELECT DISTINCT split_part(unnest(tags), ':', 1) AS kind FROM frescor_cache.outbox ORDER BY 1`,
  );
  assert.deepEqual(
    rows.map(({ kind }) => kind),
    ['category', 'key', 'product', 'table', 'write'],
  );
  await client.end();
  await postgres.stop();
  return figures;
}

export const writersTable = (figures: Writers): string[][] => [
  ['Update', 'Rows a second, no trigger', 'With `followTable`', 'With `frescor follow`'],
  ...figures.map((row) => [
    row.workload,
    Number(row.perSecond.toPrecision(3)).toLocaleString('en'),
    `${row.declared.toFixed(2)}×`,
    `${row.keys.toFixed(2)}×`,
  ]),
];
