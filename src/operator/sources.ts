import type { Inspectable } from './inspectable.js';

/** The loader that an entry's key belongs to: the one with the longest name that begins it. */
export function loaderOf({ loaders }: Inspectable, key: string) {
  for (let end = key.lastIndexOf(':'); end > 0; end = key.lastIndexOf(':', end - 1)) {
    const loader = loaders.get(key.slice(0, end));
    if (loader) return loader;
  }
  return undefined;
}

/** A loader's name, or the coordinate of a field that is cached by itself. */
export function sourceOf(cache: Inspectable, key: string): string {
  return loaderOf(cache, key)?.name ?? key.split(':', 2)[1] ?? '';
}

export function isTableTag({ engine }: Inspectable, tag: string): boolean {
  return engine.tables.some(({ ownTag }) => ownTag === tag);
}
