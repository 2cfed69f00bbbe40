import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Inspectable } from '../inspectable.js';
import type { CacheRequest } from '../request.js';

/** What is remembered with a kept response, to account for its later hits. */
export type Usage = undefined;

export type OperatorOptions = Record<string, never>;

/** Watches the traffic for the metrics, the tuning advice and the audit. */
export class Observer {
  constructor(readonly cache: Inspectable) {}

  start(): void {}

  stop(): void {}

  /** The operator's pages. The listener returns true if the path was one of them. */
  operator(
    _options: OperatorOptions,
  ): (request: IncomingMessage, response: ServerResponse) => boolean {
    return () => false;
  }

  /** A traced request skips the memo, goes through Apollo, and is never kept. */
  wantsTrace(_header: (name: string) => string | undefined): boolean {
    return false;
  }

  /** The entries to add to a traced response's `extensions`. */
  trace(_request: CacheRequest): Record<string, unknown> {
    return {};
  }

  /** Called once for each executed operation. `arrivedAt` is from `performance.now()`. */
  executed(_request: CacheRequest, _arrivedAt: number): Usage {
    return undefined;
  }

  /** Called for each memo hit, so it must cost next to nothing. */
  hit(_usage: Usage, _arrivedAt: number): void {}
}
