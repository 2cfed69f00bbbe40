import { inspect, isDeepStrictEqual } from 'node:util';
import pg from 'pg';
import { expect } from 'vitest';
import { followSql } from '../../../src/postgres/follow-sql.js';
import { bulkTag, keyTag, writeTag } from '../../../src/postgres/key-tags.js';
import { analyze } from '../../../src/postgres/statements/analyze.js';
import { Definitions } from '../../../src/postgres/statements/definitions.js';
import { defer, freshDatabase } from '../../support/index.js';
import { openCache, type Cached } from '../world.js';
import { Dice } from './dice.js';
import { MAX_ID, randomInsert, randomSchema, randomWrite } from './schema.js';
import { randomTemplate, type Template } from './statements.js';

interface Read {
  readonly template: Template;
  readonly name: string;
  readonly values: unknown[];
  readonly setting: string | undefined;
  /** Its last answer, and what the journal said that it depended on. */
  last?: { answer: unknown; replica: Cached; tags: readonly string[]; currentAt: number };
}

const TEMPLATES = 40;
const PERCENT_READ_PER_WRITE = 50;
const READS_PER_ANSWER = 5;
const WRITES_PER_BATCH = Number(process.env.SQL_WRITES ?? 4);
const SETTINGS = [
  "SET TIME ZONE 'Asia/Tokyo'",
  'SET search_path = other, public',
  "SELECT set_config('app.who', '2', false)",
  "SET DateStyle = 'German'",
];

/** A role that row-level security applies to, and that exists on every server. */
const ROLE = 'pg_monitor';

const LOCKED_TABLES = `SELECT DISTINCT coalesce(inhparent, c.oid)::int8 AS oid, relname
  FROM pg_locks JOIN pg_class c ON c.oid = relation LEFT JOIN pg_inherits ON inhrelid = c.oid
  WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p') AND c.oid >= 16384`;

