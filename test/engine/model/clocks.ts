import type { Clock } from '../../../src/common/clock.js';
import type { TestClock } from '../clock.js';

/** One replica's view of the true time: its clocks drift, jump and stop, and its process freezes. */
export class ReplicaClock implements Clock {
  /** How far the wall clock has been set from the true time. */
  offset = 0;
  private lostMs = 0;
  private frozen:
    | { at: number; suspended: boolean; thawed: Promise<void>; thaw(): void }
    | undefined;

  constructor(
    private readonly truth: TestClock,
    private readonly rate: number,
  ) {}

  now = () => this.truth.now() + this.offset;
  monotonic = () => (this.truth.now() - this.lostMs) * this.rate;
  lull = async () => {};
  random = () => 0;

  sleep = async (ms: number, signal?: AbortSignal) => {
    await this.truth.sleep(Math.ceil(ms / this.rate), signal);
    while (this.frozen) await this.frozen.thawed;
  };

  get isFrozen() {
    return this.frozen !== undefined;
  }

  /** On a machine that is `suspended`, the monotonic clock stops too. */
  freeze(suspended: boolean) {
    if (this.frozen) return;
    let thaw!: () => void;
    const thawed = new Promise<void>((resolve) => (thaw = resolve));
    this.frozen = { at: this.truth.now(), suspended, thawed, thaw };
  }

  thaw() {
    if (this.frozen?.suspended) this.lostMs += this.truth.now() - this.frozen.at;
    this.frozen?.thaw();
    this.frozen = undefined;
  }
}
