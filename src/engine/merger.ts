import { BriefMap } from '../common/brief-map.js';
import type { Clock } from '../common/clock.js';
import type { Batch, Miss } from './miss.js';
import type { Rebuilder } from './rebuilder.js';
import { RedisBudget } from '../redis/budget.js';
import type { Source } from './source.js';

const MAX_KEYS = 500;

/**
 * Joins the misses of concurrent requests, so that under load they share Redis round trips and
 * one query. A lone request waits for nobody.
 */
export class Merger {
  private readonly open = new BriefMap<Batch>();
  /** Misses that have been sent, and have not finished. */
  private underWay = 0;

  constructor(
    private readonly rebuilder: Rebuilder,
    private readonly clock: Clock,
  ) {}

  fetch(source: Source, batch: Batch): void {
    const { mergeKey } = source;
    if (mergeKey === undefined) return void this.rebuilder.fetch(source, batch);

    const { misses, budget } = batch;
    let merged = this.open.get(mergeKey);
    if (!merged || merged.misses.length + misses.length > MAX_KEYS) {
      const started = (merged = { misses: [], budget: new RedisBudget() });
      this.open.set(mergeKey, started);
      process.nextTick(() => void this.send(source, mergeKey, started));
    }
    merged.budget.shareWith(budget);
    for (const miss of misses) {
      const { finish } = miss;
      const finishMerged: Miss['finish'] = (result) => {
        this.underWay--;
        miss.finish = finish;
        finish(result);
      };
      miss.finish = finishMerged;
      merged.misses.push(miss);
    }
  }

  private async send(source: Source, mergeKey: string, merged: Batch): Promise<void> {
    if (this.underWay > 0) await this.clock.lull();
    if (this.open.get(mergeKey) === merged) this.open.delete(mergeKey);
    // The list is emptied, since V8 may have put it in its old generation. There it would hold each
    // request that it served until a full collection.
    const misses = merged.misses.splice(0);
    this.underWay += misses.length;
    await this.rebuilder.fetch(source, { misses, budget: merged.budget });
  }
}