/** Makes a schema, then reads and writes at random. It throws at the first read that is wrong. */
export async function play(seed: number, reads: number, redis?: string) {
  const dice = new Dice(seed);
  const db = await freshDatabase();
  const { ddl, tables, followed } = randomSchema(dice);
  await db.sql(ddl.join(';\n'));
  // Some writes break a key or a type, and some statements are ones that Postgres refuses.
  const attempt = (on: pg.Pool, text: string) => on.query(text).then(Boolean, refusal);
  for (const table of tables) {
    for (let id = 0; id <= MAX_ID; id++) await attempt(db.pool, randomInsert(dice, table, id));
  }
  const relations = [...tables, ...tables];
  for (const name of ['v0', 'v1']) {
    const { sql, columns } = randomTemplate(dice, relations, true);
    if ((await attempt(db.pool, `CREATE VIEW ${name} AS ${sql}`)) === true)
      relations.push({ name, columns });
  }
  await db.sql(
    `GRANT ALL ON ALL TABLES IN SCHEMA public, other TO ${ROLE}; GRANT USAGE ON SCHEMA other TO ${ROLE}`,
  );
  await db.sql(followSql(followed));
  await db.sql(
    `GRANT ALL ON ALL TABLES IN SCHEMA frescor_cache TO ${ROLE}; GRANT USAGE ON SCHEMA frescor_cache TO ${ROLE}`,
  );

  const config = { options: `-c role=${ROLE} -c jit=off` };
  const options = { config, redis, prefix: `seed${seed}` };
  const replicas = [await openCache(db, options)];
  if (redis) replicas.push(await openCache(db, options));
  const oracle = new pg.Client({ connectionString: db.url, ...config });
  await oracle.connect();
  defer(() => oracle.end());
  const { sql, catalog } = replicas[0]!.cache.engine;
  const definitions = await Definitions.read(sql!, (oid) => catalog!.keyedTable(oid));
  const totals = {
    reads: 0,
    answers: 0,
    hits: 0,
    changed: 0,
    refused: 0,
    writes: 0,
    statements: 0,
    locks: 0,
    pruned: 0,
  };

  /** Every table that Postgres locks to run a cacheable statement must be among its dependencies. */
  async function checkLocks(template: Template) {
    const { cacheable } = analyze(template.sql, definitions);
    await oracle.query('BEGIN');
    const locked = await oracle.query(template.sql, template.values(dice)).then(
      () => oracle.query(LOCKED_TABLES),
      () => undefined,
    );
    await oracle.query('ROLLBACK');
    for (const { oid, relname } of (cacheable && locked?.rows) ?? []) {
      const table = catalog!.keyedTable(Number(oid));
      expect(cacheable!.dependencies.tableTags, `${relname} in ${template.sql}`).toContain(
        table && writeTag(table),
      );
      totals.locks++;
    }
    return locked !== undefined;
  }

  /** Rows that no tag of a read stands for must not matter to it, so it is run without them. */
  async function checkOtherRows(read: Read, stored: Map<string, Record<string, string>[]>) {
    const { tags, answer } = read.last ?? {};
    const deletions = catalog!.keyedTables().flatMap((table) => {
      if (!tags?.includes(bulkTag(table)) || tags.includes(writeTag(table))) return [];
      const isTagged = (row: Record<string, string>) =>
        [...table.keys.keys()].some((key) => tags.includes(keyTag(table, key, `${row[key]}`)));
      const ids = stored.get(table.label)!.flatMap((row) => (isTagged(row) ? [] : row.id));
      return `DELETE FROM ${table.label} WHERE id = ANY('{${ids.join()}}');`;
    });
    if (deletions.length === 0) return;
    await oracle.query(`BEGIN; SET LOCAL ROLE NONE; SET LOCAL session_replication_role = replica;
      ${deletions.join('')} SET LOCAL ROLE ${ROLE}`);
    const without = await answerOf(oracle, read);
    await oracle.query('ROLLBACK');
    expect(without, `Untagged rows matter. ${describe(read)}`).toEqual(answer);
    totals.pruned++;
  }

  async function storedRows() {
    const rowsOf = async ({ name }: { name: string }) =>
      [name, await db.sql(`TABLE ${name}`)] as const;
    return new Map(await Promise.all(tables.map(rowsOf)));
  }

  async function nextBatch(): Promise<Read[]> {
    const batch: Read[] = [];
    for (let count = 0; count < TEMPLATES; count++) {
      const template = randomTemplate(dice, relations);
      if (!(await checkLocks(template))) continue;
      totals.statements++;
      const name = `s${totals.statements}`;
      for (let copy = 0; copy < 3; copy++) {
        const setting = dice.chance(2) ? dice.pick(SETTINGS) : undefined;
        batch.push({ template, name, values: template.values(dice), setting });
      }
    }
    return batch;
  }

  async function check(read: Read) {
    const { template, setting, name } = read;
    // A prepared statement saves planning, but would keep what a function that lies once gave.
    const prepared = setting || template.sql.includes('tally') ? undefined : name;
    const expected = await answerOf(oracle, read, prepared);
    totals.answers++;
    const { last } = read;
    if (last && !isDeepStrictEqual(last.answer, expected)) {
      totals.changed++;
      const kept = last.replica.cache.engine.invalidations.isCurrent(last);
      if (kept) expect.fail(`The journal's tags missed a change. ${describe(read)}`);
    }
    // The first may find an old entry, and those after it the entry that the first has made.
    let covered = true;
    for (let turn = 0; turn < READS_PER_ANSWER && covered; turn++) {
      const answer = await readThrough(dice.pick(replicas), read);
      if (!isDeepStrictEqual(answer, expected)) expect(answer, describe(read)).toEqual(expected);
      covered = read.last !== undefined;
    }
    if (typeof expected === 'string') totals.refused++;
    return typeof expected !== 'string';
  }

  function readThrough(replica: Cached, read: Read) {
    const { pool, cache, sent } = replica;
    const { journal } = cache.engine;
    return replica.inQuery(async () => {
      const { position } = journal;
      const client = read.setting || dice.chance(50) ? await pool.connect() : undefined;
      const answer = await answerOf(client ?? pool, read);
      client?.release();
      const { tags, sequence = 0 } = journal.since(position) ?? {};
      read.last = tags && { answer, replica, tags, currentAt: sequence };
      totals.reads++;
      if (sent.splice(0).length === 0) totals.hits++;
      return answer;
    });
  }

  const describe = ({ template, values }: Read) =>
    `Seed ${seed}, read ${totals.reads}: ${template.sql}\n${inspect(values)}`;

  while (totals.reads < reads) {
    const batch = new Set(await nextBatch());
    const stored = await storedRows();
    for (const read of batch) {
      // One that Postgres refuses is checked once, since each error costs a connection.
      if (await check(read)) await checkOtherRows(read, stored);
      else batch.delete(read);
    }
    for (let turn = 0; turn < WRITES_PER_BATCH && totals.reads < reads; turn++) {
      for (const read of batch) {
        if (dice.chance(PERCENT_READ_PER_WRITE) && !(await check(read))) batch.delete(read);
      }
      const write = randomWrite(dice, tables);
      const inside = dice.chance(70);
      await attempt(inside ? dice.pick(replicas).pool : db.pool, write);
      if (!inside) await replicas[0]!.cache.engine.freshness.settle();
      // A replica takes in the log when its next operation begins.
      for (const replica of replicas) await replica.inQuery(async () => {});
      for (const { sent } of replicas) sent.length = 0;
      totals.writes++;
    }
    await oracle.query('DEALLOCATE ALL');
  }
  return totals;
}

async function answerOf(on: Pick<pg.Pool, 'query'>, read: Read, name?: string) {
  const { template, values, setting } = read;
  if (setting) await on.query(setting);
  try {
    const { rows } = await on.query({ text: template.sql, values, name, types: TYPED });
    const texts = rows.map((row) => JSON.stringify(row));
    return template.ordered ? texts : texts.sort();
  } catch (error) {
    return refusal(error);
  } finally {
    if (setting) await on.query('RESET ALL');
  }
}

/** Shows each value's type and spelling, which parsing could hide. */
const TYPED: any = { getTypeParser: (oid: number) => (text: string) => `${oid} ${text}` };

function refusal(error: unknown): string {
  if (error instanceof pg.DatabaseError) return `refused with ${error.code}`;
  throw error;
}
