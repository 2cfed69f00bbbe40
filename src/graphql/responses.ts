import { keyText } from '../common/keys.js';
import { nonce } from '../common/nonce.js';
import { SegmentedLru } from '../common/segmented-lru.js';
import type { Engine } from '../engine/engine.js';
import type { Dependent } from '../freshness/invalidations.js';
import { meets, type Condition } from './context/context-use.js';
import type { RequestHeaders } from './context/headers.js';
import type { ContextRoles } from './context/roles.js';
import type { Operation } from './operation.js';
import type { OperationListener } from './operations.js';
import type { Validity } from './validity.js';

/** A finished response. Each host keeps the body in the form that it sends. */
export interface KeptResponse<Body = unknown> extends Dependent {
  readonly body: Body;
  readonly validity: Validity;
  readonly conditions: readonly Condition[];
  readonly bytes: number;
  /** For the listener, with each hit. */
  readonly usage: unknown;
  wasHit: boolean;
  /** The first request from this time on is executed, which refreshes the parts that are due. */
  dueAt: number;
}

/** Stands where a shared response would, and says under what name each caller's own is kept. */
interface PerCaller {
  readonly name: string;
  readonly bytes: number;
}

const OVERHEAD_BYTES = 700;
const BYTES_PER_TAG = 48;
const ADMITTED_SHARE = 1 / 8;
/** While one request refreshes a response that has not expired, the others hit for this long. */
const REFRESH_MS = 50;

/** Finished responses, kept until a tag that they read is invalidated or a part is due. */
export class ResponseCache {
  readonly store: SegmentedLru<KeptResponse | PerCaller>;
  private full = false;
  /** The first shape of context. Keys leave it out, since most apps have no other. */
  private usualShape: string | undefined;

  constructor(
    private readonly engine: Pick<Engine, 'memoryBytes' | 'events' | 'invalidations' | 'clock'>,
    private readonly roles: ContextRoles,
    private readonly listening: { readonly listener: OperationListener | undefined },
  ) {
    const { memoryBytes, events } = engine;
    this.store = new SegmentedLru(memoryBytes / 4, () => {
      this.full = true;
      events.emit('evicted', 'responses');
    });
    events.on('cleared', () => {
      this.store.clear();
      this.full = false;
    });
  }

  /**
   * `request` is all that the client sent, in any form that begins with a mark of its host. Call it
   * with an admission that is not `unsynced`, and before `begin`.
   */
  find<Body>(request: string, context: object, headers: RequestHeaders, now: number) {
    const { roles } = this;
    let kept = this.store.get(this.keyOf(roles.varyKey(context), roles.shapeOf(context), request));
    if (kept && 'name' in kept) {
      const caller = roles.callerKey(context, headers, now);
      kept = caller === undefined ? undefined : this.store.get(ownKeyOf(kept, caller));
    }
    if (!kept || 'name' in kept) return undefined;
    if (now >= kept.dueAt) {
      kept.dueAt = dueAfter(kept.validity, now);
      return undefined;
    }
    if (!this.engine.invalidations.isCurrent(kept) || !meets(context, kept.conditions)) {
      return undefined;
    }
    kept.wasHit = true;
    return kept as KeptResponse<Body>;
  }

  /**
   * Keeps a finished operation's response, if it may be kept. `perCaller` is for a host whose hits
   * skip code that could depend on the caller. `make` gives the body and its size, or undefined.
   */
  keep<Body>(
    request: string,
    operation: Operation,
    perCaller: boolean,
    make: () => { body: Body; bytes: number } | undefined,
  ): void {
    const { validity, use } = operation;
    if (!validity) return;
    let key = this.keyOf(use.varyKey, use.shape, request);
    if (perCaller || validity.private) {
      if (use.callerKey === undefined) return;
      key = ownKeyOf(this.markPerCaller(key), use.callerKey);
    }
    if (!this.admits(key)) return;
    const { tags, sequence } = validity;
    const dependent = { tags, currentAt: sequence };
    const made = this.engine.invalidations.isCurrent(dependent) && make();
    if (!made) return;
    this.store.set(key, {
      body: made.body,
      validity,
      conditions: use.conditions(),
      tags,
      currentAt: dependent.currentAt,
      bytes: OVERHEAD_BYTES + key.length + made.bytes + tags.length * BYTES_PER_TAG,
      usage: this.listening.listener?.usageOf(operation),
      wasHit: false,
      dueAt: dueAfter(validity, validity.startedAt),
    });
  }

  /**
   * A response that is kept and never used is costly garbage. So if the last one under this key
   * went unused, or there is no room, only one in eight is kept. One that recurs soon gets in.
   */
  private admits(key: string): boolean {
    const previous = this.store.peek(key);
    const isPromising = previous ? 'name' in previous || previous.wasHit : !this.full;
    return isPromising || this.engine.clock.random() < ADMITTED_SHARE;
  }

  /** A prefix has no "@" and no space, so no request can be written to look like another's key. */
  private keyOf(varyKey: string, shape: string, request: string): string {
    const prefix = shape === (this.usualShape ??= shape) ? varyKey : `${varyKey}+${keyText(shape)}`;
    return prefix ? `${prefix} ${request}` : request;
  }

  private markPerCaller(key: string): PerCaller {
    const known = this.store.peek(key);
    if (known && 'name' in known) return known;
    const marker = { name: nonce(), bytes: OVERHEAD_BYTES + key.length };
    this.store.set(key, marker);
    return marker;
  }
}

const dueAfter = ({ refreshAt, expiresAt }: Validity, now: number) =>
  Math.min(Math.max(refreshAt, now + REFRESH_MS), expiresAt);

const ownKeyOf = ({ name }: PerCaller, caller: string) => `@${name} ${caller}`;
