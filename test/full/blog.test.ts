import { ApolloServer } from '@apollo/server';
import { PrismaPg } from '@prisma/adapter-pg';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { expect, test } from 'vitest';
import { tokenFor } from '../../examples/blog/auth.js';
import { PrismaClient } from '../../examples/blog/generated/client.js';
import { createResolvers, typeDefs } from '../../examples/blog/schema.js';
import { createBlogDatabase, follow } from '../../tools/blog-database.js';
import { query, startPostgres } from '../../tools/postgres.js';
import {
  createClient,
  defer,
  eventually,
  freePort,
  launch,
  projectRoot,
  startRedis,
  startSqlProxy,
} from '../support/index.js';

const SECRET = 'a secret for this test';
const CARD = 'slug title commentCount likeCount likedByMe author { name email } tags { name }';
const READS = [
  `{ posts { totalCount items { ${CARD} } } }`,
  '{ posts(tag: "topic-2", page: 2) { totalCount items { slug } } }',
  `{ post(slug: "post-2") { ${CARD} comments { body author { name role } } } }`,
  '{ post(slug: "post-3") { likedByMe comments(after: 2502) { id } } }',
  '{ post(slug: "post-502") { title } }',
  '{ user(id: 2) { email postCount posts { title likeCount } } }',
  '{ commentsSince(time: "2026-01-02T00:00:00Z") { body } }',
  '{ me { name role } }',
  '{ drafts { slug } }',
];
const CALLERS = [undefined, 1, 2, 3];

async function start(script: string, settings: Record<string, string>) {
  const PORT = String(await freePort());
  const env = { PATH: process.env.PATH, PORT, SECRET, ...settings };
  const child = launch(process.execPath, ['--import=tsx', script], {
    cwd: projectRoot,
    env,
    killSignal: 'SIGTERM',
  });
  defer(() => child.kill());
  await child.until(() => child.logs().includes('Serving'));
  return { ...child, url: `http://127.0.0.1:${PORT}` };
}

async function ask(url: string, text: string, userId?: number) {
  const authorization = userId ? `Bearer ${tokenFor(userId, SECRET)}` : '';
  const headers = { 'content-type': 'application/json', authorization };
  const response = await fetch(url, {
    method: 'POST',
    headers,
    body: JSON.stringify({ query: text }),
  });
  return outcome((await response.json()) as any);
}

const outcome = ({ data, errors }: any) => ({
  data,
  errors: errors?.map((error: Error) => error.message),
});

test('one command serves the blog, as its README says', async () => {
  const blog = await start('tools/blog.ts', {});
  const client = createClient(blog.url);
  const title = async () => (await client.data('{ post(slug: "post-1") { title } }')).post.title;
  expect(await title()).toBe('Post 1');

  const databaseUrl = /postgres:\/\/\S+/.exec(blog.logs())![0];
  await query(databaseUrl, `UPDATE "Post" SET title = 'Changed from outside' WHERE id = 1`);
  await eventually(async () => expect(await title()).toBe('Changed from outside'));

  const signIn = 'mutation { signIn(email: "user1@example.com", password: "blog password") }';
  expect(await client.data(signIn)).toEqual({ signIn: tokenFor(1, SECRET) });
});

test('two replicas answer every caller as the uncached blog does, after each write', async () => {
  const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
  defer(() => postgres.stop());
  const databaseUrl = await createBlogDatabase(postgres);
  await follow(databaseUrl);
  const proxy = await startSqlProxy(databaseUrl);
  const env = { DATABASE_URL: proxy.url, REDIS_URL: redis.url };
  const replicas = await Promise.all([1, 2].map(() => start('examples/blog/main.ts', env)));

  const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: databaseUrl }) });
  defer(() => prisma.$disconnect());
  const uncached = new ApolloServer({ typeDefs, resolvers: createResolvers(prisma) });
  async function compare(text: string, userId?: number) {
    const answers = await Promise.all(replicas.map(({ url }) => ask(url, text, userId)));
    const contextValue = { user: userId ? { id: userId } : null };
    const { body } = (await uncached.executeOperation({ query: text }, { contextValue })) as any;
    const right = outcome(JSON.parse(JSON.stringify(body.singleResult)));
    expect(answers, `${text} for ${userId}`).toEqual([right, right]);
  }
  const compareAll = () =>
    Promise.all(READS.flatMap((text) => CALLERS.map((id) => compare(text, id))));

  const generator = xoroshiro128plus(7);
  const upTo = (count: number) => uniformInt(generator, 1, count);
  const writes = (round: number): [string, number][] => [
    [`toggleLike(postId: ${upTo(3)})`, upTo(3)],
    [`addComment(postId: 2, body: "Round ${round}") { id }`, upTo(3)],
    [`updatePost(id: 2, title: "Round ${round}") { id }`, 2],
    [`updatePost(id: 502, published: ${round % 2 === 0}) { id }`, 2],
    [`setRole(userId: 3, role: ${round % 2 ? 'READER' : 'ADMIN'}) { id }`, 1],
    [`createPost(slug: "new-${round}", title: "New", body: "", tags: ["topic-2"]) { id }`, 2],
    [`deletePost(id: ${4 + round})`, 1],
  ];
  await compareAll();
  for (const [field, userId] of [0, 1].flatMap(writes)) {
    const { errors } = await ask(replicas[upTo(2) - 1]!.url, `mutation { ${field} }`, userId);
    expect(errors).toBeUndefined();
    await compareAll();
  }

  await eventually(async () => {
    proxy.reset();
    for (const text of READS) await compare(text, 2);
    expect(proxy.dataQueries(/"public"\./)).toEqual([]);
  });
});
