import type { EngineStatus } from '../engine/engine.js';
import type { ShapeReport } from '../pool/shapes.js';
import type { Verdict } from './audit.js';
import type { Forecast } from './tuning/forecast.js';
import { STEP_MS, type Steps } from './history.js';
import type { MemoryUse, OperatorRedis } from './redis.js';
import type { TrafficShare } from './tuning/simulations.js';

export interface Replica extends EngineStatus {
  readonly name: string;
  /** When it last reported. */
  readonly at: number;
  readonly watchedSeconds: number;
  /** The CDNs that purges do not reach. */
  readonly failingPurges: readonly string[];
}

/** One replica's figures. It holds no key, tag or value. */
export interface Snapshot {
  readonly replica: Replica;
  /** The salt of its fingerprints, so that any replica can purge by one. */
  readonly salt: string;
  readonly statements: readonly ShapeReport[];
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

/** The number changes with the shape of a snapshot. */
const keyIn = (namespace: string) => `${namespace}:replicas:3`;

/** Its last report is too old to say anything of its health. */
export const isSilent = ({ at }: Replica) => Date.now() - at > SILENT_AFTER_MS;

/** Replicas leave their snapshots in Redis, so that any of them can report for all. */
export class Replicas implements TrafficShare {
  multiple = 1;
  private readonly lately = { own: 0, all: 0 };
  private renewAt = 0;
  private readsSoFar: number | undefined;

  constructor(private readonly redis: Pick<OperatorRedis, 'ask'>) {}

  async publish(snapshot: Snapshot): Promise<void> {
    await this.redis.ask(async ({ client, namespace }) => {
      const key = keyIn(namespace);
      const added = await client.hset(key, snapshot.replica.name, JSON.stringify(snapshot));
      if (!added && Date.now() < this.renewAt) return;
      this.renewAt = Date.now() + FORGOTTEN_AFTER_MS / 2;
      await client.pexpire(key, FORGOTTEN_AFTER_MS);
    });
  }

  /** A replica that shuts down is not one that has gone silent. */
  async leave(name: string): Promise<void> {
    await this.redis.ask(({ client, namespace }) => client.hdel(keyIn(namespace), name));
  }

  /** Adds a step's reads to a shared counter, whose rise shows how many the others made. */
  async compareReads(reads: number): Promise<void> {
    if (reads === 0) return;
    const { lately, readsSoFar: before } = this;
    const [total] =
      (await this.redis.ask(({ client, namespace }) => {
        const key = `${keyIn(namespace)}:reads`;
        return Promise.all([client.incrby(key, reads), client.pexpire(key, FORGOTTEN_AFTER_MS)]);
      })) ?? [];
    this.readsSoFar = total;
    const rise = total === undefined || before === undefined ? 0 : total - before;
    lately.own = lately.own * FADE + reads;
    lately.all = lately.all * FADE + Math.max(reads, rise);
    this.multiple = lately.all / lately.own;
  }

  /** Undefined if there is no Redis to ask. It forgets the replicas that have long been silent. */
  others(ownName: string): Promise<Snapshot[] | undefined> {
    return this.redis.ask(async ({ client, namespace }) => {
      const key = keyIn(namespace);
      const all = (await client.hvals(key)).map((text) => JSON.parse(text) as Snapshot);
      const gone = all.filter(({ replica }) => Date.now() - replica.at > FORGOTTEN_AFTER_MS);
      if (gone.length > 0) await client.hdel(key, ...gone.map(({ replica }) => replica.name));
      return all.filter((one) => one.replica.name !== ownName && !gone.includes(one));
    });
  }
}
