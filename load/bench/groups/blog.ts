// The SQL cache on the blog example, whose resolvers know nothing of it. Every server is two
// replicas, on a database of its own.
import assert from 'node:assert/strict';
import { createBlogDatabase, follow } from '../../../tools/blog-database.js';
import { query, startPostgres, type Postgres } from '../../../tools/postgres.js';
import {
  blogMix,
  blogSamples,
  everyPage,
  newStatements,
  readPost,
  SECRET,
} from '../blog-traffic.js';
import { POSTGRES_SETTINGS } from '../dataset.js';
import { drive, type Call } from '../driver.js';
import { ask } from '../requests.js';
import type { Row, Stage } from '../stage.js';
import { isFrescor, type Subject, type SubjectName } from '../subjects.js';
import { rotating } from '../traffic.js';
import { CONNECTIONS, measure, takeTurns, type Player } from '../turns.js';

const HOTTEST_POSTS = 100;
/** These servers are slower, so a turn is longer, to hold enough requests. */
const TURN_FACTOR = 2;

let postgres: Promise<Postgres> | undefined;
const databases = new Map<string, Promise<string>>();

async function createDatabaseFor(name: SubjectName) {
  postgres ??= startPostgres({ durable: true, settings: POSTGRES_SETTINGS });
  const url = await createBlogDatabase(await postgres);
  if (name === 'blog-unfollowed') {
    await query(url, 'CREATE TABLE unread (id int PRIMARY KEY)');
    await follow(url, ['unread']);
  } else if (isFrescor(name)) await follow(url);
  return url;
}

async function start(stage: Stage, name: SubjectName, postgresDelayMs = 0) {
  const key = `${name} ${postgresDelayMs}`;
  const url = databases.get(key) ?? createDatabaseFor(name);
  databases.set(key, url);
  return stage.start(name, await url, { replicas: 2, postgresDelayMs, env: { SECRET } });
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

/** A server that plays the mix again goes on where it left off, and repeats no request. */
const mixes = new WeakMap<Subject, () => Call>();

function playMix(subject: Subject, seconds: number, connections = CONNECTIONS) {
  const next = mixes.get(subject) ?? blogMix();
  mixes.set(subject, next);
  return measure(subject, { next, connections, seconds: TURN_FACTOR * seconds });
}

/** The mix starts once every page has been read, so that misses come from writes and new callers. */
async function mixPlayer({ plan }: Stage, subject: Subject): Promise<Player> {
  const pages = { next: rotating(everyPage), requests: everyPage.length };
  await drive(subject.ports, { ...pages, connections: CONNECTIONS });
  return {
    subject,
    warmUpSeconds: plan.settle / 2 / TURN_FACTOR,
    play: (seconds) => playMix(subject, seconds),
    check: () => countStale(subject),
  };
}

const mix: Row = {
  title: 'Skewed mix, 1 write in 100',
  subjects: [
    'blog-responses',
    'blog-pool',
    'blog-unfollowed',
    'blog',
    'blog-tables',
    'blog-mercurius',
  ],
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const subject = await start(stage, name);
      await checkAnswersAlike(subject, await start(stage, 'blog'));
      return mixPlayer(stage, subject);
    }),
};

const everyStatementNew: Row = {
  title: 'Every statement new',
  subjects: ['blog-pool', 'blog'],
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const subject = await start(stage, name);
      const load = { next: newStatements(), connections: CONNECTIONS };
      return { subject, play: (seconds) => measure(subject, { ...load, seconds }) };
    }),
};

const far: Row = {
  title: 'The mix, Postgres 2 ms away',
  subjects: ['blog-pool', 'blog'],
  async run(stage, names, row) {
    await stage.clear();
    return takeTurns(stage, row, names, async (name) => {
      const subject = await start(stage, name, 2);
      return mixPlayer(stage, subject);
    });
  },
};

const farAlone: Row = {
  title: 'The same, one caller a replica',
  subjects: ['blog-pool', 'blog'],
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const subject = await start(stage, name, 2);
      return { subject, play: (seconds) => playMix(subject, seconds / TURN_FACTOR, 2) };
    }),
};

export const BLOG_ROWS = {
  'blog-mix': mix,
  'blog-new': everyStatementNew,
  'blog-far': far,
  'blog-far-alone': farAlone,
};
