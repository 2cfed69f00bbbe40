import { existsSync, readFileSync, renameSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { projectRoot } from '../../tools/processes.js';
import type { Subject, SubjectOptions } from './subjects.js';

const SHOWN_ROWS = 25;
const latestFile = join(projectRoot, `${process.pid}.cpuprofile`);

export const profiling: SubjectOptions = {
  nodeArgs: ['--import', new URL('profiler.js', import.meta.url).href],
  env: { PROFILE_FILE: latestFile },
};

/** Where busy time was spent, not counting callees, grouped by `nameOf`. */
function selfTimes({ nodes }: Profiler.Profile, nameOf: (node: Profiler.ProfileNode) => string) {
  const samples = new Map<string, number>();
  let total = 0;
  for (const node of nodes) {
    if (node.callFrame.functionName === '(idle)') continue;
    samples.set(nameOf(node), (samples.get(nameOf(node)) ?? 0) + (node.hitCount ?? 0));
    total += node.hitCount ?? 0;
  }
  return [...samples]
    .sort(([, a], [, b]) => b - a)
    .slice(0, SHOWN_ROWS)
    .map(([name, count]) => `${((100 * count) / total).toFixed(1).padStart(6)}%  ${name}`)
    .join('\n');
}

const shortPath = (url: string) => url.replace(/^.*\/node_modules\/|^file:.*(?=dist\/)/, '');

/** Profiles the server while `work` runs, saves `<name>.cpuprofile` and prints a summary. */
export async function profiled(subject: Subject, name: string, work: () => Promise<void>) {
  const toggle = () => process.kill(Number(subject.pid), 'SIGUSR2');
  toggle();
  await work().finally(toggle);
  while (!existsSync(latestFile)) await sleep(50);
  const file = join(projectRoot, `${name}.cpuprofile`);
  renameSync(latestFile, file);

  const profile = JSON.parse(readFileSync(file, 'utf8')) as Profiler.Profile;
  const byFile = selfTimes(
    profile,
    ({ callFrame }) => shortPath(callFrame.url) || callFrame.functionName,
  );
  const byFunction = selfTimes(
    profile,
    ({ callFrame }) =>
      `${callFrame.functionName} ${shortPath(callFrame.url)}:${callFrame.lineNumber + 1}`,
  );
  console.log(`\n${file}\n\nSelf time by file\n${byFile}\n\nSelf time by function\n${byFunction}`);
}
