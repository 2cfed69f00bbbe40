import type { Cursor, OutboxPage } from '../../postgres/outbox.js';
import { EVERYTHING } from '../../common/tags.js';
import { REPEAT_MS } from '../timing.js';

const MAX_DUE_TAGS = 20_000;

interface Scheduled {
  readonly at: number;
  readonly tags: readonly string[];
  /** Set on a change's second purge. Once that is sent, the checkpoint may move here. */
  readonly through?: Cursor;
}

/** The changes that are owed to a CDN. Each falls due twice, the second time for responses in flight. */
export class Backlog {
  private scheduled: Scheduled[] = [];
  private due = new Set<string>();
  private through: Cursor | undefined;

  constructor(
    /** How far the outbox has been read. */
    public cursor: Cursor,
  ) {}

  add({ cursor, changes, behind }: OutboxPage, now: number, settleMs: number): void {
    const tags = behind ? [EVERYTHING] : [...changes.values()].flat();
    this.cursor = cursor;
    this.scheduled.push(
      { at: now + settleMs, tags },
      { at: now + REPEAT_MS, tags, through: cursor },
    );
  }

  addEverything(now: number): void {
    const tags = [EVERYTHING];
    this.scheduled.push({ at: now, tags }, { at: now + REPEAT_MS, tags });
  }

  /** Gathers what has fallen due. It stays bounded however long the CDN is away. */
  advance(now: number): void {
    for (const { at, tags, through } of this.scheduled) {
      if (at > now) continue;
      for (const tag of tags) this.due.add(tag);
      this.through = through ?? this.through;
    }
    this.scheduled = this.scheduled.filter(({ at }) => at > now);
    if (this.due.size > MAX_DUE_TAGS) this.due = new Set([EVERYTHING]);
  }

  take(): { tags: ReadonlySet<string>; through: Cursor | undefined } {
    const { due: tags, through } = this;
    this.due = new Set();
    return { tags, through };
  }
}
