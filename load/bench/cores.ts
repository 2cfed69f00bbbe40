import { cpus } from 'node:os';
import { run } from '../../tools/processes.js';

export const SERVER_CORE = 0;
const OTHER_CORE = 1;

/** Keeps this process, and the stores that it starts from now on, off the measured core. */
export async function leaveServerCore() {
  if (process.platform !== 'linux' || cpus().length < 2) {
    throw new Error('The benchmark pins processes to cores, so it needs Linux and two cores.');
  }
  await run('taskset', ['--all-tasks', '--pid', '--cpu-list', `${OTHER_CORE}`, `${process.pid}`]);
}
