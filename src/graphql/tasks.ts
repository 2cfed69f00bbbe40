import { isLoadContext } from './loaders/load-context.js';
import type { Operations } from './operations.js';

/** Gives `task` a context with which loaders read through the cache. */
export async function runTask<T>(
  operations: Operations,
  context: object,
  task: (context: object) => PromiseLike<T>,
): Promise<T> {
  const outer = operations.of(context);
  // A query reads through the cache already, and its response depends on what the task reads.
  if ((outer?.onlyReads && !outer.finished) || isLoadContext(context)) return task(context);

  // A mutation under way has been admitted. Any other context may have outlived its request.
  const mutation = outer?.kind === 'mutation' && !outer.finished ? outer : undefined;
  if (mutation?.writes?.unsettled) await mutation.writes.settle({ continues: true });
  const { freshness } = operations.engine;
  const admission = mutation
    ? { unsynced: mutation.readSet.unsynced || freshness.unsynced, redisTicks: 0 }
    : await operations.admit();
  const operation = operations.beginTask(context, admission);
  if (mutation) operation.readSet.budget = mutation.readSet.budget;
  try {
    return await operation.run(async () => task(operation.context));
  } finally {
    operation.finished = true;
  }
}
