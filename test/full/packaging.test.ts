// Installs the package as a user would, outside the checkout and from sources with nothing built.
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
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
const sources = join(folder.path, 'sources');

const npm = (cwd: string, ...args: string[]) =>
  run('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error'], { cwd });
const git = (cwd: string, ...args: string[]) => run('git', args, { cwd });

/** A repository of its own, since this checkout may be shallow, detached or not yet committed. */
async function commitSources() {
  const listed = await git(projectRoot, 'ls-files', '-z', '-c', '-o', '--exclude-standard');
  for (const file of listed.split('\0')) {
    const original = join(projectRoot, file);
    if (file && existsSync(original)) cpSync(original, join(sources, file));
  }
  await git(sources, 'init');
  await git(sources, 'add', '.');
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  await git(sources, ...author, 'commit', '--no-gpg-sign', '--no-verify', '-m', 'Sources');
}

const addExamplesNeeds = (host: string) =>
  npm(host, 'install', ...EXAMPLES_NEED.map((name) => `${name}@${ranges[name]}`));

const installedBytes = (host: string) =>
  readdirSync(join(host, 'node_modules'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, 0);
let bytesBefore: number;

const INSTALLS = {
  /** Into an app that has its own copies of the peers already. */
  async 'npm pack'(host: string) {
    await Promise.all([addExamplesNeeds(host), npm(sources, 'pack', '--pack-destination', host)]);
    bytesBefore = installedBytes(host);
    await npm(host, 'install', `./frescor-${manifest.version}.tgz`);
  },
  /** Into an empty folder, where the demo has only what the package asks for. */
  'a git URL': (host: string) => npm(host, 'install', `git+${pathToFileURL(sources).href}`),
};

beforeAll(async () => {
  await commitSources();
  const installs = Object.entries(INSTALLS).map(([source, install]) => {
    const host = join(folder.path, source);
    mkdirSync(host);
    writeFileSync(join(host, 'package.json'), '{ "private": true, "type": "module" }');
    return install(host);
  });
  await Promise.all(installs);
}, INSTALL_TIMEOUT_MS);

describe.each(Object.keys(INSTALLS))('installed from %s', (source) => {
  const host = join(folder.path, source);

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
    for (const url of [`${origin}/`, `${origin}/cache`]) {
      const page = await (await fetch(url)).text();
      const scripts = [...page.matchAll(/<script[^>]* src="([^"]+)"/g)].map(([, path]) => path!);
      expect(scripts).not.toEqual([]);
      for (const path of scripts) expect((await fetch(new URL(path, url))).status).toBe(200);
    }
  });

  test("the examples compile, and the shop runs on the host's graphql", async () => {
    if (source === 'a git URL') await addExamplesNeeds(host);
    cpSync(join(sources, 'examples'), host, { recursive: true });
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

    const explain = ['--no', '--', 'frescor', 'explain', '--module', 'shop/explained.js'];
    expect(await run('npx', explain, { cwd: host })).toContain('product:{shop}:{id}');
  });

  test.runIf(source === 'npm pack')('it adds under 60 MB to an app', () => {
    const added = installedBytes(host) - bytesBefore;
    expect(added).toBeGreaterThan(0);
    expect(added / 2 ** 20).toBeLessThan(60);
  });

  test('the package has its license and changelog, and no sources or tests', () => {
    const installedAt = join(host, 'node_modules/frescor');
    expect(readdirSync(installedAt)).toEqual(expect.arrayContaining(['LICENSE', 'CHANGELOG.md']));
    for (const name of ['src', 'test', 'load'])
      expect(existsSync(join(installedAt, name))).toBe(false);
  });
});
