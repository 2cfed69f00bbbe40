import type { Definition } from './hints.js';

/** A fault in the cache policy, and where it was declared. */
export interface Mistake {
  readonly coordinate: string;
  readonly message: string;
  /** `file:line`, if the schema came from SDL. */
  readonly location?: string;
}

export function locationOf({ astNode }: Definition): string | undefined {
  const name = astNode && 'name' in astNode ? astNode.name : undefined;
  const { source, startToken } = name?.loc ?? {};
  return source && startToken && `${source.name}:${startToken.line}`;
}

export function describeMistake({ coordinate, message, location }: Mistake): string {
  return `${coordinate}${location ? ` (${location})` : ''}: ${message}.`;
}

export class PolicyError extends Error {
  override name = 'PolicyError';

  constructor(readonly mistakes: readonly Mistake[]) {
    super(`The cache policy is not valid:\n${mistakes.map(describeMistake).join('\n')}`);
  }
}
