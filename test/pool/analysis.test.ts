import { beforeAll, describe, expect, test } from 'vitest';
import { analyze } from '../../src/postgres/statements/analyze.js';
import { Definitions } from '../../src/postgres/statements/definitions.js';
import { mask } from '../../src/postgres/statements/mask.js';
import { followedDatabase, openCache } from './world.js';

const DDL = `
  CREATE EXTENSION citext;
  CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
  CREATE TYPE mood AS ENUM ('up', 'down');
  CREATE DOMAIN positive AS int CHECK (VALUE > 0);
  CREATE TABLE a (id int PRIMARY KEY, slug text UNIQUE, n int, at timestamptz, mood mood);
  CREATE INDEX ON a (mood);
  CREATE TABLE b (id int PRIMARY KEY, a_id int REFERENCES a, other_id int REFERENCES a, note text);
  CREATE TABLE odd (ci citext UNIQUE, co text COLLATE loose UNIQUE, ch char(4) UNIQUE,
    nu numeric UNIQUE, re regclass, po positive UNIQUE);
  CREATE TABLE secret (id int PRIMARY KEY);
  ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
  CREATE TABLE loose_end (id int);
  CREATE VIEW ab AS SELECT a.id AS a_key, b.id AS b_key FROM a JOIN b ON b.a_id = a.id;
  CREATE VIEW recent AS SELECT * FROM a WHERE at > now();
  CREATE VIEW secrets AS SELECT * FROM secret;
  CREATE MATERIALIZED VIEW frozen AS SELECT * FROM a;
  CREATE SEQUENCE counter;
  CREATE FUNCTION liar(int) RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT count(*) FROM b';
  CREATE FUNCTION total(a) RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM b';
  CREATE FUNCTION bump() RETURNS int LANGUAGE sql AS 'UPDATE a SET n = n + 1 RETURNING 1';
  CREATE FUNCTION upper(int) RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM b';
  CREATE OPERATOR ### (RIGHTARG = int, FUNCTION = liar);
  CREATE VIEW bumping AS SELECT bump()`;

let definitions: Definitions;
beforeAll(async () => {
  const { cache } = await openCache(await followedDatabase(DDL, ['a', 'b', 'odd', 'secret']));
  const { sql, catalog } = cache.engine;
  definitions = await Definitions.read(sql!, (oid) => catalog!.keyedTable(oid));
});

/** For each statement, whether it depends only on the rows of b for the rows of a that it shows. */
const attached = (cases: [string, boolean][]) =>
  cases.map(([text, confined]) => [
    text.replace('COUNTS', '(SELECT a_id, count(*) AS n FROM b GROUP BY a_id) c ON c.a_id = a.id'),
    confined ? 'b by a_id of the rows shown; any write to a' : 'any write to a; any write to b',
  ]);

