import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import path from 'node:path';

const CODE = /\.([cm]?[jt]sx?|graphqls?|gql|prisma|sql)$/;
/** These stand for the dependencies. */
const MANIFEST =
  /^(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|yarn\.lock|bun\.lock)$/;
const MAX_FILES = 20_000;

let fingerprint: Promise<string | undefined> | undefined;

/**
 * A digest of the running app's code, so that two releases or two apps never share an entry. It
 * covers the package of the script that was started, that of the working folder, and the packages
 * linked into them. Undefined if there is too much to read.
 */
export function releaseFingerprint(): Promise<string | undefined> {
  return (fingerprint ??= digestApp().catch(() => undefined));
}

async function digestApp(): Promise<string> {
  const script = await realpath(process.argv[1] ?? '.').catch(() => process.cwd());
  const home = packageOf(script) ?? path.dirname(script);
  const roots = new Set([home, packageOf(process.cwd()) ?? home]);
  const hash = createHash('sha256').update(
    `${path.relative(home, script)} ${process.env['NODE_ENV']}`,
  );
  let seen = 0;

  async function addFolder(root: string, folder: string): Promise<void> {
    const entries = await readdir(folder, { withFileTypes: true });
    if ((seen += entries.length) > MAX_FILES) throw new RangeError('Too many files');
    for (const entry of entries.sort((one, other) => (one.name < other.name ? -1 : 1))) {
      const file = path.join(folder, entry.name);
      if (entry.name === 'node_modules') await addLinks(file);
      else if (entry.isDirectory()) {
        // A hidden folder holds code only if the app was started from it, as some bundlers do.
        const isHidden = entry.name.startsWith('.') && !script.startsWith(file + path.sep);
        if (!isHidden) await addFolder(root, file);
      } else if (entry.isFile() && (CODE.test(entry.name) || MANIFEST.test(entry.name))) {
        hash.update(`\n${path.relative(root, file)}\n`).update(await readFile(file));
      }
    }
  }

  /** A workspace's packages are links, and change with no change to the lockfile. */
  async function addLinks(folder: string): Promise<void> {
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      const file = path.join(folder, entry.name);
      if (entry.isDirectory() && entry.name.startsWith('@')) await addLinks(file);
      const target = entry.isSymbolicLink() && (await realpath(file).catch(() => ''));
      if (target && !target.includes('node_modules')) roots.add(target);
    }
  }

  for (const root of roots) await addFolder(root, root);
  // A workspace keeps its lockfile and its links above its packages.
  for (let outer = packageOf(path.dirname(home)); outer; outer = packageOf(path.dirname(outer))) {
    const manifests = (await readdir(outer)).filter((name) => MANIFEST.test(name));
    for (const name of manifests.sort()) hash.update(await readFile(path.join(outer, name)));
    const known = roots.size;
    await addLinks(path.join(outer, 'node_modules')).catch(() => {});
    for (const root of [...roots].slice(known)) await addFolder(root, root);
    if (outer === path.dirname(outer)) break;
  }
  return hash.digest('base64url');
}

function packageOf(start: string): string | undefined {
  if (existsSync(path.join(start, 'package.json'))) return start;
  return path.dirname(start) === start ? undefined : packageOf(path.dirname(start));
}
