import { within } from '../common/clock.js';
import { isCluster, type RedisClient } from '../redis/client.js';

const WAIT_MS = 500;

export interface MemoryUse {
  readonly bytes: number;
  /** 0 if there is no limit. */
  readonly limitBytes: number;
  readonly evictions: number;
}

export interface RedisConnection {
  readonly client: RedisClient;
  /** Begins the keys of this app and this database. */
  readonly namespace: string;
  tokenKey(tag: string): string;
}

/** The operator's commands. Unlike a request's, they may fail without opening the breaker. */
export class OperatorRedis {
  /** `connection` gives nothing while Redis is absent or not trusted. */
  constructor(private readonly connection: () => RedisConnection | undefined) {}

  async ask<T>(send: (connection: RedisConnection) => Promise<T>): Promise<T | undefined> {
    const connection = this.connection();
    return connection && within(WAIT_MS, send(connection)).catch(() => undefined);
  }

  /** Summed over the shards. */
  memoryUse(): Promise<MemoryUse | undefined> {
    return this.ask(async ({ client }) => {
      const masters = isCluster(client) ? client.nodes('master') : [client];
      const infos = await Promise.all(masters.map((master) => master.info()));
      const total = (name: string) =>
        infos.reduce((sum, info) => sum + Number(info.match(`\n${name}:(\\d+)`)?.[1] ?? 0), 0);
      return {
        bytes: total('used_memory'),
        limitBytes: total('maxmemory'),
        evictions: total('evicted_keys'),
      };
    });
  }

  /** A tag has a token from the time that a replica loads an entry under it, until a write. */
  async withTokens(tags: readonly string[]): Promise<string[]> {
    const found = await this.ask((redis) =>
      Promise.all(tags.map((tag) => redis.client.exists(redis.tokenKey(tag)))),
    );
    return tags.filter((_, index) => found?.[index]);
  }
}