describe('what a statement depends on', () => {
  test.each([
    ['SELECT * FROM a WHERE id = $1', 'a by id'],
    ['SELECT * FROM public.a WHERE 7 = public.a.id AND n > 1', 'a by id'],
    ['SELECT * FROM a WHERE id = ANY($1::int[])', 'a by id'],
    ['SELECT * FROM a WHERE mood = CAST($1::text AS mood)', 'a by mood'],
    ['SELECT * FROM a WHERE mood = $1 AND slug = $2', 'a by slug'],
    ['SELECT * FROM a WHERE n = $1', 'any write to a'],
    ['SELECT * FROM a WHERE NOT id = $1', 'any write to a'],
    ['SELECT * FROM a WHERE id NOT IN ($1)', 'any write to a'],
    ['SELECT * FROM a WHERE id = ALL($1)', 'any write to a'],
    ['SELECT * FROM a WHERE id IS NOT DISTINCT FROM $1', 'any write to a'],
    ['SELECT * FROM a WHERE id = $1 OR n = $2', 'any write to a'],
    ['SELECT * FROM a WHERE $1::real > 0 AND id = $1', 'any write to a'],
    ['SELECT * FROM a WHERE slug = $1::varchar(2)', 'any write to a'],
    ['SELECT * FROM a WHERE slug = $1 COLLATE loose', 'any write to a'],
    ['SELECT * FROM a x(n, slug, id) WHERE id = $1', 'any write to a'],
    ['SELECT * FROM b WHERE a_id = $1 OR other_id = $2', 'b by a_id or other_id'],
    ['SELECT * FROM b WHERE (a_id = $1 AND note = $2) OR (note = $3 AND a_id = $4)', 'b by a_id'],
    ['SELECT 1 FROM odd WHERE ci = $1 AND co = $2 AND ch = $3 AND nu = $4', 'any write to odd'],
    ['SELECT max(ci) FROM odd WHERE po = $1', 'odd by po'],
    ['SELECT * FROM a JOIN b ON b.a_id = a.id WHERE a.id = $1', 'a by id; b by a_id'],
    ['SELECT * FROM a JOIN b ON b.a_id = a.id WHERE b.id = $1', 'b by id; any write to a'],
    ['SELECT * FROM a LEFT JOIN b ON b.a_id = a.id AND a.id = $1', 'b by a_id; any write to a'],
    ['SELECT * FROM a RIGHT JOIN b ON b.a_id = a.id AND a.id = $1', 'a by id; any write to b'],
    ['SELECT * FROM a FULL JOIN b ON b.a_id = a.id AND a.id = 1', 'any write to a; any write to b'],
    ['SELECT * FROM a JOIN b USING (id) WHERE id = $1', 'a by id; b by id'],
    ['SELECT * FROM a FULL JOIN b USING (id) WHERE id = $1', 'any write to a; any write to b'],
    ['SELECT (SELECT count(*) FROM b WHERE a_id = a.id) FROM a WHERE id = 1', 'a by id; b by a_id'],
    [
      'SELECT * FROM a LEFT JOIN (SELECT a_id, count(*) FROM b GROUP BY a_id) c ON c.a_id = id WHERE id = $1',
      'a by id; b by a_id',
    ],
    [
      'SELECT * FROM a, LATERAL (SELECT * FROM b WHERE a_id = a.id LIMIT 2) c WHERE a.id = $1',
      'a by id; b by a_id',
    ],
    ['SELECT * FROM (SELECT * FROM a LIMIT 2) s WHERE id = $1', 'any write to a'],
    ['SELECT * FROM (SELECT * FROM a OFFSET 2) s WHERE id = $1', 'any write to a'],
    ['SELECT * FROM (SELECT id, rank() OVER (ORDER BY n) FROM a) s WHERE id = 1', 'any write to a'],
    ['SELECT * FROM (SELECT DISTINCT ON (n) id FROM a) s WHERE id = $1', 'any write to a'],
    [
      'SELECT (SELECT count(*) + (SELECT count(*) FROM b WHERE a_id = a.id) FROM odd WHERE a.id = 1) FROM a',
      'any write to a; any write to odd; any write to b',
    ],
    ...attached([
      ['SELECT a.id, c.n FROM a LEFT JOIN COUNTS ORDER BY a.at LIMIT 2 OFFSET 2', true],
      ['SELECT a.id, b.id FROM a LEFT JOIN b ON a_id = a.id ORDER BY a.at LIMIT 2', true],
      [
        'SELECT id, (SELECT count(*) FROM b WHERE a_id = a.id) AS m FROM a ORDER BY at LIMIT 2',
        true,
      ],
      ['SELECT a.id, c.n FROM a LEFT JOIN COUNTS ORDER BY c.n', true],
      ['SELECT a.slug, c.n FROM a LEFT JOIN COUNTS', false],
      ['SELECT a.id, c.n FROM a JOIN COUNTS', false],
      ['SELECT a.id FROM a LEFT JOIN COUNTS WHERE c.n IS NULL', false],
      ['SELECT a.id FROM a LEFT JOIN COUNTS ORDER BY c.n LIMIT 2', false],
      ['SELECT a.id, c.n AS m FROM a LEFT JOIN COUNTS ORDER BY m LIMIT 2', false],
      ['SELECT a.id, c.n FROM a LEFT JOIN COUNTS ORDER BY 2 LIMIT 2', false],
      ['SELECT a.id, sum(c.n) OVER () FROM a LEFT JOIN COUNTS LIMIT 2', false],
      ['SELECT a.id, generate_series(1, c.n) FROM a LEFT JOIN COUNTS', false],
      ['SELECT a.id FROM a LEFT JOIN COUNTS JOIN a z ON z.id = c.n', false],
      ['SELECT a.id FROM a LEFT JOIN b ON a_id = a.id ORDER BY a.at OFFSET 2', false],
      ['SELECT a.id FROM a LEFT JOIN b ON a_id = a.id GROUP BY 1 HAVING count(*) > 1', false],
      [
        'SELECT id, (SELECT count(*) FROM b WHERE a_id = a.id) FROM a ORDER BY count LIMIT 2',
        false,
      ],
    ]),
    ['SELECT * FROM ab WHERE a_key = $1', 'a by id; b by a_id'],
    ['WITH a AS (SELECT * FROM b) SELECT * FROM a WHERE id = $1', 'any write to b'],
    ['WITH a AS (SELECT * FROM a WHERE id = $1) SELECT * FROM a', 'a by id'],
    ['SELECT id FROM a WHERE id = $1 UNION SELECT id FROM b', 'a by id; any write to b'],
    ["SELECT at::date, date_trunc('day', at), lower(slug) FROM a WHERE id = $1", 'a by id'],
  ])('%s', (text, expected) => {
    const { cacheable, reason } = analyze(text, definitions);
    expect(cacheable?.dependencies.describe().join('; ') ?? reason).toBe(expected);
  });
});

