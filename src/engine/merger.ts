import type { Clock } from '../common/clock.js';
import type { Batch, Job, Rebuilder } from './rebuilder.js';
import { RedisBudget } from '../redis/budget.js';
import type { Source } from './source.js';

const MAX_JOBS = 500;

/**
 * Joins the misses of concurrent requests, so that under load they share Redis round trips and
 * one query. A lone request waits for nobody.
 */
export class Merger {
  private readonly open = new Map<string, Batch>();
  private readonly underWay = new Set<Job>();

  constructor(
    private readonly rebuilder: Rebuilder,
    private readonly clock: Clock,
  ) {}

  fetch(source: Source, batch: Batch): void {
    const { mergeKey } = source;
    if (mergeKey === undefined) return void this.rebuilder.fetch(source, batch);

    const { jobs, budget } = batch;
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

  private async send(source: Source, mergeKey: string, merged: Batch): Promise<void> {
    if (this.underWay.size > 0) await this.clock.lull();
    if (this.open.get(mergeKey) === merged) this.open.delete(mergeKey);
    for (const job of merged.jobs) this.underWay.add(job);
    await this.rebuilder.fetch(source, merged);
  }
}
