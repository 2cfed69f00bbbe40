// Runs the snippets and commands of the getting-started pages, as the Markdown has them.
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findProgram } from '../../tools/binaries.js';
import { isReady } from '../../tools/frescor.js';
import {
  createClient,
  defer,
  type Env,
  eventually,
  freePort,
  freshDatabase,
  launch,
  projectRoot,
  run,
  startRedis,
  temporaryFolder,
} from '../support/index.js';
import { blocksOf, readPage } from '../support/manual.js';

const { PATH, HOME, TMPDIR } = process.env;
const blog = join(projectRoot, 'examples/blog');

/** An app with this checkout linked in. packaging.test.ts runs `npm install` itself, which is slow. */
function createAppFolder() {
  const { path, remove } = temporaryFolder('manual');
  defer(remove);
  const [ours, theirs] = [join(projectRoot, 'node_modules'), join(path, 'node_modules')];
  mkdirSync(join(theirs, '.bin'), { recursive: true });
  for (const name of readdirSync(ours).filter((name) => !name.startsWith('.'))) {
    symlinkSync(join(ours, name), join(theirs, name));
  }
  symlinkSync(projectRoot, join(theirs, 'frescor'));
  symlinkSync(join(projectRoot, 'dist/main.js'), join(theirs, '.bin/frescor'));
  writeFileSync(join(path, 'package.json'), '{ "type": "module" }');
  return path;
}

const folder = createAppFolder();
const shell = (script: string, env: Env = {}, cwd = folder) =>
  run('bash', ['-ec', script], {
    cwd,
    env: { PATH, HOME, TMPDIR, npm_config_offline: 'true', ...env },
  });

/** Starts a command that runs until Ctrl-C, which a terminal sends to its whole process group. */
function inTerminal(command: string, env: Env) {
  const options = { cwd: projectRoot, env: { PATH, HOME, TMPDIR, ...env }, detached: true };
  const child = launch('bash', ['-c', command], { ...options, killSignal: 'SIGTERM' });
  let running = true;
  void child.exited.then(() => (running = false));
  const interrupt = () => (running && process.kill(-child.pid!, 'SIGINT'), child.exited);
  defer(interrupt);
  return { ...child, interrupt };
}

describe('the README and the library', () => {
  const [install = '', demo = '', ...otherCommands] = blocksOf('README.md', 'sh');
  const [threeLines = '', ...otherSnippets] = blocksOf('README.md', 'ts');
  const [responses = '', loaders = '', ...otherSteps] = blocksOf('docs/library.md', 'ts');
  const BLOG_SCHEMA = `const schema = makeExecutableSchema({
    typeDefs: [typeDefs, 'extend type Query { random: Float }'],
    resolvers: [createResolvers(prisma), { Query: { random: Math.random } }],
  });`;
  const TITLE = '{ post(slug: "post-1") { title author { name } } }';

  /** Follows the README in the blog, with `schema` as the part that the reader already has. */
  async function startApp(code: string, schema: string) {
    const [database, redis, port] = await Promise.all([freshDatabase(), startRedis(), freePort()]);
    await database.sql(readPage('examples/blog/prisma/migrations/0_init/migration.sql'));
    await database.sql(readPage('examples/blog/prisma/seed.sql'));
    await database.sql(`CREATE TABLE books AS SELECT 1 AS id, 'Old' AS title`);
    const env = { DATABASE_URL: database.url, REDIS_URL: redis.url };
    await shell(install.replace(/^npm install git\+file:.*/, ''), env);

    writeFileSync(
      join(folder, 'server.ts'),
      `import { ApolloServer } from '@apollo/server';
      import { startStandaloneServer } from '@apollo/server/standalone';
      import { makeExecutableSchema } from '@graphql-tools/schema';
      import { PrismaPg } from '@prisma/adapter-pg';
      import { directives } from 'frescor';
      import pg from 'pg';
      import { PrismaClient } from '${blog}/generated/client.js';
      import { createResolvers, typeDefs } from '${blog}/schema.js';
      ${code.replace('const server =', () => `${schema}\nconst server =`)}
      await startStandaloneServer(server, {
        listen: { host: '127.0.0.1', port: ${port} },
        context: async ({ req }) => ({ user: { id: Number(req.headers.user ?? 1) } }),
      });
      console.log('Serving');`,
    );
    const app = launch(process.execPath, ['--import=tsx', 'server.ts'], { cwd: folder, env });
    defer(() => app.kill());
    await app.until(() => app.logs().includes('Serving'));
    return { client: createClient(`http://127.0.0.1:${port}`), sql: database.sql };
  }

  test('have no block that is not run here', () => {
    const others = [otherCommands, otherSnippets, otherSteps, blocksOf('docs/library.md', 'sh')];
    expect(others.flat()).toEqual([]);
  });

  test('take a Prisma app from nothing to a fresh HIT', async () => {
    const { client, sql } = await startApp(threeLines, BLOG_SCHEMA);
    expect((await client.request(TITLE)).cache).toBe('MISS');
    expect((await client.request(TITLE)).cache).toBe('HIT');

    await client.data('mutation { updatePost(id: 1, title: "New") { id } }');
    expect((await client.data(TITLE)).post.title).toBe('New');
    await sql(`UPDATE "User" SET name = 'Ana' WHERE id = 1`);
    const data = { post: { title: 'New', author: { name: 'Ana' } } };
    await eventually(async () =>
      expect(await client.request(TITLE)).toMatchObject({ cache: 'HIT', data }),
    );
  });

  test('step 2 keeps a response for its own caller, until a write', async () => {
    const code = threeLines.replace(/^const cache = .*$/m, () => responses);
    const { client } = await startApp(code, BLOG_SCHEMA);
    const query = '{ random post(slug: "post-1") { title } }';
    const kept = await eventually(async () => {
      const first = await client.data(query);
      expect(await client.request(query)).toMatchObject({ cache: 'HIT', data: first });
      return first;
    });
    const other = await client.with({ headers: { user: '2' } }).data(query);
    expect(other.random).not.toBe(kept.random);
    await client.data('mutation { updatePost(id: 1, title: "New") { id } }');
    expect((await client.data(query)).post.title).toBe('New');
  });

  test('step 3 loads a row, and follows a change to it with no tags', async () => {
    const [, book] = /`(type Book .*?)`/.exec(readPage('docs/library.md'))!;
    const { client, sql } = await startApp(
      threeLines,
      `${loaders}
      const schema = makeExecutableSchema({
        typeDefs: [directives, 'type Query { book(id: Int!): Book } ${book} { title: String }'],
        resolvers,
      });`,
    );
    const hits = (title: string) =>
      eventually(async () =>
        expect(await client.request('{ book(id: 1) { title } }')).toMatchObject({
          cache: 'HIT',
          data: { book: { title } },
        }),
      );
    await hits('Old');
    await sql(`UPDATE books SET title = 'New'`);
    await hits('New');
  });

  test('npm start serves the demo', async () => {
    const [start = '', ...others] = demo.trim().split('\n');
    expect(others).toEqual([expect.stringMatching(/^npm test /)]);
    const PORT = String(await freePort());
    const origin = `http://127.0.0.1:${PORT}`;
    await inTerminal(start, { PORT, DEMO_DIR: join(folder, 'demo') }).until(() => isReady(origin));
    expect(await (await fetch(origin)).text()).toMatch(/graphiql/i);
    expect((await fetch(`${origin}/cache`)).status).toBe(200);
  });
});

