import type { Pace } from './pace.js';

type Key = string | number;

interface Listener {
  receive(failed: boolean, outcome: unknown, key: Key): void;
}

/**
 * A value that is not complete yet. It stands for a chain of promises in graphql-js, and costs far
 * less: it has one listener, and passes its value on at once.
 *
 * An error is another matter. When two fields fail, the number of microtasks that each error takes
 * on its way up decides which is reported first, or at all. So from a run's first error on, an
 * outcome takes one microtask for each promise of that chain.
 */
export class Pending implements Listener {
  /** Turns an error into a value, or throws, as the callback of `.catch` does. */
  recover: ((error: unknown) => unknown) | undefined;
  /** What to fail with in the end, whatever the outcome. */
  failure: { readonly error: unknown } | undefined;
  private listener: Listener | undefined;
  private key: Key = 0;
  private gaps = 0;

  /** With `results`, it is an object or a list that has gaps to fill, as under `Promise.all`. */
  constructor(
    private readonly pace: Pace,
    private readonly results?: object,
  ) {}

  /** `promise.then(next)`, for a promise of the app's. */
  static after(pace: Pace, promise: PromiseLike<unknown>, next: (value: unknown) => unknown) {
    const pending = new Pending(pace);
    promise.then(
      (value) => {
        pending.continueWith(next, value);
        pace.endWait();
      },
      (error: unknown) => {
        pending.settle(true, error);
        pace.endWait();
      },
    );
    pace.beginWait();
    return pending;
  }

  /** `this.then(next)`. */
  chain(next: (value: unknown) => unknown): Pending {
    const pending = new Pending(this.pace);
    this.tell({
      receive: (failed, outcome) =>
        failed ? pending.settle(true, outcome) : pending.continueWith(next, outcome),
    });
    return pending;
  }

  /** Takes the outcome of `next(value)`, which may be pending in its turn. */
  continueWith(next: (value: unknown) => unknown, value?: unknown): void {
    let result: unknown;
    try {
      result = next(value);
    } catch (error) {
      return this.settle(true, error);
    }
    if (result instanceof Pending) result.tell(this);
    else this.settle(false, result);
  }

  waitFor(key: Key, part: Pending): this {
    this.gaps++;
    part.tell(this, key);
    return this;
  }

  tell(listener: Listener, key: Key = 0): void {
    this.listener = listener;
    this.key = key;
  }

  receive(failed: boolean, outcome: unknown, key: Key): void {
    const { results } = this;
    if (!results) return this.settle(failed, outcome);
    if (this.gaps === 0) return;
    if (failed) {
      // The first failure settles it, and the other parts are ignored.
      this.gaps = 0;
      return this.settle(true, outcome);
    }
    (results as Record<Key, unknown>)[key] = outcome;
    if (--this.gaps === 0) this.settle(false, results);
  }

  private settle(failed: boolean, outcome: unknown): void {
    const { pace, listener } = this;
    if (pace.isStopped) return;
    if (failed) pace.isStepwise = true;
    // There is no listener yet if a thenable has called back at once, and none ever if its list failed.
    if (listener && !pace.isStepwise) listener.receive(false, outcome, this.key);
    else void this.settleStepwise(failed, outcome);
  }

  private async settleStepwise(failed: boolean, outcome: unknown): Promise<void> {
    await MICROTASK;
    // graphql-js takes a step to make an object of its fields' values.
    if (this.results && !Array.isArray(this.results)) await MICROTASK;
    if (this.failure) {
      [failed, outcome] = [true, this.failure.error];
      await MICROTASK;
    }
    if (this.recover) {
      try {
        if (failed) [failed, outcome] = [false, this.recover(outcome)];
      } catch (error) {
        outcome = error;
      }
      await MICROTASK;
    }
    if (!this.pace.isStopped) this.listener?.receive(failed, outcome, this.key);
  }
}

const MICROTASK = Promise.resolve();
