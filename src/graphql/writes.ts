import type { Admission } from '../freshness/admission.js';
import type { Freshness } from '../freshness/freshness.js';
import { RedisBudget } from '../redis/budget.js';

/** Makes one mutation's writes visible on every replica. */
export class Writes {
  /** A resolver has finished since the last settling, and may have written. */
  unsettled = false;
  /** How many resolvers have begun, and have not thrown. */
  unfailed = 0;
  private readonly tags = new Set<string>();
  private hasSettled = false;

  constructor(
    private readonly freshness: Pick<Freshness, 'settle' | 'invalidate'>,
    private readonly request: { budget: RedisBudget },
    private readonly admission: Admission,
  ) {}

  add(tags: readonly string[]): void {
    for (const tag of tags) this.tags.add(tag);
  }

  /** Tags are sent each time, since only the last time is sure to follow the app's commit. */
  async settle({ continues = false } = {}): Promise<void> {
    const { freshness, request, tags } = this;
    // On a busy replica, the waits of many writes would add up to a timeout of a healthy Redis.
    if (this.hasSettled) request.budget = new RedisBudget();
    this.hasSettled = true;
    this.unsettled = false;
    // An error in a payload does not undo the write above it, so only resolvers that threw count.
    const outcome = { admission: this.admission, failed: this.unfailed === 0, continues };
    if (tags.size === 0) await freshness.settle(request.budget, outcome);
    else await freshness.invalidate([...tags], request.budget, outcome);
  }
}
