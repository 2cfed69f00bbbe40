import { cpus } from 'node:os';
import { run } from '../../tools/processes.js';

export const SERVER_CORE = 0;
const OTHER_CORE = 1;

const pin = (pid: number | undefined, ...cores: number[]) =>
  run('taskset', ['--all-tasks', '--pid', '--cpu-list', cores.join(), `${pid}`]);

/** Keeps this process, and the stores that it starts from now on, off the measured core. */
export async function leaveServerCore() {
  if (process.platform !== 'linux' || cpus().length < 2) {
    throw new Error('The benchmark pins processes to cores, so it needs Linux and two cores.');
  }
  await pin(process.pid, OTHER_CORE);
}

/** Lets servers use both cores for work that is not timed. */
export async function onBothCores(pids: (number | undefined)[], work: () => Promise<unknown>) {
  for (const pid of pids) await pin(pid, SERVER_CORE, OTHER_CORE);
  await work();
  for (const pid of pids) await pin(pid, SERVER_CORE);
}
