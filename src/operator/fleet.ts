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
  readonly counts: {
    readonly fields: Record<string, Forecast>;
    readonly steps: Steps;
    readonly audits: Record<Verdict, number>;
    readonly memory: MemoryUse;
    readonly backlog: number;
  };
}

const SILENCE_MS = 5 * STEP_MS;
/** How much a step's reads still count one step later. */
const FADE = 0.9;

/** Replicas leave their snapshots in Redis, so that any of them can report for all. */
export class Fleet implements Sharing {
  multiple = 1;
  private readonly lately = { own: 0, all: 0 };
  private readsSoFar: number | undefined;
  private readonly key: string;

  constructor(private readonly engine: Engine) {
    // The number changes with the shape of a snapshot.
    this.key = `${engine.prefix}:replicas:2`;
  }

  async publish(snapshot: Snapshot): Promise<void> {
    const { key } = this;
    await askRedis(this.engine, (client) =>
      Promise.all([
        client.hset(key, snapshot.replica.name, JSON.stringify(snapshot)),
        client.pexpire(key, SILENCE_MS),
      ]),
    );
  }

  /** Adds a step's reads to a shared counter, whose rise shows how many the others made. */
  async compareReads(reads: number): Promise<void> {
    const { lately, readsSoFar: before } = this;
    const key = `${this.key}:reads`;
    const [total] =
      (await askRedis(this.engine, (client) =>
        Promise.all([client.incrby(key, reads), client.pexpire(key, SILENCE_MS)]),
      )) ?? [];
    this.readsSoFar = total;
    const rise = total === undefined || before === undefined ? 0 : total - before;
    lately.own = lately.own * FADE + reads;
    lately.all = lately.all * FADE + Math.max(reads, rise);
    this.multiple = lately.own > 0 ? lately.all / lately.own : 1;
  }

  /** Undefined if there is no Redis to ask. It forgets the replicas that have gone silent. */
  others(ownName: string): Promise<Snapshot[] | undefined> {
    return askRedis(this.engine, async (client) => {
      const all = (await client.hvals(this.key)).map((text) => JSON.parse(text) as Snapshot);
      const silent = all.filter(({ replica }) => Date.now() - replica.at > SILENCE_MS);
      if (silent.length > 0)
        await client.hdel(this.key, ...silent.map(({ replica }) => replica.name));
      return all.filter((one) => one.replica.name !== ownName && !silent.includes(one));
    });
  }
}
