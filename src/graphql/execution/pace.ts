/**
 * Cost is counted as values arrive. With no bound on the promises that are out, nested pages would
 * ask the database for every row of the next level before the first had been counted.
 */
const MAX_WAITING = 5000;

/** How one run's pending values move on. */
export class Pace {
  /** Whether outcomes take as many microtasks as in graphql-js. They do from the first error on. */
  isStepwise = false;
  /** Whether the run has been answered early, so that nothing need move at all. */
  isStopped = false;
  private waiting = 0;
  private readonly deferred: (() => void)[] = [];

  constructor(private readonly isBounded: boolean) {}

  get isFull(): boolean {
    return this.waiting >= MAX_WAITING && this.isBounded;
  }

  /** Runs `start` once there is room. The newest goes first, which finishes what has been begun. */
  defer(start: () => void): void {
    this.deferred.push(start);
  }

  beginWait(): void {
    this.waiting++;
  }

  endWait(): void {
    this.waiting--;
    while (this.deferred.length > 0 && !this.isFull && !this.isStopped) this.deferred.pop()!();
  }
}
