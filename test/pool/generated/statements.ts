import type { Dice } from './dice.js';
import { quote, respell, VALUES, type Kind, type Relation } from './schema.js';

interface Column {
  readonly sql: string;
  readonly name: string;
  readonly kind: Kind;
}

interface Select {
  readonly sql: string;
  readonly columns: Relation['columns'];
}

/** A statement whose answer the tables alone decide, but for its order if it is not `ordered`. */
export interface Template extends Select {
  readonly ordered: boolean;
  values(dice: Dice): unknown[];
}

const CASTS: Partial<Record<Kind, string[]>> = {
  int: ['int', 'int8', 'text::int', 'numeric', 'real'],
  text: ['text', 'varchar', 'varchar(1)', 'char(2)', 'citext', 'text COLLATE blind'],
  uuid: ['uuid', 'text::uuid'],
  enum: ['mood', 'text::mood'],
};
const JOINS = ['JOIN', 'JOIN', 'LEFT JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN'];

export function randomTemplate(dice: Dice, relations: readonly Relation[], literalsOnly = false) {
  const slots: ((dice: Dice) => unknown)[] = [];
  const commonTables: Relation[] = [];
  let aliases = 0;

  const draw = (kind: Kind) => (own: Dice) => {
    const value = own.pick(VALUES[kind]);
    return own.chance(3) ? null : own.chance(15) ? respell(own, kind, value) : value;
  };
  const parameter = (slot: (dice: Dice) => unknown) => `$${slots.push(slot)}`;

  function operand(kind: Kind, literal = literalsOnly || dice.chance(25)): string {
    if (!literal) return parameter(draw(kind));
    const value = dice.pick(VALUES[kind]);
    return (kind === 'int' || kind === 'bool') && dice.chance(70) ? `(${value})` : quote(value);
  }

  function list({ sql, kind }: Column): string {
    if (!literalsOnly && dice.chance(35)) {
      return `${sql} = ANY(${parameter((own) => own.some(0, 3, () => draw(kind)(own)))})`;
    }
    const literal = literalsOnly || dice.chance(15);
    return `${sql} IN (${dice.some(1, 3, () => operand(kind, literal)).join()})`;
  }

  /** Integers are favoured, since they are what joins are made of. */
  function columnAmong(columns: readonly Column[]): Column {
    const ints = columns.filter(({ kind }) => kind === 'int');
    return dice.pick(ints.length > 0 && dice.chance(65) ? ints : columns);
  }

  function link(left: readonly Column[], right: readonly Column[]): string {
    const one = columnAmong(left);
    const others = right.filter(({ kind }) => kind === one.kind);
    return others.length > 0 ? `${one.sql} = ${dice.pick(others).sql}` : 'true';
  }

  function condition(own: readonly Column[], outer: readonly Column[], depth: number): string {
    const column = columnAmong(outer.length > 0 && dice.chance(15) ? outer : own);
    const { sql, kind } = column;
    const another = () => condition(own, outer, depth - 1);
    const roll = dice.from(1, depth > 0 ? 100 : 64);
    if (roll <= 28) return `${sql} = ${operand(kind)}`;
    if (roll <= 31) return `${operand(kind)} = ${sql}`;
    if (roll <= 36)
      return `${sql} = ${operand(kind)}${CASTS[kind] ? `::${dice.pick(CASTS[kind])}` : ''}`;
    if (roll <= 46) return list(column);
    if (roll <= 54) return link(own, outer.length > 0 ? outer : own);
    if (roll <= 57) return `${sql} IS ${dice.pick(['', 'NOT'])} NULL`;
    if (roll <= 62)
      return `${sql} ${dice.pick(['<>', '>', 'IS NOT DISTINCT FROM'])} ${operand(kind)}`;
    if (roll <= 63) return `coalesce(${sql}, ${operand(kind)}) = ${operand(kind)}`;
    if (roll <= 64)
      return kind === 'int' ? `tally(${sql}) > 0` : `${sql} NOT IN (${operand(kind)})`;
    if (roll <= 72) return `(${another()} AND ${another()})`;
    if (roll <= 83) return `(${another()} OR ${another()})`;
    if (roll <= 87) return dice.chance(50) ? `NOT (${another()})` : `(${another()}) IS NOT TRUE`;
    const not = dice.pick(['', 'NOT']);
    const inner = select([...own, ...outer], depth - 1);
    const match = inner.columns.find((one) => one.kind === kind);
    if (roll <= 95 || !match) return `${not} EXISTS (${inner.sql})`;
    return `${sql} ${not} IN (SELECT ${match.name} FROM (${inner.sql}) q)`;
  }

  function source(outer: readonly Column[], siblings: readonly Column[], depth: number) {
    const alias = `r${aliases++}`;
    let { name: sql, columns } = dice.pick([...relations, ...commonTables, ...commonTables]);
    if (depth > 0 && dice.chance(30)) {
      const lateral = siblings.length > 0 && dice.chance(50);
      const inner = select(lateral ? [...siblings, ...outer] : outer, depth - 1);
      [sql, columns] = [`${lateral ? 'LATERAL' : ''} (${inner.sql})`, inner.columns];
    } else if (dice.chance(3)) {
      const call = dice.pick(['ids()', 'generate_series(0, 2)', '(VALUES (1), (2))']);
      return {
        sql: `${call} ${alias}(a)`,
        columns: [{ sql: `${alias}.a`, name: 'a', kind: 'int' }] as Column[],
      };
    }
    // Giving the first two columns each other's names trips an analysis that goes by name.
    const swapped = columns.length > 1 && dice.chance(8);
    const names = columns.map(({ name }, at) => (swapped && at < 2 ? columns[1 - at]!.name : name));
    return {
      sql: `${sql} ${alias}${swapped ? `(${names[0]}, ${names[1]})` : ''}`,
      columns: columns.map(({ kind }, at) => ({
        sql: `${alias}.${names[at]}`,
        name: names[at]!,
        kind,
      })),
    };
  }

  function from(
    outer: readonly Column[],
    depth: number,
    joins: number,
  ): { sql: string; columns: Column[] } {
    let { sql, columns } = source(outer, [], depth);
    for (let left = joins; left > 0; left--) {
      const join = dice.pick(JOINS);
      const nested = left > 1 && dice.chance(40);
      const right = nested
        ? from(outer, 0, 1)
        : source(outer, /^(JOIN|LEFT)/.test(join) ? columns : [], depth);
      if (nested) [right.sql, left] = [`(${right.sql})`, left - 1];
      const named = (side: Column[]) =>
        side.filter(({ name, kind }) => name === 'a' && kind === 'int');
      const both = [...columns, ...right.columns];
      if (named(columns).length === 1 && named(right.columns).length === 1 && dice.chance(20)) {
        sql += ` ${join} ${right.sql} USING (a)`;
        if (left === 1 && joins === 1 && depth > 0) both.push({ sql: 'a', name: 'a', kind: 'int' });
      } else if (dice.chance(5)) {
        sql += ` CROSS JOIN ${right.sql}`;
      } else {
        const more = dice.chance(45)
          ? ` AND ${condition(both, outer, dice.chance(20) ? 1 : 0)}`
          : '';
        sql += ` ${join} ${right.sql} ON ${link(columns, right.columns)}${more}`;
      }
      columns = both;
    }
    // A name that only one of them has may go bare, and so hide one further out.
    const isUnique = (name: string) => columns.filter((one) => one.name === name).length === 1;
    const bare = (one: Column) =>
      joins === 0 && isUnique(one.name) && dice.chance(15) ? { ...one, sql: one.name } : one;
    return { sql, columns: columns.map(bare) };
  }

  function select(
    visible: readonly Column[],
    depth: number,
    top = false,
  ): Select & { ordered: boolean } {
    const outer = visible.filter(({ sql }) => sql.includes('.'));
    const { sql: sources, columns: own } = from(
      outer,
      depth,
      dice.pick(depth > 0 ? [0, 0, 1, 1, 2, 3] : [0, 0, 1]),
    );
    const conditions = dice.some(top ? 1 : 0, top ? 2 : 1, () => condition(own, outer, depth));
    if (outer.length > 0 && dice.chance(75)) conditions.push(link(own, outer));
    const exact = own.filter(({ kind }) => kind !== 'loose');
    const outputs: Pick<Column, 'sql' | 'kind'>[] = dice.some(1, 3, () => columnAmong(exact));
    if (top && dice.chance(30)) conditions.push(list(outputs[0] as Column));
    const keys = outputs.map(({ sql }) => sql);
    const counted = columnAmong(exact).sql;

    let [head, tail] = ['', ''];
    const roll = dice.from(1, 100);
    const subquery = (seen: readonly Column[]) =>
      `(SELECT count(*) FROM (${select(seen, 0).sql}) q)`;
    if (roll <= 18) {
      outputs.push({ sql: `count(${counted})`, kind: 'int' });
      tail = ` GROUP BY ${dice.chance(25) ? `ROLLUP (${keys.join()})` : keys.join()}`;
      if (dice.chance(20)) tail += ' HAVING count(*) < 3';
    } else if (roll <= 26) {
      outputs.splice(0, Infinity, { sql: `count(${counted})`, kind: 'int' });
      if (outer.length > 0) outputs.push({ sql: subquery(outer), kind: 'int' });
    } else if (roll <= 34) {
      const sql = dice.pick([`rank() OVER (ORDER BY ${counted})`, 'count(*) OVER ()']);
      outputs.push({ sql, kind: 'int' });
    } else if (roll <= 48 && depth > 0) {
      outputs.push({ sql: subquery([...own, ...outer]), kind: 'int' });
    } else if (roll <= 54) {
      head = 'DISTINCT ';
    } else if (roll <= 60) {
      head = `DISTINCT ON (1) `;
    }

    // Names are those of the tables' columns, on other columns.
    const names = ['a', 'id', 'b', 's', 'u'];
    const columns = outputs.map(({ kind }, at) => ({ name: names[at]!, kind }));
    const targets = outputs.map(({ sql }, at) => `${sql} AS ${names[at]}`);
    const where = conditions.length > 0 ? ` WHERE ${conditions.join(' AND ')}` : '';
    let sql = `SELECT ${head}${targets.join(', ')} FROM ${sources}${where}${tail}`;
    if (depth > 0 && !head && dice.chance(8)) {
      const other = select(outer, 0);
      const alike = columns.map(
        ({ kind }) => other.columns.find((c) => c.kind === kind)?.name ?? 'NULL',
      );
      const operation = dice.pick(['UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT']);
      sql += ` ${operation} SELECT ${alike.join()} FROM (${other.sql}) q`;
    }
    const limited = dice.chance(top ? 12 : 25);
    const ordered = limited || head.includes('ON') || (top && dice.chance(50));
    const direction = () => dice.pick(['', ' DESC', ' NULLS FIRST', ' DESC NULLS LAST']);
    if (ordered) sql += ` ORDER BY ${columns.map(({ name }) => name + direction()).join()}`;
    if (limited) sql += dice.pick([' LIMIT 2', ' OFFSET 1', ' LIMIT 1']);
    else if (top && ordered && !literalsOnly && dice.chance(30)) {
      sql += ` OFFSET ${parameter((own) => own.pick([0, 0, 1]))}`;
    }
    return { sql, columns, ordered };
  }

  /** A page of rows with counts or relations attached, as ORMs write it, and its near misses. */
  function page(): Select & { ordered: boolean } {
    const base = source([], [], 0);
    const exact = (columns: Column[]) => columns.filter(({ kind }) => kind !== 'loose');
    const key = columnAmong(exact(base.columns));
    const outputs: Pick<Column, 'sql' | 'kind'>[] = [key];
    let { sql: sources, columns: all } = base;
    for (let left = dice.from(1, 2); left > 0; left--) {
      const other = source([], [], 0);
      const outer = dice.chance(75) ? key : columnAmong(exact(all));
      const match = other.columns.filter(({ kind }) => kind === outer.kind);
      const inner = match.length > 0 ? dice.pick(match).sql : 'NULL';
      const [join, alias] = [dice.chance(85) ? 'LEFT JOIN' : dice.pick(JOINS), `r${aliases++}`];
      const counted: Column = { sql: `${alias}.n`, name: 'n', kind: 'int' };
      const count = `SELECT count(*) AS n FROM ${other.sql} WHERE ${inner} = ${outer.sql}`;
      const roll = dice.from(1, 4);
      if (roll === 1) {
        outputs.push({ sql: `(${count})`, kind: 'int' });
        continue;
      }
      if (roll === 2) sources += ` LEFT JOIN LATERAL (${count}) ${alias} ON true`;
      else if (roll === 3) sources += ` ${join} ${other.sql} ON ${inner} = ${outer.sql}`;
      else {
        const grouped = `SELECT ${inner} AS k, count(*) AS n FROM ${other.sql} GROUP BY ${inner}`;
        sources += ` ${join} (${grouped}) ${alias} ON ${alias}.k = ${outer.sql}`;
      }
      const added = roll === 3 ? exact(other.columns) : [counted];
      outputs.push(columnAmong(added));
      all = [...all, ...added];
    }
    const names = ['a', 'id', 'b'].slice(0, outputs.length);
    const targets = outputs.map(({ sql }, at) => `${sql} AS ${names[at]}`);
    const where = dice.chance(50)
      ? ` WHERE ${condition(dice.chance(70) ? base.columns : all, [], 0)}`
      : '';
    // By the key alone, the rows of a page are certain only if nothing else about them can differ.
    const byKey = dice.chance(60) && outputs.length === 2 && sources.match(/count|^\S+ \S+$/);
    const order =
      byKey && !/RIGHT|FULL/.test(sources) ? [key.sql] : dice.pick([names, names.toReversed()]);
    const limit = dice.pick(['', ' LIMIT 2', ' LIMIT 2 OFFSET 1']);
    return {
      sql: `SELECT ${targets.join()} FROM ${sources}${where} ORDER BY ${order.join()}${limit}`,
      columns: outputs.map(({ kind }, at) => ({ name: names[at]!, kind })),
      ordered: order.length > 1,
    };
  }

  let prefix = '';
  if (dice.chance(15)) {
    const { sql, columns } = select([], 1);
    commonTables.push({ name: 'common', columns });
    prefix = `WITH common AS (${sql}) `;
  } else if (dice.chance(4)) {
    commonTables.push({ name: 'chain', columns: [{ name: 'a', kind: 'int' }] });
    const start = `SELECT a::int8 FROM t0 WHERE id = ${operand('int')}`;
    prefix = `WITH RECURSIVE chain AS (${start} UNION SELECT t0.a FROM t0 JOIN chain ON t0.id = chain.a) `;
  }
  const { sql, columns, ordered } = dice.chance(20)
    ? page()
    : select([], dice.pick([0, 1, 1, 2]), true);
  const values = (own: Dice) => slots.map((slot) => slot(own));
  return { sql: prefix + sql, columns, ordered, values } satisfies Template;
}