describe('what passes through', () => {
  test.each([
    ['SELECT 1', 'no table'],
    ['SELECT * FROM a FOR UPDATE', 'locks rows'],
    ['SELECT * FROM a WHERE at > now()', 'the clock'],
    ['SELECT * FROM a WHERE at > CURRENT_DATE', 'the clock'],
    ["SELECT * FROM a WHERE at > ' Today '", 'for the time'],
    ['SELECT slug::timestamptz FROM a', 'could be "now"'],
    ['SELECT date(slug) FROM a', 'date()'],
    ['SELECT * FROM recent', 'the clock'],
    ['SELECT * FROM a ORDER BY random()', 'random()'],
    ['SELECT * FROM a TABLESAMPLE SYSTEM (50)', 'RangeTableSample'],
    ["SELECT nextval('counter') FROM a", 'nextval()'],
    ["SELECT * FROM a WHERE slug = current_setting('app.user')", 'current_setting()'],
    ['SELECT * FROM a WHERE slug = current_user', 'its connection'],
    ['SELECT liar(id) FROM a', 'liar()'],
    ['SELECT upper(id) FROM a', 'upper()'],
    ['SELECT a.total FROM a', 'total()'],
    ['SELECT (a).total FROM a', 'total()'],
    ['SELECT ### id FROM a', 'the operator ###'],
    ['SELECT xmin FROM a', 'system column'],
    ['SELECT * FROM odd', 'regclass'],
    ['SELECT id::regclass FROM a', 'regclass'],
    ['SELECT id::positive FROM a', 'positive'],
    ['SELECT * FROM secret', 'row-level security'],
    ['SELECT * FROM secrets', 'row-level security'],
    ['SELECT * FROM frozen', 'materialized view'],
    ['SELECT * FROM counter', 'sequence'],
    ['SELECT * FROM pg_class', 'system catalog'],
    ['SELECT * FROM a WHERE EXISTS (SELECT FROM loose_end)', 'not followed'],
    ['SELECT * FROM a; SELECT * FROM b', 'single statement'],
    ['SELEC', 'parsed'],
    [`SELECT ${'('.repeat(20_000)}1${')'.repeat(20_000)} FROM a`, 'parsed'],
  ])('%#: %.80s', (text, expected) => {
    const { cacheable, reason } = analyze(text, definitions);
    expect(cacheable).toBeUndefined();
    expect(reason).toContain(expected);
  });

  test.each([
    'WITH gone AS (DELETE FROM b RETURNING id) SELECT * FROM gone',
    'SELECT bump()',
    'SELECT * FROM bumping',
    'SELECT made_a_moment_ago()',
    'SELECT * INTO copy FROM a',
    'EXPLAIN ANALYZE DELETE FROM b',
    'CALL anything()',
    "COMMIT PREPARED 'x'",
    'SELECT 1; TRUNCATE b',
  ])('%s may write', (text) => {
    expect(analyze(text, definitions).writes).toBe(true);
  });
});

test.each([
  ["SELECT 'it''s', E'a\\'b', $x$ $1 ' $x$, 1.5e3 FROM \"t1'\" -- ann", 'SELECT ? FROM "t1\'"'],
  ['SELECT a1 FROM t /* ann */ WHERE id IN ($1,$2, $3)', 'SELECT a1 FROM t WHERE id IN (?)'],
  ['SELECT /* /* nested */ ann */ 1', undefined],
  ["SELECT E'a'\n'\\' ann '", undefined],
  ["SELECT 'ann", undefined],
])('no value is left in the shape of %j', (text, expected) => {
  expect(mask(text)).toBe(expected);
});
