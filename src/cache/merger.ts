import type { Job, Rebuilder } from './rebuilder.js';
import { RedisBudget } from './redis/link.js';
import type { Source } from './source.js';

const MAX_JOBS = 500;

interface Merged {
  readonly jobs: Job[];
  readonly budget: RedisBudget;
}

/**
 * Joins the misses of requests that pass the barrier together, so that under load they share
 * Redis round trips and one query. A lone request waits for nobody.
 */
export class Merger {
  private readonly open = new Map<string, Merged>();

  constructor(private readonly rebuilder: Rebuilder) {}

  fetch(source: Source, jobs: Job[], budget: RedisBudget): void {
    const { mergeKey } = source;
    if (mergeKey === undefined) return void this.rebuilder.fetch(source, jobs, budget);

    let merged = this.open.get(mergeKey);
    if (!merged || merged.jobs.length + jobs.length > MAX_JOBS) {
      const started = (merged = { jobs: [], budget: new RedisBudget() });
      this.open.set(mergeKey, started);
      process.nextTick(() => {
        this.open.delete(mergeKey);
        void this.rebuilder.fetch(source, started.jobs, started.budget);
      });
    }
    const shared = merged.budget;
    shared.ticks = Math.max(shared.ticks, budget.ticks);
    for (const job of jobs) {
      const { finish } = job;
      job.finish = (result) => {
        budget.ticks = Math.max(budget.ticks, shared.ticks);
        finish(result);
      };
      merged.jobs.push(job);
    }
  }
}
