import { Decimal } from 'decimal.js';
import { followTable, outboxSql } from 'frescor';
import pg from 'pg';

export interface Product {
  id: string;
  name: string;
  category: string;
  price: Decimal;
  stock: number | null;
  bytes: bigint | null;
}

export interface Account {
  id: string;
  name: string;
  role: 'CUSTOMER' | 'STAFF';
}

export const tables = [
  followTable({
    table: 'products',
    tags: [
      'product:{shop}:{id}',
      'catalog:{shop}',
      // A list of ids outlives a change of name or stock.
      { tag: 'category:{shop}:{category}', columns: ['id', 'price'] },
    ],
  }),
  followTable({ table: 'accounts', tags: ['account:{shop}:{id}'] }),
  followTable({ table: 'sign_ins', tags: ['sign-in:{hash}'] }),
];

const CREATE_TABLES = `
  CREATE TABLE products (
    shop text, id text, name text NOT NULL, category text NOT NULL, price numeric NOT NULL,
    stock integer, bytes bigint, PRIMARY KEY (shop, id), CHECK (num_nulls(stock, bytes) = 1));
  CREATE TABLE accounts (
    shop text, id text, name text NOT NULL, role text NOT NULL, code_hash bytea NOT NULL,
    PRIMARY KEY (shop, id));
  CREATE TABLE sign_ins (
    hash text PRIMARY KEY, shop text NOT NULL, account_id text NOT NULL,
    expires_at timestamptz NOT NULL DEFAULT now() + interval '1 day');
  -- Stands for another service's data: it has no triggers.
  CREATE TABLE exchange_rates (currency text PRIMARY KEY, rate numeric NOT NULL);`;

// Both shops use the same ids.
const DEMO_DATA = `
  INSERT INTO products
  SELECT shop, n, format('Demo book %s of %s', n, shop), 'books', n + 0.99, 10, NULL::bigint
  FROM unnest('{north,south}'::text[]) shop, generate_series(1, 30) n
  UNION ALL
  SELECT shop, 31, 'Demo atlas of ' || shop, 'maps', 0.10, NULL, 9007199254740993
  FROM unnest('{north,south}'::text[]) shop;
  INSERT INTO accounts
  SELECT shop, id, format('Demo %s of %s', id, shop), upper(id), sha256((shop || '-' || id)::bytea)
  FROM unnest('{north,south}'::text[]) shop, unnest('{customer,staff}'::text[]) id;
  INSERT INTO exchange_rates VALUES ('EUR', 0.92), ('GBP', 0.79);`;

export type Database = ReturnType<typeof openDatabase>;

export function openDatabase(connectionString: string | undefined, max = 10) {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.NUMERIC, (text) => new Decimal(text));
  types.setTypeParser(pg.types.builtins.INT8, BigInt);
  const pool = new pg.Pool({ connectionString, max, types });
  pool.on('error', (error) => console.error(`Lost an idle connection: ${error.message}`));
  return {
    query: async <Row extends pg.QueryResultRow>(text: string, values?: unknown[]) =>
      (await pool.query<Row>(text, values)).rows,
    close: () => pool.end(),
  };
}

/** Creates the tables, their triggers and the demo data, unless they are there. */
export async function migrate({ query }: Database): Promise<void> {
  if ((await query(`SELECT FROM pg_tables WHERE tablename = 'sign_ins'`)).length > 0) return;
  await query([CREATE_TABLES, DEMO_DATA, outboxSql, ...tables.map(({ sql }) => sql)].join('\n'));
}
