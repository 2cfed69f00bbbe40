// Installs, generates and builds whatever is missing or out of date, and nothing else.
// It runs before any dependency exists, so it uses Node alone.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

const STAMPS = 'node_modules/.cache/frescor';
const GRAPHIQL_FILES = {
  'graphiql.min.js': 'graphiql/graphiql.min.js',
  'graphiql.min.css': 'graphiql/graphiql.min.css',
  'react.min.js': 'react/umd/react.production.min.js',
  'react-dom.min.js': 'react-dom/umd/react-dom.production.min.js',
};
// Prisma's runtime takes 72 MB, nearly all of it for other databases, and the PGlite adapter would
// install it as a peer. These modules are their only importers, and ship with what they use.
const BUNDLED_MODULES = ['app/database/prisma', 'app/demo/pglite-adapter'];

const readJson = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));

// Progress goes to stderr: `npm pack` prints its result on stdout.
const say = (message) => console.error(message);

function fail(message) {
  say(message);
  process.exit(1);
}

function run(command, args, options) {
  const { status, error, stdout, stderr } = spawnSync(command, args, {
    encoding: 'utf8',
    maxBuffer: Infinity,
    ...options,
  });
  if (status === 0) return;
  fail(`${error?.message ?? stdout + stderr}\nThis failed: ${[command, ...args].join(' ')}`);
}

function runPackage(name, bin, args) {
  const folder = path.join('node_modules', name);
  const script = path.join(folder, readJson(path.join(folder, 'package.json')).bin[bin]);
  // Generating a client needs no schema engine; naming any file stops Prisma downloading one.
  const env = { PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: '1' };
  run(process.execPath, [script, ...args], { env: { ...process.env, ...env } });
}

function checkNode() {
  const oldest = readJson('package.json').engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(oldest, 'en', { numeric: true }) >= 0) return;
  fail(`Frescor needs Node ${oldest} or later, and this is ${process.versions.node}.`);
}

function matchesLockfile(folder) {
  const record = path.join(folder, 'node_modules/.package-lock.json');
  if (!fs.existsSync(record)) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson(path.join(folder, 'package-lock.json')).packages).every(
    ([name, wanted]) =>
      name === '' ||
      (installed[name] ? installed[name].version === wanted.version : wanted.optional),
  );
}

function install(folder) {
  if (matchesLockfile(folder)) return;
  say('Installing dependencies…');
  // `npm ci` empties node_modules first, so an existing one is brought up to date in place.
  const exists = fs.existsSync(path.join(folder, 'node_modules'));
  const verb = exists ? ['install', '--no-save'] : ['ci'];
  // As the `prepare` script, this inherits the outer npm's settings, and must not run itself again.
  const settings = ['--include=dev', '--global=false', '--dry-run=false', '--ignore-scripts'];
  const quiet = ['--no-audit', '--no-fund', '--loglevel=error'];
  run('npm', [...verb, ...settings, ...quiet], {
    cwd: folder,
    shell: process.platform === 'win32',
  });
}

function filesUnder(entry) {
  if (!fs.existsSync(entry)) return [];
  if (!fs.statSync(entry).isDirectory()) return [entry];
  return fs.readdirSync(entry).flatMap((name) => filesUnder(path.join(entry, name)));
}

function fingerprint(entries) {
  const hash = createHash('sha256');
  for (const file of entries.flatMap(filesUnder)) hash.update(file).update(fs.readFileSync(file));
  return hash.digest('hex');
}

/** Runs `action` unless its inputs and its output are as it last left them. */
function step(name, { label, inputs, output }, action) {
  const stamp = path.join(STAMPS, name);
  const before = fingerprint(['package-lock.json', ...inputs]);
  const state = () => before + fingerprint([output]);
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === state()) return;
  say(label);
  action();
  fs.mkdirSync(STAMPS, { recursive: true });
  fs.writeFileSync(stamp, state());
}

function generate() {
  runPackage('prisma', 'prisma', ['generate']);
  runPackage('@graphql-codegen/cli', 'graphql-codegen', []);
}

/** Copies into the bundled modules what they use of packages that are not installed with this one. */
function bundle() {
  const { metafile } = createRequire(import.meta.url)('esbuild').buildSync({
    entryPoints: BUNDLED_MODULES.map((name) => `src/${name}.ts`),
    outbase: 'src',
    outdir: 'dist',
    bundle: true,
    platform: 'node',
    format: 'esm',
    external: Object.keys(readJson('package.json').dependencies),
    // Prisma's runtime is CommonJS, and requires Node's own modules.
    banner: {
      js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);",
    },
    metafile: true,
  });
  const folders = Object.keys(metafile.inputs).flatMap(
    (file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? [],
  );
  const notices = [...new Set(folders)].map((folder) => {
    const { name, version, license } = readJson(path.join(folder, 'package.json'));
    const texts = filesUnder(path.join(folder, 'LICENSE')).map((file) => fs.readFileSync(file));
    return [`${name} ${version} (${license})`, ...texts].join('\n\n');
  });
  fs.writeFileSync('dist/app/BUNDLED-LICENSES.txt', notices.join('\n\n'));
}

/**
 * Node runs the one ES build for `require` too. Its types are needed twice all the same: Apollo's
 * CommonJS types do not match its ES ones, and a declaration gets those of its own format.
 */
function copyTypesForCommonJs() {
  for (const file of filesUnder('dist')) {
    if (!file.endsWith('.d.ts') || /^dist.(app|cli)\b/.test(file)) continue;
    fs.cpSync(file, file.replace(/^dist/, 'dist/commonjs'));
  }
  fs.writeFileSync('dist/commonjs/package.json', '{ "type": "commonjs" }\n');
}

function build() {
  // dist is pruned, not emptied: a server may be running from it.
  for (const file of filesUnder('dist')) {
    const source = file.replace(/^dist/, 'src').replace(/\.(d\.ts|js)$/, '.ts');
    if (!fs.existsSync(source)) fs.rmSync(file);
  }
  fs.mkdirSync('dist/graphiql', { recursive: true });
  for (const [name, source] of Object.entries(GRAPHIQL_FILES)) {
    fs.copyFileSync(path.join('node_modules', source), path.join('dist/graphiql', name));
  }
  runPackage('typescript', 'tsc', ['-p', 'tsconfig.build.json']);
  bundle();
  copyTypesForCommonJs();
  fs.chmodSync('dist/main.js', 0o755);
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
checkNode();
// Arguments name further packages to install, such as the benchmark's peers.
for (const folder of ['.', ...process.argv.slice(2)]) install(folder);
step(
  'generate',
  {
    label: 'Generating the Prisma client and the resolver types…',
    inputs: ['prisma/schema.prisma', 'prisma.config.ts', 'schema', 'codegen.ts'],
    output: 'src/app/generated',
  },
  generate,
);
step(
  'generate-blog',
  {
    label: "Generating the blog example's Prisma client…",
    inputs: ['examples/blog/prisma/schema.prisma'],
    output: 'examples/blog/generated',
  },
  () => runPackage('prisma', 'prisma', ['generate', '--schema', 'examples/blog/prisma']),
);
step(
  'build',
  {
    label: 'Compiling…',
    inputs: ['src', 'tsconfig.json', 'tsconfig.build.json', 'package.json', 'scripts/setup.js'],
    output: 'dist',
  },
  build,
);
