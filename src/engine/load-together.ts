import type { Miss } from './miss.js';
import { asError, type Source } from './source.js';

/**
 * Loads the misses of one or more requests in one call, in the async context of the first. If that
 * fails, each request tries again by itself, so that one's bad key is never another's error.
 */
export async function loadTogether<Key>(misses: Miss<Key>[]): Promise<readonly unknown[]> {
  const [source, ...others] = new Set(misses.map((miss) => miss.source));
  const args = misses.map((miss) => miss.argument);
  try {
    return (await misses[0]?.asyncContext.runInAsyncScope(() => source?.load(args, others))) ?? [];
  } catch (error) {
    if (!source || others.length === 0) throw error;
  }
  const values = new Map<Miss<Key>, unknown>();
  const loadApart = async (one: Source<Key>) => {
    const own = misses.filter((miss) => miss.source === one);
    const loaded = await loadTogether(own).catch((error: unknown) => own.map(() => asError(error)));
    own.forEach((miss, index) => values.set(miss, loaded[index]));
  };
  await Promise.all([source, ...others].map(loadApart));
  return misses.map((miss) => values.get(miss));
}
