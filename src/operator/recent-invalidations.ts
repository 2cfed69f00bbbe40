import type { Redactor } from './redactor.js';
import type { Invalidation } from './report.js';

const MAX_KEPT = 40;
const MAX_TAGS = 6;
/** A writer hears of its own change twice: as it relays it, and from the log. */
const ECHO_MS = 1000;

/** The latest invalidations that this replica saw. */
export class RecentInvalidations {
  private readonly kept: Invalidation[] = [];

  add(kind: Invalidation['kind'], detail: string, all: readonly string[] = []): void {
    const [at, tags] = [Date.now(), all.slice(0, MAX_TAGS)];
    const [last] = this.kept;
    if (last?.kind === kind && at - last.at < ECHO_MS && last.tags.join() === tags.join()) return;
    this.kept.unshift({ at, kind, detail, tags, more: all.length - tags.length });
    if (this.kept.length > MAX_KEPT) this.kept.pop();
  }

  tags(): string[] {
    return this.kept.flatMap(({ tags }) => tags);
  }

  list(redactor: Redactor): Invalidation[] {
    return this.kept.map((one) => ({ ...one, tags: one.tags.map((tag) => redactor.tag(tag)) }));
  }
}
