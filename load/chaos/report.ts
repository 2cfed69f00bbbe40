import { readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { projectRoot, run } from '../../tools/processes.js';
import { markdown, whole } from '../bench/markdown.js';
import type { MemoryResult } from './memory.js';
import type { Result } from './scenario.js';

const PAGE = join(projectRoot, 'docs/promises.md');
const SECTION = /(?<=<!-- chaos -->\n).*(?=<!-- \/chaos -->)/s;

const HEADINGS = [
  'Scenario',
  'Requests',
  'Failures',
  'Checked reads',
  'Stale after a mutation (worst)',
  'Stale after SQL (worst)',
  'p99',
  'Slowest',
  'Postgres queries',
  'Bounds',
];

const rowOf = (result: Result) => [
  result.title,
  ...[result.requests, result.failures, result.checked].map(whole),
  ...[result.stale.mutation, result.stale.sql].map(({ reads, worstMs }) =>
    reads > 0 ? `${whole(reads)} (${whole(Math.ceil(worstMs))} ms)` : '0',
  ),
  ...[result.p99Ms, result.slowestMs].map((ms) => `${whole(ms)} ms`),
  `${whole(result.queries)} (${result.timesNormal.toFixed(1)}×)`,
  result.broken.length > 0 ? '**broken**' : 'kept',
];

export const checkedReads = (results: Result[]) =>
  results.reduce((sum, { checked }) => sum + checked, 0);

/** The run's figures as Markdown. */
export function report(results: Result[], memory: MemoryResult | undefined, broken: string[]) {
  const paragraphs = [
    results.length > 0 && markdown([HEADINGS, ...results.map(rowOf)]),
    results.length > 0 && `${whole(checkedReads(results))} reads were checked against the history.`,
    memory &&
      `Through ${whole(memory.keys)} distinct keys, one replica's peak resident memory in each ` +
        `tenth was ${memory.peaksMb.map(whole).join(', ')} MB.`,
    broken.length > 0
      ? `Broken bounds:\n\n${broken.map((line) => `- ${line}`).join('\n')}`
      : 'Every bound was kept.',
    `The run took ${whole(process.uptime())} s on ${cpus().length} cores (${cpus()[0]?.model}) with Node ${process.versions.node}.`,
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}

export async function publish(text: string): Promise<void> {
  const page = readFileSync(PAGE, 'utf8');
  if (!SECTION.test(page)) throw new Error(`Expected the <!-- chaos --> markers in ${PAGE}.`);
  writeFileSync(
    PAGE,
    page.replace(SECTION, () => `\n${text}\n\n`),
  );
  await run(join(projectRoot, 'node_modules/.bin/oxfmt'), [PAGE]);
}
