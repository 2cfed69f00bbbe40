import type { Logger } from '../../common/logger.js';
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

const MAX_LOGGED = 1000;

/** Logs each mistake that shows only once a resolver has run, and logs it once. */
export class MistakeLog {
  private readonly logged = new Set<string>();

  constructor(private readonly logger: Logger) {}

  report(mistake: Mistake): void {
    const description = describeMistake(mistake);
    if (this.logged.has(description) || this.logged.size >= MAX_LOGGED) return;
    this.logged.add(description);
    this.logger.warn(`Cache policy: ${description}`);
  }
}

export class PolicyError extends Error {
  override name = 'PolicyError';

  constructor(readonly mistakes: readonly Mistake[]) {
    super(`The cache policy is not valid:\n${mistakes.map(describeMistake).join('\n')}`);
  }
}
