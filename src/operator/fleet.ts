import type { Engine, EngineStatus } from '../engine/engine.js';
import type { Verdict } from './audit.js';
import type { Forecast } from './forecast.js';
import { STEP_MS, type Steps } from './history.js';
import { askRedis, type MemoryUse } from './redis-stats.js';
import type { Sharing } from './trials.js';

export interface Replica extends EngineStatus {
  readonly name: string;
  /** When it last reported. */
  readonly at: number;
  readonly watchedSeconds: number;
}

/** One replica's figures. It holds no key, tag or value. */
export interface Snapshot {
  readonly replica: Replica;
  /** The salt of its fingerprints, so that any replica can purge by one. */
  readonly salt: string;
  readonly counts: {
    readonly fields: Record<string, Forecast>;
    readonly steps: Steps;
    readonly audits: Record<Verdict, number>;
    readonly memory: MemoryUse;
    readonly backlog: number;
  };
}

const SILENT_AFTER_MS = 3 * STEP_MS;
const FORGOTTEN_AFTER_MS = 60_000;
/** How much a step's reads still count one step later. */
const FADE = 0.9;

/** Its last report is too old to say anything of its health. */
export const isSilent = ({ at }: Replica) => Date.now() - at > SILENT_AFTER_MS;

/** Replicas leave their snapshots in Redis, so that any of them can report for all. */
export class Fleet implements Sharing {
  multiple = 1;
  private readonly lately = { own: 0, all: 0 };
  private renewAt = 0;
  private readsSoFar: number | undefined;
  private readonly key: string;

  constructor(private readonly engine: Engine) {
    // The number changes with the shape of a snapshot.
    this.key = `${engine.prefix}:replicas:3`;
  }

  async publish(snapshot: Snapshot): Promise<void> {
    await askRedis(this.engine, async (client) => {
      const added = await client.hset(this.key, snapshot.replica.name, JSON.stringify(snapshot));
      if (!added && Date.now() < this.renewAt) return;
      this.renewAt = Date.now() + FORGOTTEN_AFTER_MS / 2;
      await client.pexpire(this.key, FORGOTTEN_AFTER_MS);
    });
  }

  /** A replica that shuts down is not one that has gone silent. */
  async leave(name: string): Promise<void> {
    await askRedis(this.engine, (client) => client.hdel(this.key, name));
  }

  /** Adds a step's reads to a shared counter, whose rise shows how many the others made. */
  async compareReads(reads: number): Promise<void> {
    if (reads === 0) return;
    const { lately, readsSoFar: before } = this;
    const key = `${this.key}:reads`;
    const [total] =
      (await askRedis(this.engine, (client) =>
        Promise.all([client.incrby(key, reads), client.pexpire(key, FORGOTTEN_AFTER_MS)]),
      )) ?? [];
    this.readsSoFar = total;
    const rise = total === undefined || before === undefined ? 0 : total - before;
    lately.own = lately.own * FADE + reads;
    lately.all = lately.all * FADE + Math.max(reads, rise);
    this.multiple = lately.own > 0 ? lately.all / lately.own : 1;
  }

  /** Undefined if there is no Redis to ask. It forgets the replicas that have long been silent. */
  others(ownName: string): Promise<Snapshot[] | undefined> {
    return askRedis(this.engine, async (client) => {
      const all = (await client.hvals(this.key)).map((text) => JSON.parse(text) as Snapshot);
      const gone = all.filter(({ replica }) => Date.now() - replica.at > FORGOTTEN_AFTER_MS);
      if (gone.length > 0) await client.hdel(this.key, ...gone.map(({ replica }) => replica.name));
      return all.filter((one) => one.replica.name !== ownName && !gone.includes(one));
    });
  }
}
