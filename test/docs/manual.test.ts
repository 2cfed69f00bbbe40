import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.js';
import { projectRoot } from '../support/index.js';
import { PAGES, proseOf, readPage } from '../support/manual.js';

const MAX_WORDS = 15_000;
const OTHER_PAGES = ['CHANGELOG.md', 'examples/blog/README.md', 'examples/shop/README.md'];
const GENERATED = /^<!-- ([\w-]+) -->$[^]*?^<!-- \/\1 -->$/gm;

const manual = PAGES.map(readPage).join('\n');
const found = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, it]) => it!);

/** As GitHub makes them from the headings. */
const anchorsOf = (page: string) =>
  found(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page: string) => found(proseOf(page), /\]\((?!https?:)([^)\s]+)\)/g);

test('every link and anchor resolves', () => {
  const broken = [...PAGES, ...OTHER_PAGES].flatMap((page) =>
    linksOf(page)
      .filter((link) => {
        const [path, anchor] = link.split('#');
        const target = path ? join(dirname(page), path) : page;
        if (!existsSync(join(projectRoot, target))) return true;
        return anchor !== undefined && !anchorsOf(target).includes(anchor);
      })
      .map((link) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('the README links to every page', () => {
  expect(['README.md', ...linksOf('README.md')]).toEqual(expect.arrayContaining(PAGES));
});

test('the manual is short, outside its generated tables', () => {
  const words = manual.replace(GENERATED, '').split(/\s+/);
  expect(words.filter((word) => /[\p{L}\p{N}]/u.test(word)).length).toBeLessThanOrEqual(MAX_WORDS);
});

/** Only code counts as a mention, since names such as `pool` and `size` are also words. */
function expectDocumented(names: string[], oneOfThem: string) {
  expect(names).toContain(oneOfThem);
  const code = found(manual, /(```[^]*?```|`[^`]+`)/g).join(' ');
  const mentioned = new Set(code.match(/--[\w-]+|\w+/g));
  expect(names.filter((name) => !mentioned.has(name))).toEqual([]);
}

const sources = readdirSync(join(projectRoot, 'src'), { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.ts') && !file.includes('generated'))
  .map((file) => ({ file, text: readPage(join('src', file)) }));

/** The public properties of an interface in the source, with those that it inherits. */
function propertiesOf(name: string): string[] {
  const pattern = new RegExp(`^export interface ${name}\\b([^{]*)\\{([^]*?)^\\}`, 'm');
  const [, heritage = '', body = ''] = sources.map(({ text }) => pattern.exec(text)).find(Boolean)!;
  const inherited = found(heritage, /(\w+Options)/g).flatMap(propertiesOf);
  const own = found(body.replace(/@internal[^]*?\*\/\s*\w+/g, ''), /^ {2}(?:readonly )?(\w+)/gm);
  return [...inherited, ...own];
}

test('it names every export of the package', async () => {
  const { exports } = JSON.parse(readPage('package.json'));
  const entries = found(JSON.stringify(exports), /"\.\/dist\/([\w/-]+)\.js"/g);
  const modules = await Promise.all(
    entries.map((entry) => import(join(projectRoot, `src/${entry}.ts`))),
  );
  expectDocumented(modules.flatMap(Object.keys), 'createCache');
});

test('it names every option of createCache', () => {
  expectDocumented(propertiesOf('CacheOptions'), 'memoryBytes');
});

test('it names every setting', () => {
  const readers = sources.filter(({ text }) => text.includes('parseEnv(env'));
  const settings = readers.flatMap(({ text }) => found(text, /^ +([A-Z][A-Z_]+): /gm));
  expectDocumented(settings, 'PROXY_HOPS');
  expect(settings).toEqual(expect.arrayContaining(found(readPage('.env.example'), /^# (\w+)=/gm)));
});

test('it names every command, and every option of one', () => {
  const { commands } = createProgram();
  const names = commands.flatMap((it) => [it.name(), ...it.options.map(({ long }) => long!)]);
  expectDocumented(names, '--triggers');
});
