import { Cluster } from 'ioredis';
import { within } from '../common/clock.js';
import type { Engine } from '../engine/engine.js';
import type { RedisClient } from '../redis/client.js';

const WAIT_MS = 500;

export interface MemoryUse {
  readonly bytes: number;
  /** 0 if there is no limit. */
  readonly limitBytes: number;
  readonly evictions: number;
}

/** Unlike a request's commands, these may be refused or slow without opening the breaker. */
export async function askRedis<T>(
  { redis }: Engine,
  send: (client: RedisClient) => Promise<T>,
): Promise<T | undefined> {
  if (!redis?.relay.trusted) return undefined;
  return within(WAIT_MS, send(redis.relay.link.client)).catch(() => undefined);
}

/** Summed over the shards. */
export function readRedisStats(engine: Engine): Promise<MemoryUse | undefined> {
  return askRedis(engine, async (client) => {
    const masters = client instanceof Cluster ? client.nodes('master') : [client];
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
