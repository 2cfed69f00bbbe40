// Follows docs/servers.md, with the code that is on that page.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { askOverSocket } from '../hosts/fixtures/sockets.js';
import { NEST_OPTIONS, recipe } from '../hosts/recipes.js';
import {
  createClient,
  defer,
  eventually,
  freePort,
  freshDatabase,
  launch,
  projectRoot,
  run,
  runCli,
  startRedis,
  temporaryFolder,
  type Database,
} from '../support/index.js';

const BOOK = '{ book(id: 1) { title } }';
const APPS = [
  ['module', 'Pothos', 'Apollo Server'],
  ['module', 'TypeGraphQL', 'GraphQL Yoga and Envelop'],
  ['module', 'Pothos', 'graphql-ws'],
  ['commonjs', 'Nexus', 'GraphQL Yoga and Envelop'],
  ['commonjs', 'A federation subgraph', 'Apollo Server'],
  ['commonjs', 'NestJS'],
].map(([type, ...recipes], index) => ({ type, recipes, name: `app${index}` }));

const folder = temporaryFolder('recipes');
defer(() => folder.remove());
let db: Database;
let env: Record<string, string>;

function write(path: string, text: string) {
  mkdirSync(join(folder.path, path, '..'), { recursive: true });
  writeFileSync(join(folder.path, path), text);
}

beforeAll(async () => {
  symlinkSync(join(projectRoot, 'node_modules'), join(folder.path, 'node_modules'));
  for (const { name, type, recipes } of APPS) {
    write(`apps/${name}/package.json`, JSON.stringify({ type }));
    for (const { file, code } of ['Servers and schema builders', ...recipes].map(recipe)) {
      write(`apps/${name}/${file}`, code);
    }
  }
  mkdirSync(join(folder.path, 'apps/node_modules'));
  symlinkSync(projectRoot, join(folder.path, 'apps/node_modules/frescor'));
  const compilerOptions = { ...NEST_OPTIONS, strict: true, types: ['node'] };
  write('tsconfig.json', JSON.stringify({ compilerOptions, include: ['apps/app*/*.ts'] }));
  await run(join(projectRoot, 'node_modules/.bin/tsc'), [], { cwd: folder.path });

  db = await freshDatabase();
  await db.sql(
    `CREATE TABLE books (id int PRIMARY KEY, title text); INSERT INTO books VALUES (1, 'First')`,
  );
  env = { DATABASE_URL: db.url, REDIS_URL: (await startRedis()).url };
  expect(await runCli(['follow', '--apply'], { env })).toMatchObject({ code: 0 });
});

test.each(APPS)('$recipes, as $type, hits and then shows a write', async ({ name, recipes }) => {
  const PORT = String(await freePort());
  const cwd = join(folder.path, 'apps', name);
  const entry = recipe(recipes.at(-1)!).file.replace('.ts', '.js');
  const server = launch(process.execPath, [entry], { cwd, env: { ...env, PORT } });
  defer(() => server.kill());
  const overSocket = recipes.includes('graphql-ws');
  const ask = (): Promise<any> =>
    overSocket
      ? askOverSocket(`ws://127.0.0.1:${PORT}`)(BOOK)
      : createClient(`http://127.0.0.1:${PORT}/graphql`).request(BOOK);
  await server.until(() =>
    ask().then(
      ({ data }) => data,
      () => false,
    ),
  );

  if (!overSocket) await eventually(async () => expect((await ask()).cache).toBe('HIT'));
  await db.sql('UPDATE books SET title = $1', [name]);
  await eventually(async () => expect((await ask()).data).toEqual({ book: { title: name } }));
});

test('explain reads a NestJS app', async () => {
  const cwd = join(folder.path, 'apps', APPS.at(-1)!.name);
  const exported = `exports.cache = cache_js_1.cache;
    exports.schema = core_1.NestFactory.createApplicationContext(AppModule, { logger: false })
      .then((app) => app.get(gql.GraphQLSchemaHost).schema);`;
  const main = readFileSync(join(cwd, 'main.js'), 'utf8');
  writeFileSync(join(cwd, 'explained.js'), main.replace(/^.*NestFactory\.create\(.*$/m, exported));
  const { stdout, stderr, code } = await runCli(['explain', '--module', 'explained.js'], { cwd });
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/Query\.book.*(5m|300)/);
});

test.each(['mts', 'cts'])(
  "the package's own types check from .%s, and hide its insides",
  async (extension) => {
    const uses = `import { createCache, type Cache, type CacheStatus, type Hint, type Scratch } from 'frescor';
    export const status: CacheStatus = createCache().status();
    export type Named = [Hint, Scratch<object, number>];
    type Documented = 'plugin' | 'pool' | 'loader' | 'apolloOptions' | 'handler' | 'operator' | 'invalidate'
      | 'run' | 'optional' | 'warm' | 'scratch' | 'status' | 'start' | 'stop';
    export const others: Record<Exclude<keyof Cache<object>, Documented>, never> = {};`;
    write(`apps/types/uses.${extension}`, uses);
    const flags = [
      '--ignoreConfig',
      '--noEmit',
      '--strict',
      '--module',
      'nodenext',
      '--types',
      'node',
    ];
    const tsc = join(projectRoot, 'node_modules/.bin/tsc');
    expect(await run(tsc, [...flags, `apps/types/uses.${extension}`], { cwd: folder.path })).toBe(
      '',
    );
  },
);
