import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Engine } from '../../engine/engine.js';

/** What Apollo puts before each hash. */
const APOLLO_PREFIX = 'apq:';
const KEY = /^apq:[\da-f]{64}$/;
const MEMORY_CHARACTERS = 8 * 2 ** 20;
const OVERHEAD_CHARACTERS = 200;
/** Anyone may register a query, so a larger one stays with the replica that received it. */
const MAX_SHARED_CHARACTERS = 64 * 1024;
const REDIS_SECONDS = 24 * 60 * 60;

const keyOf = (text: string) => APOLLO_PREFIX + hash('sha256', text);

/**
 * Apollo's store of automatic persisted queries: memory, then Redis. If neither has a text, the
 * client sends it again, so losing one fails nothing.
 */
export class PersistedQueries {
  private readonly texts = new LRUCache<string, string>({
    maxSize: MEMORY_CHARACTERS,
    sizeCalculation: (text) => text.length + OVERHEAD_CHARACTERS,
  });

  constructor(private readonly engine: Pick<Engine, 'tryRedis' | 'namespace'>) {}

  /** The text, if this replica has it in memory. */
  known(sha256: string): string | undefined {
    return this.texts.get(APOLLO_PREFIX + sha256);
  }

  async get(key: string): Promise<string | undefined> {
    const known = this.texts.get(key);
    if (known !== undefined || !KEY.test(key)) return known;
    const text = await this.engine.tryRedis((redis) => redis.get(this.redisKey(key)));
    if (!text || keyOf(text) !== key) return undefined;
    this.texts.set(key, text);
    return text;
  }

  async set(key: string, text: string): Promise<void> {
    this.texts.set(key, text);
    if (text.length > MAX_SHARED_CHARACTERS) return;
    await this.engine.tryRedis((redis) => redis.set(this.redisKey(key), text, 'EX', REDIS_SECONDS));
  }

  async delete(key: string): Promise<void> {
    this.texts.delete(key);
    await this.engine.tryRedis((redis) => redis.del(this.redisKey(key)));
  }

  private redisKey(key: string): string {
    return `${this.engine.namespace}:${key}`;
  }
}
