import { Engine } from '../engine/engine.js';
import { digest, keyText, stableText } from '../common/keys.js';
import type { CacheOptions, Logger } from '../options.js';
import { describeMistake, type Mistake } from './policy/mistakes.js';

export type ContextRole = 'caller' | 'vary' | 'service';

const MAX_MISTAKES = 1000;

/** What every request of one cache shares. */
export class Runtime {
  readonly engine: Engine;
  readonly enabled: boolean;
  readonly logger: Logger;
  readonly roles = new Map<string, ContextRole>();
  readonly caller: readonly string[];
  readonly vary: readonly string[];
  /** Policy mistakes that only showed once a resolver ran, by their description. */
  readonly mistakes = new Map<string, Mistake>();

  constructor(options: CacheOptions<Record<string, unknown>>) {
    this.engine = new Engine(options);
    this.enabled = options.enabled ?? true;
    this.logger = options.logger ?? console;
    this.caller = [options.caller ?? []].flat();
    this.vary = [options.vary ?? []].flat();
    for (const name of [options.services ?? []].flat()) this.roles.set(name, 'service');
    for (const name of this.caller) this.roles.set(name, 'caller');
    for (const name of this.vary) this.roles.set(name, 'vary');
  }

  /** The part of every key that keeps tenants, locales and the like apart. */
  varyKey(context: object): string {
    let key = '';
    for (const name of this.vary) key += `${keyText({ [name]: Reflect.get(context, name) })}:`;
    return key;
  }

  /**
   * The caller's whole value, so that a changed role is a different caller. Undefined if it hides
   * part of itself, and so cannot be told from another.
   */
  callerKey(context: object): string | undefined {
    let key = '';
    for (const name of this.caller) {
      const value: unknown = Reflect.get(context, name);
      try {
        key +=
          typeof value === 'string' ? `${value.length}:${value}` : `#${digest(stableText(value))}`;
      } catch {
        this.report({
          coordinate: `The caller (context.${name})`,
          message: 'is not plain data, so private fields are not cached; give it a toJSON method',
        });
        return undefined;
      }
    }
    return key;
  }

  /** Logs each mistake once. */
  report(mistake: Mistake): void {
    const description = describeMistake(mistake);
    if (this.mistakes.has(description) || this.mistakes.size >= MAX_MISTAKES) return;
    this.mistakes.set(description, mistake);
    this.logger.warn(`Cache policy: ${description}`);
  }
}
