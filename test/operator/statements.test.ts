import { randomUUID } from 'node:crypto';
import { beforeAll, expect, test } from 'vitest';
import { StatementTotals, summarize } from '../../src/operator/statements.js';
import { followSql } from '../../src/postgres/follow-sql.js';
import { flushed } from '../engine/world.js';
import { eventually, runCli, startRedis } from '../support/index.js';
import { blogDatabase, EMAIL, startBlog } from './blog.js';
import { TOKEN } from './server.js';

const NAME = `{ name(email: "${EMAIL}") }`;
const BY_EMAIL = 'SELECT name FROM users WHERE email = ?';

let redis: string;
beforeAll(async () => {
  redis = (await startRedis()).url;
});

test('the trace says what each statement depends on, or why it is not cached', async () => {
  const { trace } = await startBlog(await blogDatabase());
  const statementsOf = async (query: string) => (await trace(query)).extensions.cache.statements;
  for (const outcome of ['miss', 'hit']) {
    expect(await statementsOf(NAME)).toEqual([
      { shape: expect.any(String), text: BY_EMAIL, outcome, dependsOn: ['users by email'] },
    ]);
  }
  expect(await statementsOf('{ luck }')).toMatchObject([
    { outcome: 'passed', reason: expect.stringContaining('random') },
  ]);
});

test('the report, the metrics and the command count the statements of all replicas', async () => {
  const db = await blogDatabase();
  const options = { redis, prefix: randomUUID() };
  const [a, b] = [await startBlog(db, options), await startBlog(db, options)];
  for (const { monitor } of [a, b]) await monitor.stop();
  for (const { client, engine } of [a, a, b, b]) {
    await client.data(NAME);
    await flushed(engine);
  }
  await b.client.data('{ luck }');
  for (const { monitor } of [a, b]) await monitor.endStep(Date.UTC(2100, 0));

  const { statements, window } = await a.report();
  expect(statements).toMatchObject([
    { text: BY_EMAIL, hits: 3, misses: 1, passed: 0 },
    { passed: 1 },
  ]);
  expect(window).toMatchObject({ requests: 5, reads: 4, loads: 1, uncached: 1 });
  expect(await b.metrics()).toMatchObject({
    'statements_total{outcome="hit"}': 2,
    'statements_total{outcome="passed"}': 1,
  });
  const { stdout } = await runCli(['statements', '--url', a.origin], {
    env: { ADMIN_TOKEN: TOKEN },
  });
  expect(stdout).toContain(
    `${BY_EMAIL}\n  75.0% hits: 3 hit, 1 missed, 0 not cached.\n  Depends on users by email.`,
  );
});

test('no value of a statement shows, even beneath a public field', async () => {
  const db = await blogDatabase();
  const { trace, report, scrape, ask, engine, warnings } = await startBlog(db);
  const query = `{ name(email: "${EMAIL}") bestAuthor luck }`;
  const traces = [(await trace(query)).extensions, (await trace(query)).extensions];
  const keys = [...engine.memory.values()].flatMap(
    ({ key }) => /^sql:\w+:(.*)/.exec(key)?.[1] ?? [],
  );
  const slip = await (
    await ask('/cache/purge', { tags: 'key:users.email:marguerit@example.com' })
  ).json();
  await db.sql(`UPDATE users SET name = 'N.'`);
  await engine.freshness.settle();

  const { recent, ...rest } = await report();
  expect(recent[0]!.tags).toEqual(
    expect.arrayContaining(['write:users', expect.stringMatching(/^key:users\.email:#[\w-]{6}$/)]),
  );
  const shown = JSON.stringify([traces, slip, recent, rest, await scrape(), warnings]);
  expect(keys).not.toEqual([]);
  // An entry's key is a digest of its values, which a guess could be checked against.
  for (const secret of ['marguerite', ...keys]) expect(shown).not.toContain(secret);
});

test('a table or a row of `frescor follow` can be purged by its tag', async () => {
  const { client, ask } = await startBlog(await blogDatabase());
  for (const tags of ['table:users', `key:users.email:${EMAIL}`]) {
    await client.data(NAME);
    expect(await (await ask('/cache/purge', { tags })).json()).toMatchObject({
      tags: [{ inUse: true }],
    });
    expect((await client.request(NAME)).cache).toBe('MISS');
  }
});

test('a table whose triggers are off shows as suspended until it is followed again', async () => {
  const db = await blogDatabase();
  const { metrics, report, engine } = await startBlog(db);
  const gauges = (users: number) => ({
    'table_suspended{table="users"}': users,
    'table_suspended{table="posts"}': 0,
  });
  expect(await metrics()).toMatchObject(gauges(0));
  await db.sql('ALTER TABLE users DISABLE TRIGGER USER');
  await engine.catalog!.refresh();
  expect(await metrics()).toMatchObject(gauges(1));
  expect((await report()).replicas[0]!.suspended).toEqual({
    users: expect.stringContaining('follow'),
  });
  expect((await report()).recent.flatMap(({ tags }) => tags)).toContain('table:users');
  await db.sql(followSql());
  await eventually(async () => expect(await metrics()).toMatchObject(gauges(0)));
});

test('the totals go on rising when the pool forgets a shape', () => {
  const totals = new StatementTotals();
  const hitsAfter = (...counts: number[]) =>
    totals.update(counts.map((hits) => ({ id: 'a', hits, misses: 0, passed: 0 }) as any)).hits;
  expect([hitsAfter(5), hitsAfter(7), hitsAfter(), hitsAfter(2), hitsAfter(1)]).toEqual([
    5, 7, 7, 9, 10,
  ]);
});

const COLUMNS = 'Post.id, Post.title, Post.body, Post.createdAt';

test.each([
  [`SELECT ${COLUMNS}\nFROM "public"."Post"`, 'SELECT … FROM Post'],
  [`SELECT COUNT(*) FROM (SELECT ${COLUMNS} FROM Post) sub`, undefined],
  [`SELECT ${COLUMNS}, (SELECT ? FROM a) FROM Post`, undefined],
])('a summary of %j leaves out a whole list of columns, or nothing', (text, summary) => {
  expect(summarize({ text } as any).summary).toBe(summary ?? text);
});
