import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../../tools/processes.js';

const BLOCK = /^```(\w*).*\n([^]*?)^```$/gm;

/** The manual's pages, as paths from the project's root. */
export const PAGES = [
  'README.md',
  ...readdirSync(join(projectRoot, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export const readPage = (page: string) => readFileSync(join(projectRoot, page), 'utf8');

export const proseOf = (page: string) => readPage(page).replace(BLOCK, '');

/** The code of a page's fenced blocks in one language. */
export const blocksOf = (page: string, language: string) =>
  [...readPage(page).matchAll(BLOCK)].filter((block) => block[1] === language).map((b) => b[2]!);
