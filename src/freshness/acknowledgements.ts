import type { Clock } from '../common/clock.js';
import type { LeaseList, Listing } from '../redis/log.js';
import { LEASE_MS } from './lease.js';

/** A record whose writer is waiting to hear from the replicas that hold a lease. */
interface Awaited {
  readonly acknowledgedBy: Set<string>;
  onAcknowledgement?: () => void;
}

/**
 * The writer's side of leases. A lease that is listed was requested before the writer saw it, so
 * it has lapsed one lease after that. No clock but the writer's own is consulted.
 */
export class Acknowledgements {
  private readonly awaited = new Map<string, Awaited>();
  /** When each lease on the latest list lapses, so that a dead holder is waited for only once. */
  private lapses = new Map<string, number>();
  private generation: string | undefined;
  /** When every lease that the list may have lost has lapsed. */
  private lostLapseAt = 0;

  constructor(private readonly clock: Clock) {}

  /** Call it for each new connection: a restart or a failover may leave an older list in place. */
  doubtList(): void {
    this.lostLapseAt = this.clock.monotonic() + LEASE_MS;
  }

  /** Call it before the record is sent, as an acknowledgement may overtake the append's reply. */
  expect(recordNonce: string): void {
    this.awaited.set(recordNonce, { acknowledgedBy: new Set() });
  }

  forget(recordNonce: string): void {
    this.awaited.delete(recordNonce);
  }

  receive(recordNonce: string, holders: readonly string[]): void {
    const awaited = this.awaited.get(recordNonce);
    for (const holder of holders) awaited?.acknowledgedBy.add(holder);
    awaited?.onAcknowledgement?.();
  }

  /** Resolves once no lease can hide the record, and gives those that lapsed in silence. */
  async wait(recordNonce: string, list: LeaseList): Promise<Listing[]> {
    const { clock } = this;
    const awaited = this.awaited.get(recordNonce) ?? { acknowledgedBy: new Set() };
    const { lapses, lostLapseAt } = this.note(list);
    const silent = () => list.listings.filter(({ holder }) => !awaited.acknowledgedBy.has(holder));
    /** The time left of each lease that could still hide the record. */
    const waits = () => {
      const now = clock.monotonic();
      const ends = [lostLapseAt, ...silent().map((one) => lapses.get(nameOf(one)) ?? 0)];
      return ends.map((end) => end - now).filter((ms) => ms > 0);
    };
    // It wakes at the earliest end, since the holders of later ones may have acknowledged by then.
    for (let left = waits(); left.length > 0; left = waits()) {
      await new Promise<void>((resolve) => {
        awaited.onAcknowledgement = () => waits().length === 0 && resolve();
        void clock.sleep(Math.ceil(Math.min(...left))).then(resolve);
      });
    }
    this.forget(recordNonce);
    return silent();
  }

  private note({ generation, listings }: LeaseList) {
    // After a flush or an eviction nobody seems to hold a lease, though some replicas still do.
    if (generation !== this.generation) this.doubtList();
    this.generation = generation;
    const lapseAt = this.clock.monotonic() + LEASE_MS;
    const names = listings.map(nameOf);
    this.lapses = new Map(names.map((name) => [name, this.lapses.get(name) ?? lapseAt]));
    return { lapses: this.lapses, lostLapseAt: this.lostLapseAt };
  }
}

const nameOf = ({ holder, serial }: Listing) => `${holder} ${serial}`;
