import { LRUCache } from 'lru-cache';
import type { Runtime } from '../runtime.js';

/** Apollo's store of automatic persisted queries. */
export class PersistedQueries {
  private readonly texts = new LRUCache<string, string>({ max: 1000 });

  constructor(readonly runtime: Runtime) {}

  async get(key: string): Promise<string | undefined> {
    return this.texts.get(key);
  }

  async set(key: string, text: string): Promise<void> {
    this.texts.set(key, text);
  }

  async delete(key: string): Promise<void> {
    this.texts.delete(key);
  }
}
