import type { Clock } from '../common/clock.js';
import type { Listing } from '../redis/log.js';

/** How long a writer waits for a lease that it has seen listed, by its own monotonic clock. */
export const LEASE_MS = 130;
/** How long the holder uses it. The rest is a margin for clocks that run at different rates. */
export const HELD_MS = LEASE_MS * 0.9;

export interface Renewal extends Listing {
  readonly until: number;
  readonly untilByWallClock: number;
}

/**
 * This replica's right to answer from memory without reading the log. While it holds, no writer
 * answers before this replica has applied its record.
 */
export class Lease {
  private holder: string | undefined;
  private serial = 0;
  private granted: Renewal | undefined;

  constructor(
    private readonly replica: string,
    private readonly clock: Clock,
  ) {}

  /** The monotonic clock may stop while the machine is suspended, and the wall clock may go back. */
  holds(now: number): boolean {
    const { granted } = this;
    return !!granted && now < granted.untilByWallClock && this.clock.monotonic() < granted.until;
  }

  /**
   * Call it before the request is sent. Counted from the reply, this could happen:
   *
   * 1. Redis lists the lease, and the reply is held up.
   * 2. A writer sees the lease, waits until it has lapsed, and answers.
   * 3. The reply arrives, and this replica begins a lease that nobody waits for.
   */
  request(): Renewal {
    this.serial++;
    // A new name for each tenure, so that a late command of an old one cannot touch this one.
    this.holder ??= `${this.replica}/${this.serial}`;
    return {
      holder: this.holder,
      serial: String(this.serial),
      until: this.clock.monotonic() + HELD_MS,
      untilByWallClock: this.clock.now() + HELD_MS,
    };
  }

  /** Call it after applying the records in the reply, whose writers did not see this renewal. */
  grant(renewal: Renewal): void {
    if (renewal.holder === this.holder) this.granted = renewal;
  }

  /** Gives the name that may still be listed. */
  end(): string | undefined {
    const { holder } = this;
    this.holder = this.granted = undefined;
    return holder;
  }

  /** Whether a listed name is this replica's, now or in an earlier tenure. */
  readonly isOwn = (holder: string): boolean => holder.startsWith(`${this.replica}/`);
}
