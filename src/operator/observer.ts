import type { Inspectable } from './inspectable.js';
import type { Operation } from '../graphql/operation.js';
import { Access, type Header } from './access.js';
import { createListener, type OperatorListener } from './routes.js';
import { traceOf } from './trace.js';
import type { Footprint } from './traffic.js';
import { Watch, type WatchOptions } from './watch.js';

/** What is remembered with a kept response, to account for its later hits. */
export type Usage = Footprint | undefined;

export interface OperatorOptions extends WatchOptions {
  /** What operators send as a bearer token. Without it or `local`, nothing is watched or served. */
  token?: string;
  /** With no token, admits this machine's own users. Only for a server that listens on loopback. */
  local?: boolean;
}

/** Watches the traffic for the metrics, the tuning advice and the audit, once an operator asks. */
export class Observer {
  watch: Watch | undefined;
  private access: Access | undefined;
  private running = false;

  constructor(readonly cache: Inspectable) {}

  start(): void {
    this.running = true;
    this.watch?.start();
  }

  stop(): void {
    this.running = false;
    this.watch?.stop();
  }

  /** The operator's pages. The listener returns true if the path was one of them. */
  operator({ token, local = false, ...options }: OperatorOptions): OperatorListener {
    if (this.watch) throw new TypeError('Expected one call of operator(); share its listener.');
    if (!token && !local) return () => false;
    this.access = new Access(token || undefined);
    this.watch = new Watch(this.cache, options);
    if (this.running) this.watch.start();
    return createListener(this.watch, this.access);
  }

  /** A traced request skips the memo, goes through Apollo, and is never kept. */
  wantsTrace(header: Header): boolean {
    return this.access?.admitsTrace(header) ?? false;
  }

  /** The entries to add to a traced response's `extensions`. */
  trace(request: Operation): Record<string, unknown> {
    return this.watch
      ? { cache: traceOf(request, this.watch.privacy, this.cache.engine.clock.now()) }
      : {};
  }

  /** Called once for each executed operation. */
  executed(request: Operation): void {
    const { watch } = this;
    if (!watch) return;
    watch.metrics.latencies.answered(request.outcome, request.arrivedAt);
    watch.audit.executed(request);
    watch.traffic.executed(request);
  }

  usageOf(request: Operation): Usage {
    return this.watch?.traffic.footprintOf(request);
  }

  /** Called for each memo hit, so it must cost next to nothing. */
  hit(usage: Usage, arrivedAt: number): void {
    const { watch } = this;
    if (!watch || !usage) return;
    watch.metrics.latencies.answered('HIT', arrivedAt);
    watch.traffic.hit(usage, this.cache.engine.clock.now());
    if (watch.audit.due) watch.audit.hit(usage);
  }
}
