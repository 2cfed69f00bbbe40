// Installs the last commit as a user would, outside the checkout. Uncommitted changes are not seen.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import { isReady } from '../../tools/frescor.js';
import {
  createClient,
  defer,
  freePort,
  freshDatabase,
  launch,
  projectRoot,
  run,
  startRedis,
  temporaryFolder,
} from '../support/index.js';

const INSTALL_TIMEOUT_MS = 600_000;
const EXAMPLES_NEED = [
  '@apollo/server',
  '@graphql-tools/schema',
  '@types/express',
  '@types/node',
  '@types/pg',
  'decimal.js',
  'express',
  'graphql',
  'ioredis',
  'pg',
  'typescript',
  'zod',
];

const manifest = JSON.parse(readFileSync(join(projectRoot, 'package.json'), 'utf8'));
const ranges = {
  ...manifest.peerDependencies,
  ...manifest.dependencies,
  ...manifest.devDependencies,
};
const { PATH, HOME, TMPDIR } = process.env;

const folder = temporaryFolder('packaging');
defer(() => folder.remove());
const clone = join(folder.path, 'clone');

const npm = (cwd: string, ...args: string[]) =>
  run('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error'], { cwd });

beforeAll(() => run('git', ['clone', '--quiet', projectRoot, clone]));

describe.each([
  {
    source: 'npm pack',
    // The host has a schema already, so its own copies of the peers come first.
    installed: EXAMPLES_NEED,
    spec: async () => join(clone, (await npm(clone, 'pack')).trim()),
  },
  { source: 'a git URL', installed: [], spec: async () => `git+${pathToFileURL(clone).href}` },
])('installed from $source', ({ source, installed, spec }) => {
  const host = join(folder.path, source);
  const add = (names: string[]) =>
    npm(host, 'install', ...names.map((name) => `${name}@${ranges[name]}`));

  beforeAll(async () => {
    mkdirSync(host);
    writeFileSync(join(host, 'package.json'), '{ "private": true, "type": "module" }');
    if (installed.length > 0) await add(installed);
    await npm(host, 'install', await spec());
  }, INSTALL_TIMEOUT_MS);

  test('npx frescor serve runs the demo', async () => {
    const PORT = String(await freePort());
    const origin = `http://127.0.0.1:${PORT}`;
    const options = { cwd: host, env: { PATH, HOME, TMPDIR, PORT }, detached: true };
    const demo = launch('npx', ['--no', 'frescor', 'serve'], options);
    // npx passes no signal on through its shell, so the whole group gets it, as from Ctrl-C.
    defer(() => (process.kill(-demo.pid!, 'SIGINT'), demo.exited));
    await demo.until(() => isReady(origin));

    const read = () => createClient(`${origin}/graphql`).request('Event', { id: '1' });
    expect(await read()).toMatchObject({ cache: 'MISS', data: { event: { id: '1' } } });
    expect((await read()).cache).toBe('HIT');
    const page = await (await fetch(origin)).text();
    const scripts = [...page.matchAll(/<script[^>]* src="([^"]+)"/g)].map(([, path]) => path!);
    expect(scripts).not.toEqual([]);
    for (const path of scripts) expect((await fetch(new URL(path, origin))).status).toBe(200);
  });

  test("the examples compile, and the shop runs on the host's graphql", async () => {
    if (installed.length === 0) await add(EXAMPLES_NEED);
    cpSync(join(clone, 'examples'), host, { recursive: true });
    await run('npx', ['--no', '--', 'tsc'], { cwd: host });
    const copies = JSON.parse(await npm(host, 'query', '#graphql, #@apollo/server'));
    expect(copies.map(({ location }: any) => location).sort()).toEqual([
      'node_modules/@apollo/server',
      'node_modules/graphql',
    ]);

    const [database, redis] = await Promise.all([freshDatabase(), startRedis()]);
    const env = {
      DATABASE_URL: database.url,
      REDIS_URL: redis.url,
      PORT: String(await freePort()),
    };
    const shop = launch(process.execPath, ['shop/main.js'], { cwd: host, env });
    defer(() => shop.kill());
    await shop.until(() => shop.logs().includes('Serving'));
    const client = createClient(`http://127.0.0.1:${env.PORT}/north/graphql`);
    const read = () => client.request('{ product(id: 1) { price } }');
    expect((await read()).cache).toBe('MISS');
    expect(await read()).toMatchObject({ cache: 'HIT', data: { product: { price: '1.99' } } });
  });

  test('the package has its license and changelog, and no sources or tests', () => {
    const installedAt = join(host, 'node_modules/frescor');
    expect(readdirSync(installedAt)).toEqual(expect.arrayContaining(['LICENSE', 'CHANGELOG.md']));
    for (const name of ['src', 'test', 'load'])
      expect(existsSync(join(installedAt, name))).toBe(false);
  });
});
