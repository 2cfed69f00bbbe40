import { orderedText } from '../common/keys.js';
import { copyTree, sizeOfTree } from '../common/plain-tree.js';

export type Data = Record<string, unknown>;

/** The key of a response that is kept as data. Undefined if its variables are not plain data. */
export function dataKeyOf(
  source: string,
  operationName: string | null | undefined,
  variables: unknown,
): string | undefined {
  try {
    return `data ${operationName ?? ''} ${orderedText(variables ?? {})} ${source}`;
  } catch {
    return undefined;
  }
}

/** Plugins may change a result in place, so the cache keeps a copy, and gives each hit another. */
export function dataToKeep(data: Data): { body: Data; bytes: number } | undefined {
  const bytes = sizeOfTree(data);
  return bytes > 0 ? { body: copyTree(data), bytes } : undefined;
}
