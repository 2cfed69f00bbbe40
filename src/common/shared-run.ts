/**
 * Gives each caller a run of `task` that began after its call. Runs never overlap, and all who
 * call during one run share the next.
 */
export function sharedRun<T>(task: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  let next: Promise<T> | undefined;

  const finish = () => {
    running = undefined;
  };
  const begin = () => {
    next = undefined;
    const run = (running = task());
    run.then(finish, finish);
    return run;
  };
  return () => next ?? (running ? (next = running.then(begin, begin)) : begin());
}
