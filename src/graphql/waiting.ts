import type { ReadSet } from '../engine/read-set.js';

/** An ORM or a DataLoader takes a few ticks to pass a call on. */
const IDLE_TICKS = 8;

const SETTLED = Promise.resolve();

/**
 * Notices a resolver that asks a source of its own, so that `X-Cache` does not say HIT. Work that
 * needs no I/O goes on from tick to tick. An operation that stands still, though it is not waiting
 * for the cache, is waiting for something else.
 */
export function noticeOwnSources(operation: {
  readonly readSet: ReadSet;
  readonly fields: { readonly calls: number };
  readonly finished: boolean;
}): void {
  const { readSet, fields } = operation;
  let progress = -1;
  let idle = 0;

  // A tick that is queued from a microtask runs once all microtasks have.
  const afterMicrotasks = () => process.nextTick(check);
  const schedule = () => void SETTLED.then(afterMicrotasks);
  function resume(): void {
    readSet.onIdle = undefined;
    idle = 0;
    schedule();
  }
  function check(): void {
    if (operation.finished || readSet.queried || readSet.bypassed) return;
    if (readSet.waiting > 0) return void (readSet.onIdle = resume);
    const reached = fields.calls + readSet.reads.length;
    idle = reached === progress ? idle + 1 : 0;
    progress = reached;
    if (idle < IDLE_TICKS) schedule();
    else readSet.bypassed = true;
  }
  schedule();
}
