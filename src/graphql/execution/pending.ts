import type { Pace } from './pace.js';

// graphql-js chains about five promises for each field that waits. The classes here stand for the
// links of that chain, and cost far less: each has one listener, and passes a value on at once.
//
// An error is another matter. When two fields fail, the number of microtasks that each error takes
// on its way up decides which is reported first, or at all. So from a run's first error on, each
// link takes one microtask, as the promise that it stands for would.

interface Listener {
  receive(failed: boolean, outcome: unknown, key: Key): void;
}

type Key = string | number;

const RESOLVED = Promise.resolve();

/** A value that is not complete yet. As a listener, it passes on what it hears. */
export class Pending implements Listener {
  private listener: Listener | undefined;
  private key: Key = 0;

  constructor(protected readonly pace: Pace) {}

  tell<L extends Listener>(listener: L, key: Key = 0): L {
    this.listener = listener;
    this.key = key;
    return listener;
  }

  receive(failed: boolean, outcome: unknown, _key?: Key): void {
    this.settle(failed, outcome);
  }

  protected settle(failed: boolean, outcome: unknown): void {
    const { pace, listener } = this;
    if (pace.isStopped) return;
    if (failed) pace.isStepwise = true;
    // There is no listener yet if a thenable has called back at once, and none ever if its list failed.
    if (listener && !pace.isStepwise) listener.receive(failed, outcome, this.key);
    else void RESOLVED.then(() => this.listener?.receive(failed, outcome, this.key));
  }
}

/** Stands for `.then(next)`. */
export class Then extends Pending {
  constructor(
    pace: Pace,
    private readonly next: (value: unknown) => unknown,
  ) {
    super(pace);
  }

  /** Listens to a promise of the app's. */
  follow(promise: PromiseLike<unknown>): this {
    promise.then(
      (value) => this.arrive(false, value),
      (error: unknown) => this.arrive(true, error),
    );
    this.pace.beginWait();
    return this;
  }

  private arrive(failed: boolean, outcome: unknown): void {
    this.receive(failed, outcome);
    this.pace.endWait();
  }

  override receive(failed: boolean, outcome: unknown): void {
    if (failed) return this.settle(true, outcome);
    let result: unknown;
    try {
      result = this.next(outcome);
    } catch (error) {
      return this.settle(true, error);
    }
    if (result instanceof Pending)
      result.tell({ receive: (hasFailed, value) => this.settle(hasFailed, value) });
    else this.settle(false, result);
  }
}

/** Stands for `.catch(recover)`. */
export class Catch extends Pending {
  constructor(
    pace: Pace,
    private readonly recover: (error: unknown) => unknown,
  ) {
    super(pace);
  }

  override receive(failed: boolean, outcome: unknown): void {
    if (!failed) return this.settle(false, outcome);
    let recovered: unknown;
    try {
      recovered = this.recover(outcome);
    } catch (error) {
      return this.settle(true, error);
    }
    this.settle(false, recovered);
  }
}

/** Stands for `Promise.all`: it fills the gaps in an object or a list, or fails with the first. */
export class All extends Pending {
  private gaps = 0;
  private hasFailed = false;

  constructor(
    pace: Pace,
    private readonly results: object,
  ) {
    super(pace);
  }

  add(key: Key, part: Pending): this {
    this.gaps++;
    return part.tell(this, key);
  }

  override receive(failed: boolean, outcome: unknown, key: Key): void {
    if (this.hasFailed) return;
    if (failed) {
      this.hasFailed = true;
      return this.settle(true, outcome);
    }
    (this.results as Record<Key, unknown>)[key] = outcome;
    if (--this.gaps === 0) this.settle(false, this.results);
  }
}

/** Stands for `.finally(() => { throw error })`. */
export class FailAfter extends Pending {
  constructor(
    pace: Pace,
    private readonly error: unknown,
  ) {
    super(pace);
  }

  override receive(): void {
    this.settle(true, this.error);
  }
}