test('the commands of the directives and sizing pages run, and give the sizes shown', async () => {
  const pages = ['docs/directives.md', 'docs/sizing.md'];
  await shell(pages.flatMap((page) => blocksOf(page, 'sh')).join(''));
  const rows = [...readPage('docs/sizing.md').matchAll(/`(.+)` +\| +([\d.]+) (\wB) \| +(\d+) \|/g)];
  expect(rows).toHaveLength(5);
  for (const [, entries, used = '', unit = '', shards] of rows) {
    const plan = JSON.parse(await shell(`node_modules/.bin/frescor size ${entries} --json`));
    const amount = plan.totalBytes / 1024 ** ('KMG'.indexOf(unit[0]!) + 1);
    const shown = amount.toFixed(used.split('.')[1]?.length);
    expect([entries, shown, String(plan.shards)]).toEqual([entries, used, shards]);
  }
});

test('the walk-through shows what it says', async () => {
  const [defineSql = '', ...blocks] = blocksOf('docs/walkthrough.md', 'sh');
  const k6 = await findProgram('k6');
  const PORT = String(await freePort());
  let stack: ReturnType<typeof inTerminal> | undefined;
  let functions = '';
  const outputs = [];

  for (const block of blocks) {
    const [start] = /^.*# first terminal\n/.exec(block) ?? [];
    if (start) {
      await stack?.interrupt();
      const started = (stack = inTerminal(start, { PORT }));
      await started.until(() => started.logs().includes('Ctrl-C'));
    }
    const psql = /Postgres +(.*)/.exec(stack!.logs())![1]!;
    // Loads and pauses are cut short, and all that a block defines stays defined for the next.
    const script = `exec 2>&1
      k6() { command k6 "$@" -q --no-usage-report -a '' -e SECONDS=2 -e GRAPHQL_URL=http://127.0.0.1:${PORT}/graphql; }
      sleep() { command sleep 0.5; }
      ${functions}
      ${defineSql.replace('psql <url>', psql)}
      ${block.slice(start?.length).replaceAll(':4000', `:${PORT}`)}
      echo FUNCTIONS; declare -f`;
    const printed = await shell(script, { PATH: `${dirname(k6)}:${PATH}` }, projectRoot);
    const [output = '', defined = ''] = printed.split('FUNCTIONS\n');
    outputs.push(output);
    functions = defined;
  }

  const figures = (text = '', pattern: RegExp) =>
    [...text.matchAll(pattern)].map(([, figure]) => Number(figure));
  const [off, on, lags, unprotected, protectedRuns, ...others] = outputs;
  expect(others).toEqual([]);
  const hitRatio = /cache_hit\.*: ([\d.]+)%/g;
  expect(figures(off, hitRatio)).toEqual([0]);
  expect(figures(on, hitRatio).map((percent) => percent > 0)).toEqual([true, true]);
  const queriesOff = figures(off, /^(\d+)$/gm).at(-1)!;
  const [queriesCold, queriesWarm] = figures(on, /^(\d+)$/gm).slice(-2);
  expect(queriesCold).toBeLessThan(queriesOff);
  expect(queriesWarm).toBeLessThan(queriesOff);
  expect(lags!.match(/^real/gm)).toHaveLength(2);
  const misses = /cache_misses\.*: (\d+)/g;
  expect(figures(unprotected, misses)[0]).toBeGreaterThan(1);
  // Of 200 readers, about one misses each time that the listing is cold, changed or expired.
  expect(figures(protectedRuns, misses).map((count) => count <= 10)).toEqual([true, true]);
});
