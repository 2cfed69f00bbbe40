import type { Dependent } from '../../cache/invalidations.js';
import { SegmentedLru } from '../../cache/segmented-lru.js';
import type { Usage } from '../observe/observer.js';
import type { Validity } from '../request.js';
import type { Runtime } from '../runtime.js';

/** A finished response. Its body is UTF-8 bytes in a latin1 string, which Node sends in one write. */
export interface Answer {
  readonly body: string;
  readonly contentType: string;
  readonly validity: Validity | undefined;
}

export interface KeptAnswer extends Answer, Dependent {
  readonly refreshAt: number;
  readonly bytes: number;
  readonly usage: Usage;
  /** The headers of a hit, made once and used until `headersUntil`. */
  headers: string[] | undefined;
  headersUntil: number;
}

const OVERHEAD_BYTES = 700;
const BYTES_PER_TAG = 48;

/** Finished responses, kept until a tag that they read is invalidated or a part is due. */
export class Memo {
  readonly answers: SegmentedLru<KeptAnswer>;

  constructor(private readonly runtime: Runtime) {
    const { memoryBytes, events } = runtime.engine;
    this.answers = new SegmentedLru(memoryBytes / 2, () => events.emit('evicted', 'responses'));
  }

  /** An answer that never read the caller serves everyone; any other, only its own caller. */
  find(key: string, context: object, now: number): KeptAnswer | undefined {
    return this.usable(key, now) ?? this.usable(this.privateKey(key, context), now);
  }

  keep(
    key: string,
    context: object | undefined,
    { body, contentType, validity }: Answer,
    { sequence, refreshAt }: { sequence: number; refreshAt: number },
    usage: Usage,
  ): void {
    if (!validity) return;
    const { tags } = validity;
    const bytes = OVERHEAD_BYTES + 2 * key.length + body.length + tags.length * BYTES_PER_TAG;
    const kept = {
      body,
      contentType,
      validity,
      tags,
      currentAt: sequence,
      refreshAt,
      bytes,
      usage,
      headers: undefined,
      headersUntil: 0,
    };
    if (!this.runtime.engine.invalidations.isCurrent(kept)) return;
    this.answers.set(context ? this.privateKey(key, context) : key, kept);
  }

  private usable(key: string, now: number): KeptAnswer | undefined {
    const kept = this.answers.get(key);
    return kept && now < kept.refreshAt && this.runtime.engine.invalidations.isCurrent(kept)
      ? kept
      : undefined;
  }

  // Shared keys begin with a digit, so no request can be written to look like a private key.
  private privateKey(key: string, context: object): string {
    return `@${this.runtime.callerKey(context)}|${key}`;
  }
}
