import type { Clock } from './clock.js';
import type { Job, Rebuilder } from './rebuilder.js';
import { RedisBudget } from './redis/budget.js';
import type { Source } from './source.js';

const MAX_JOBS = 500;

interface Merged {
  readonly jobs: Job[];
  readonly budget: RedisBudget;
}

/**
 * Joins the misses of concurrent requests, so that under load they share Redis round trips and
 * one query. A lone request waits for nobody.
 */
export class Merger {
  private readonly open = new Map<string, Merged>();
  private readonly underWay = new Set<Job>();

  constructor(
    private readonly rebuilder: Rebuilder,
    private readonly clock: Clock,
  ) {}

  fetch(source: Source, jobs: Job[], budget: RedisBudget): void {
    const { mergeKey } = source;
    if (mergeKey === undefined) return void this.rebuilder.fetch(source, jobs, budget);

    let merged = this.open.get(mergeKey);
    if (!merged || merged.jobs.length + jobs.length > MAX_JOBS) {
      const started = (merged = { jobs: [], budget: new RedisBudget() });
      this.open.set(mergeKey, started);
      process.nextTick(() => void this.send(source, mergeKey, started));
    }
    merged.budget.shareWith(budget);
    for (const job of jobs) {
      const { finish } = job;
      job.finish = (result) => {
        this.underWay.delete(job);
        finish(result);
      };
      merged.jobs.push(job);
    }
  }

  private async send(source: Source, mergeKey: string, merged: Merged): Promise<void> {
    if (this.underWay.size > 0) await this.clock.lull();
    if (this.open.get(mergeKey) === merged) this.open.delete(mergeKey);
    for (const job of merged.jobs) this.underWay.add(job);
    await this.rebuilder.fetch(source, merged.jobs, merged.budget);
  }
}
