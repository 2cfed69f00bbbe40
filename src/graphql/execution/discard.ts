import { isPromise } from 'node:util/types';
import type { Shape } from './plan.js';

// When a list fails part-way, nobody waits for its other items. One that rejected later would be an
// unhandled rejection, which ends the process. Nothing here may hide the list's own error.
// Other thenables are left alone, since asking a lazy one, such as Prisma's, would start its query.

export const isIterable = (value: unknown): value is Iterable<unknown> =>
  typeof value === 'object' &&
  typeof (value as Iterable<unknown> | null)?.[Symbol.iterator] === 'function';

const ignore = () => undefined;

/** Handles the rejection of a value, and of those within it if `shape` says that it is a list. */
export function discard(value: unknown, shape?: Shape): void {
  try {
    if (shape?.kind !== 'list') {
      if (isPromise(value)) value.then(undefined, ignore);
    } else if (isPromise(value)) {
      value.then((list) => discard(list, shape), ignore);
    } else if (isIterable(value)) {
      discardRest(value[Symbol.iterator](), shape.of);
    }
  } catch {
    // See above.
  }
}

export function discardRest(items: Iterator<unknown>, shape: Shape): void {
  try {
    for (let step = items.next(); !step.done; step = items.next()) discard(step.value, shape);
  } catch {
    close(items);
  }
}

export function close(items: Iterator<unknown>): void {
  try {
    discard(items.return?.());
  } catch {
    // See above.
  }
}
