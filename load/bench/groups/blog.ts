// The SQL cache on the blog example, whose resolvers know nothing of it. Every server is two
// replicas, on a database of its own.
import assert from 'node:assert/strict';
import { createBlogDatabase, follow } from '../../../tools/blog-database.js';
import { query, startPostgres, type Postgres } from '../../../tools/postgres.js';
import { startProxy, type FaultProxy } from '../../../tools/proxy.js';
import {
  blogMix,
  blogSamples,
  everyPage,
  newStatements,
  readPost,
  SECRET,
} from '../blog-traffic.js';
import { onBothCores } from '../cores.js';
import { POSTGRES_SETTINGS } from '../dataset.js';
import { drive, type Call } from '../driver.js';
import { ask } from '../requests.js';
import type { Row, Stage } from '../stage.js';
import { isFrescor, type Subject, type SubjectName } from '../subjects.js';
import { rotating } from '../traffic.js';
import { CONNECTIONS, measure, takeTurns } from '../turns.js';

const HOTTEST_POSTS = 100;
/** These servers are slower, so a turn is longer, to hold enough requests. */
const TURN_FACTOR = 3;
/** At a few hundred requests a second, V8 needs this much longer to compile Prisma's code. */
const SETTLE_FACTOR = 4;

let postgres: Promise<Postgres> | undefined;
const databases = new Map<SubjectName, Promise<{ url: string; proxy: FaultProxy }>>();

async function createDatabaseFor(name: SubjectName) {
  postgres ??= startPostgres({ durable: true, settings: POSTGRES_SETTINGS });
  const url = await createBlogDatabase(await postgres);
  if (isFrescor(name)) await follow(url);
  return { url, proxy: await startProxy(url) };
}

/** Postgres is behind a proxy in every row, so that the same warm servers can play them all. */
async function start(stage: Stage, name: SubjectName, postgresDelayMs = 0) {
  const database = databases.get(name) ?? createDatabaseFor(name);
  databases.set(name, database);
  const { url, proxy } = await database;
  proxy.delay(postgresDelayMs);
  return stage.start(name, url, { replicas: 2, env: { SECRET, DATABASE_URL: proxy.url } });
}

async function checkAnswersAlike({ ports }: Subject, reference: Subject) {
  for (const request of blogSamples) {
    const right = await ask(reference.port, request);
    for (const port of [...ports, ...ports]) assert.deepEqual(await ask(port, request), right);
  }
}

/** Compares what the replicas show of the hottest posts with their database. */
async function countStale({ name, ports, databaseUrl }: Subject) {
  type Shown = { title: string; likeCount: number; commentCount: number };
  const rows = await query<Shown & { id: number }>(
    databaseUrl,
    `SELECT id, title, (SELECT count(*)::int FROM "Like" WHERE "postId" = p.id) AS "likeCount",
       (SELECT count(*)::int FROM "Comment" WHERE "postId" = p.id) AS "commentCount"
     FROM "Post" p WHERE id <= ${HOTTEST_POSTS}`,
  );
  const verdicts = await Promise.all(
    rows.map(async (row) => {
      const { post } = await ask<{ post: Shown }>(ports[row.id % 2] ?? 0, readPost(row.id));
      return (['title', 'likeCount', 'commentCount'] as const).some(
        (key) => post[key] !== row[key],
      );
    }),
  );
  const stale = verdicts.filter(Boolean).length;
  assert(!isFrescor(name) || stale === 0, `Frescor showed ${stale} stale posts.`);
  return { stale };
}

const mixes = new WeakMap<Subject, () => Call>();

/**
 * A new server reads every page and then plays the mix, so that its code is compiled, and its misses
 * come from writes and new callers. One that has played before goes on where it left off.
 */
async function mixOf(subject: Subject, { plan }: Stage) {
  const known = mixes.get(subject);
  if (known) return known;
  const next = blogMix();
  mixes.set(subject, next);
  await onBothCores(subject.pids, async () => {
    const pages = { next: rotating(everyPage), requests: everyPage.length };
    await drive(subject.ports, { ...pages, connections: CONNECTIONS });
    const seconds = SETTLE_FACTOR * plan.settle;
    await drive(subject.ports, { next, connections: CONNECTIONS, seconds });
  });
  return next;
}

interface Variant {
  postgresDelayMs?: number;
  connections?: number;
  /** Runs before the server is warmed. */
  prepare?: (subject: Subject, stage: Stage) => Promise<void>;
  /** In place of the mix. */
  calls?: () => () => Call;
  warmUpSeconds?: number;
}

const blogRow = (title: string, subjects: SubjectName[], variant: Variant): Row => ({
  title,
  subjects,
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const { postgresDelayMs, connections = CONNECTIONS, prepare, calls } = variant;
      const subject = await start(stage, name, postgresDelayMs);
      await prepare?.(subject, stage);
      const mix = await mixOf(subject, stage);
      const load = { next: calls?.() ?? mix, connections };
      const factor = calls || connections < CONNECTIONS ? 1 : TURN_FACTOR;
      return {
        subject,
        warmUpSeconds: variant.warmUpSeconds ?? stage.plan.seconds,
        play: (seconds) => measure(subject, { ...load, seconds: factor * seconds }),
        check: calls ? undefined : () => countStale(subject),
      };
    }),
});

async function unfollow({ name, databaseUrl }: Subject) {
  if (isFrescor(name)) await follow(databaseUrl, '--drop');
}

const PAIR: SubjectName[] = ['blog-pool', 'blog'];
const WITH_CEILING: SubjectName[] = ['blog-pool', 'blog-ceiling', 'blog'];

export const BLOG_ROWS = {
  // The uncached server is the last to write, so its first answers can judge all the others'.
  'blog-mix': blogRow(
    'Skewed mix, 1 write in 100',
    ['blog-responses', 'blog-pool', 'blog-ceiling', 'blog-tables', 'blog-mercurius', 'blog'],
    { prepare: async (subject, stage) => checkAnswersAlike(subject, await start(stage, 'blog')) },
  ),
  'blog-far': blogRow('The mix, Postgres 2 ms away', WITH_CEILING, { postgresDelayMs: 2 }),
  'blog-far-alone': blogRow('The same, one caller a replica', WITH_CEILING, {
    postgresDelayMs: 2,
    connections: 2,
  }),
  'blog-guests': blogRow(
    'The mix, with only writers signed in',
    ['blog-responses', 'blog-mercurius', 'blog'],
    { calls: () => blogMix(0), warmUpSeconds: 4 },
  ),
  'blog-new': blogRow('Every statement new', PAIR, { calls: newStatements, warmUpSeconds: 4 }),
  'blog-unfollowed': blogRow('The mix, with no table followed', PAIR, { prepare: unfollow }),
};
