import { describe, expect, test } from 'vitest';
import { eventually, startRedis } from '../support/index.js';
import { Dice } from './generated/dice.js';
import { followedDatabase, openCache } from './world.js';

const DDL = `
  CREATE TABLE item (id int PRIMARY KEY, box int, name text, at timestamptz);
  CREATE INDEX ON item (box);
  INSERT INTO item SELECT n, n % 3, 'item ' || n, '2020-01-01T12:00Z'::timestamptz - n * interval '1.5 s'
    FROM generate_series(1, 9) n;
  CREATE TABLE label (item int, shelf int, PRIMARY KEY (shelf, item));
  INSERT INTO label SELECT 9 - n % 9, n % 4 FROM generate_series(1, 30) n`;
const IN_BOXES = 'SELECT * FROM item WHERE box = ANY($1)';

async function setUp(options?: Parameters<typeof openCache>[1]) {
  const db = await followedDatabase(DDL);
  return { db, ...(await openCache(db, options)) };
}

describe('a list', () => {
  test('shares rows with lists of another make-up, and keeps its order', async () => {
    const { read, db, cost, pool } = await setUp();
    const ofBoxes = (boxes: unknown[], on = read) => {
      const list = boxes.map((_, at) => `$${at + 1}`).join();
      const text = `SELECT id, box, at FROM item WHERE box IN (${list}) ORDER BY at OFFSET $${boxes.length + 1}`;
      return on(text, [...boxes, 0]);
    };
    const same = async (boxes: unknown[]) =>
      expect(await ofBoxes(boxes)).toEqual(await ofBoxes(boxes, db.sql));
    await same([0, 1]);
    await same([2, 7, null]);
    expect(await cost(() => same([2, '01', 0, 1, 7]))).toBe(0);
    await pool.query('UPDATE item SET box = 7 WHERE id = 1');
    expect(await cost(() => same([0, 2]))).toBe(0);
    expect(await cost(() => same([0, 1, 2, 7]))).toBe(1);
  });

  /** Keeps the news of a write from a replica until it asks for it, as a slow poll would. */
  function holdPolls({ cache }: Pick<Awaited<ReturnType<typeof setUp>>, 'cache'>) {
    const freshness: any = cache.engine.freshness;
    const sync = freshness.sync.bind(freshness);
    freshness.sync = async (budget, options) => (budget ? sync(budget, options) : false);
    return sync();
  }

  test.each([
    { from: 1, to: 2, sharing: false },
    { from: 2, to: 1, sharing: false },
    { from: 1, to: 2, sharing: true },
  ])('shows a row once as it moves from $from to $to, with Redis: $sharing', async (move) => {
    const redis = move.sharing ? (await startRedis()).url : undefined;
    const one = await setUp({ redis });
    const { db, read, cache } = one;
    const loader = redis ? await openCache(db, { redis }) : one;
    const text = `${IN_BOXES} ORDER BY id`;
    await read(text, [[1]]);
    await Promise.all([...new Set([one, loader])].map(holdPolls));
    await db.sql('UPDATE item SET box = $2 WHERE id = $1', [move.from, move.to]);
    const expected = await db.sql(text, [[1, 2]]);

    await loader.read(text, [[2]]);
    const stored = () => cache.engine.tryRedis((client) => client.keys('*sql:*'));
    if (redis) await eventually(async () => expect(await stored()).not.toHaveLength(1));
    expect(await read(text, [[1, 2]])).toEqual(expected);
  });

  test('of which only a part is kept is answered by one whole statement', async () => {
    const one = await setUp();
    const { db, read, cost } = one;
    await read(IN_BOXES, [[1]]);
    await holdPolls(one);
    await db.sql('UPDATE item SET box = 2 WHERE id = 1');
    const expected = await db.sql(IN_BOXES, [[1, 2]]);
    expect(await cost(async () => expect(await read(IN_BOXES, [[1, 2]])).toEqual(expected))).toBe(
      1,
    );
  });
});

describe('a list with no ORDER BY', () => {
  test('shares rows once Postgres has been seen to order a list of that length', async () => {
    const { read, db, cost, pool } = await setUp();
    await pool.query(`UPDATE item SET name = 'moved to the end', id = 0 WHERE id = 1`);
    for (const box of [0, 1, 2]) await read(IN_BOXES, [[box]]);
    const same = async (boxes: number[]) =>
      expect(await read(IN_BOXES, [boxes])).toEqual(await db.sql(IN_BOXES, [boxes]));
    expect(await cost(() => same([0, 2]))).toBe(1);
    expect(await cost(() => same([2, 1]))).toBe(0);
  });

  const JOINED = 'SELECT item.*, shelf FROM item JOIN label ON item = id WHERE shelf = ANY($1)';
  const TEXTS = [
    IN_BOXES,
    JOINED,
    'SELECT item, shelf FROM label WHERE shelf = ANY($1)',
    'SELECT box, count(*) FROM item WHERE box = ANY($1) GROUP BY box',
    `${IN_BOXES} ORDER BY box DESC`,
  ];

  test.each([
    '',
    '-c enable_seqscan=off -c enable_bitmapscan=off',
    '-c enable_indexscan=off -c enable_nestloop=off -c enable_sort=off',
    '-c enable_hashjoin=off -c enable_nestloop=off',
  ])('comes in the order that Postgres gives, under the plans of "%s"', async (options) => {
    const { read, raw, pool, cost } = await setUp({ config: { options: `-c jit=off ${options}` } });
    const dice = new Dice(1);
    let sent = 0;
    for (let turn = 0; turn < 300; turn++) {
      const [text, list] = [dice.pick(TEXTS), dice.some(1, 3, () => dice.from(0, 3))];
      const expected = (await raw.query(text, [list])).rows;
      sent += await cost(async () => expect(await read(text, [list]), text).toEqual(expected));
      if (turn % 50 === 0)
        await pool.query('UPDATE item SET name = $1 WHERE id = $2', [turn, dice.from(1, 9)]);
    }
    expect(sent).toBeLessThan(250);
  });
});
