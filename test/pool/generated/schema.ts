import type { Dice } from './dice.js';

/** `loose` values can be equal and yet spelled apart, so statements never group or sort by them. */
export type Kind = 'int' | 'text' | 'uuid' | 'enum' | 'bool' | 'time' | 'loose';

export interface Relation {
  readonly name: string;
  readonly columns: readonly { readonly name: string; readonly kind: Kind }[];
}

const UUIDS = ['a', 'b', 'c'].map((digit) => `${digit}0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11`);

/** Few, so that most writes matter to some statement. */
export const VALUES: Record<Kind, readonly string[]> = {
  int: ['0', '1', '2', '3', '-4'],
  text: ['a', 'A', 'a ', '', '01', '1', 'İß:x', 'q"\\,{}\'', 'NULL', 'Σ'.repeat(220)],
  uuid: UUIDS,
  enum: ['up', 'Up', 'down'],
  bool: ['true', 'false'],
  time: [
    '2020-01-01 23:30:00+00',
    '2020-01-01 23:30:00.25+00',
    '1999-12-31 00:00:00+00',
    'infinity',
  ],
  loose: ['1', '1.0', '1e1', '1E1', '10', '1 '],
};

/** Another way to write the same value, or now and then one that Postgres refuses. */
export function respell(dice: Dice, kind: Kind, value: string): unknown {
  switch (kind) {
    case 'int': {
      const padded = value.replace(/\d/, '00$&');
      return dice.pick([
        Number(value),
        BigInt(value),
        padded,
        ` ${value} `,
        `\t${value}\n`,
        `${value}.0`,
      ]);
    }
    case 'uuid':
      return dice.pick([value.toUpperCase(), `{${value}}`, value.replaceAll('-', ''), ` ${value}`]);
    case 'bool':
      return dice.pick(value === 'true' ? [true, 't', 'YES', ' on', '1'] : [false, 'f', 'no', '0']);
    case 'time':
      return value === 'infinity' ? value : new Date(value);
    case 'text':
      return dice.pick([Buffer.from(value), { toPostgres: () => value }]);
    default:
      return value;
  }
}

const TYPES: Record<Kind, readonly string[]> = {
  int: ['int2', 'int4', 'int8', 'amount'],
  text: ['text', 'varchar(300)', 'text COLLATE "C"'],
  uuid: ['uuid'],
  enum: ['mood'],
  bool: ['boolean'],
  time: ['timestamptz'],
  loose: ['citext', 'text COLLATE blind', 'char(4)', 'numeric', 'float8'],
};

const COLUMNS = {
  a: 'int',
  b: 'int',
  s: 'text',
  u: 'uuid',
  e: 'enum',
  f: 'bool',
  w: 'time',
} as const;

export const MAX_ID = 7;

export function randomSchema(dice: Dice) {
  const loose = dice.pick(TYPES.loose);
  const ddl = [
    'CREATE EXTENSION citext',
    "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
    "CREATE TYPE mood AS ENUM ('up', 'Up', 'down')",
    'CREATE DOMAIN amount AS int',
    'CREATE SCHEMA other',
  ];
  const followed: string[] = [];
  const tables = dice.some(3, 4, (at): Relation => {
    const name = `t${at}`;
    const own = Object.entries({ ...COLUMNS, l: 'loose' as const })
      .filter(([column]) => column === 'a' || dice.chance(60))
      .map(([column, kind]) => ({ name: column, kind }));
    const declared = own.map(
      (c) => `${c.name} ${c.kind === 'loose' ? loose : dice.pick(TYPES[c.kind])}`,
    );
    const sorts = [
      'plain',
      'plain',
      'cascading',
      'partitioned',
      'inherited',
      'secured',
      'unfollowed',
    ];
    const sort = dice.pick(sorts.slice(0, [1, 5, 5, 7][at]));
    const partitioning = sort === 'partitioned' ? 'PARTITION BY HASH (id)' : '';
    ddl.push(`CREATE TABLE ${name} (id int PRIMARY KEY, ${declared.join()}) ${partitioning}`);
    for (const column of own)
      if (dice.chance(75)) ddl.push(`CREATE INDEX ON ${name} (${column.name})`);
    if (sort === 'partitioned') {
      for (const part of [0, 1]) {
        ddl.push(
          `CREATE TABLE ${name}_${part} PARTITION OF ${name} FOR VALUES WITH (MODULUS 2, REMAINDER ${part})`,
        );
      }
    } else if (sort === 'inherited') {
      ddl.push(
        `CREATE TABLE ${name}_child () INHERITS (${name})`,
        `INSERT INTO ${name}_child (id, a) VALUES (50, 1), (51, 2)`,
      );
    } else if (sort === 'cascading') {
      const action = dice.pick(['CASCADE', 'SET NULL']);
      ddl.push(
        `ALTER TABLE ${name} ADD FOREIGN KEY (a) REFERENCES t0 ON DELETE ${action} ON UPDATE CASCADE`,
      );
    } else if (sort === 'secured') {
      ddl.push(
        `ALTER TABLE ${name} ENABLE ROW LEVEL SECURITY`,
        `CREATE POLICY own ON ${name} USING (a::text = current_setting('app.who', true) OR a IN (SELECT a FROM t1))`,
      );
    }
    if (sort !== 'unfollowed') followed.push(name);
    return { name, columns: [{ name: 'id', kind: 'int' }, ...own] };
  });
  ddl.push(
    'CREATE TABLE other.t0 (LIKE t0)',
    'INSERT INTO other.t0 (id, a) VALUES (1, 1), (2, 1)',
    "CREATE FUNCTION tally(int8) RETURNS int8 IMMUTABLE LANGUAGE plpgsql SET jit = off AS 'BEGIN RETURN (SELECT count(*) FROM t1 WHERE a = $1); END'",
    "CREATE FUNCTION ids() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT id FROM t2'",
  );
  return { ddl, tables, followed: [...followed, 'other.t0'] };
}

export const quote = (text: string) => `'${text.replaceAll("'", "''")}'`;

function randomValue(dice: Dice, kind: Kind): string {
  return dice.chance(10) ? 'NULL' : quote(dice.pick(VALUES[kind]));
}

export function randomInsert(dice: Dice, { name, columns }: Relation, id: number): string {
  const values = columns.slice(1).map(({ kind }) => randomValue(dice, kind));
  return `INSERT INTO ${name} VALUES (${id}, ${values.join()}) ON CONFLICT (id) DO UPDATE SET a = excluded.a`;
}

export function randomWrite(dice: Dice, tables: readonly Relation[]): string {
  const table = dice.pick(tables);
  const id = dice.from(0, MAX_ID);
  const { name, kind } = dice.pick(table.columns.slice(1));
  const update = `UPDATE ${table.name} SET ${name} = ${randomValue(dice, kind)}`;
  const roll = dice.from(1, 100);
  if (roll <= 40) return `${update} WHERE id = ${id}`;
  if (roll <= 48) return `${update} WHERE a = ${dice.from(0, 3)}`;
  if (roll <= 54) return `UPDATE ${table.name} SET id = ${dice.from(0, MAX_ID)} WHERE id = ${id}`;
  if (roll <= 68) return `DELETE FROM ${table.name} WHERE id = ${id}`;
  if (roll <= 99) return randomInsert(dice, table, id);
  return `TRUNCATE ${table.name} CASCADE; ${randomInsert(dice, table, 1)}`;
}
