import type { Dependent } from '../freshness/invalidations.js';
import { nonce } from '../common/nonce.js';
import { SegmentedLru } from '../common/segmented-lru.js';
import type { Observer, Usage } from '../operator/observer.js';
import type { CacheRequest, Validity } from './operation.js';
import type { Runtime } from './runtime.js';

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
  wasHit: boolean;
  /** The headers of a hit, made once and used until `headersUntil`. */
  headers: string[] | undefined;
  headersUntil: number;
}

/** Stands where a shared answer would, and says under what name each caller's own is kept. */
interface PerCaller {
  readonly name: string;
  readonly bytes: number;
}

const OVERHEAD_BYTES = 700;
const BYTES_PER_TAG = 48;
/** The share of doubtful answers that is kept. A request that recurs soon gets in all the same. */
const ADMITTED_SHARE = 1 / 8;

/** Finished responses, kept until a tag that they read is invalidated or a part is due. */
export class Memo {
  readonly answers: SegmentedLru<KeptAnswer | PerCaller>;
  private full = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly observer: Observer,
  ) {
    const { memoryBytes, events } = runtime.engine;
    this.answers = new SegmentedLru(memoryBytes / 4, () => {
      this.full = true;
      events.emit('evicted', 'responses');
    });
    events.on('cleared', () => {
      this.answers.clear();
      this.full = false;
    });
  }

  /** An answer that never read the caller serves everyone; any other, only its own caller. */
  find(key: string, context: object, now: number): KeptAnswer | undefined {
    let kept = this.answers.get(key);
    if (kept && 'name' in kept) {
      const own = this.callerKey(kept, context);
      kept = own === undefined ? undefined : this.answers.get(own);
    }
    if (!kept || 'name' in kept || now >= kept.refreshAt) return undefined;
    if (!this.runtime.engine.invalidations.isCurrent(kept)) return undefined;
    kept.wasHit = true;
    return kept;
  }

  /** With a context, the answer is kept for that caller alone. */
  keep(
    requestKey: string,
    context: object | undefined,
    { body, contentType, validity }: Answer,
    request: CacheRequest,
  ): void {
    if (!validity) return;
    const key = context ? this.callerKey(this.perCaller(requestKey), context) : requestKey;
    if (key === undefined || !this.admits(key)) return;
    const { tags } = validity;
    const { sequence, refreshAt } = request.reading;
    const kept: KeptAnswer = {
      body,
      contentType,
      validity,
      tags,
      currentAt: sequence,
      refreshAt,
      bytes: OVERHEAD_BYTES + key.length + body.length + tags.length * BYTES_PER_TAG,
      usage: this.observer.usageOf(request),
      wasHit: false,
      headers: undefined,
      headersUntil: 0,
    };
    if (this.runtime.engine.invalidations.isCurrent(kept)) this.answers.set(key, kept);
  }

  /** Answers that are kept and never used are costly garbage, and each collection delays requests. */
  private admits(key: string): boolean {
    const previous = this.answers.peek(key);
    const isPromising = previous ? 'name' in previous || previous.wasHit : !this.full;
    return isPromising || this.runtime.engine.clock.random() < ADMITTED_SHARE;
  }

  private perCaller(key: string): PerCaller {
    const known = this.answers.peek(key);
    if (known && 'name' in known) return known;
    const marker = { name: nonce(), bytes: OVERHEAD_BYTES + key.length };
    this.answers.set(key, marker);
    return marker;
  }

  // Request keys begin with a digit, so no request can be written to look like a caller's key.
  private callerKey({ name }: PerCaller, context: object): string | undefined {
    const caller = this.runtime.callerKey(context);
    return caller === undefined ? undefined : `@${name} ${caller}`;
  }
}
