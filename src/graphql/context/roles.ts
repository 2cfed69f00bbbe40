import { digest, keyText, stableText } from '../../common/keys.js';
import { credentialsOf, type RequestHeaders } from './headers.js';
import { requestIn, senderOf, type HttpRequest } from './request.js';
import { holdsExpiredToken } from './tokens.js';
import { enumerableKeys, isIncidental } from './watch.js';

type Properties<Context> = (keyof Context & string) | readonly (keyof Context & string)[];

export interface ContextOptions<Context> {
  /** Context properties that say who is calling, or a function that finds the caller in it. */
  caller?: Properties<Context> | ((context: Context) => unknown);
  /** Context properties that every answer depends on, such as a tenant or a locale. */
  vary?: Properties<Context>;
  /** Context properties that no answer depends on, such as a database client. */
  services?: Properties<Context>;
}

export type Role = 'caller' | 'vary' | 'service';

/** Pothos keys its state for a request on the empty object that it keeps under this symbol. */
const POTHOS_STATE = Symbol.for('Pothos.contextCache');

const NO_REQUESTS: readonly HttpRequest[] = [];

/** What each property of an app's context means, as its author declared. */
export class ContextRoles {
  readonly vary: readonly string[];
  /** Empty if the caller comes from a function. */
  private readonly caller: readonly string[];
  readonly knowsCaller: boolean;
  private readonly findCaller: ((context: object) => unknown) | undefined;
  private readonly roles = new Map<PropertyKey, Role>([[POTHOS_STATE, 'service']]);

  constructor({ caller = [], vary = [], services = [] }: ContextOptions<Record<string, unknown>>) {
    this.findCaller = typeof caller === 'function' ? (caller as () => unknown) : undefined;
    this.caller = typeof caller === 'function' ? [] : [caller].flat();
    this.knowsCaller = this.findCaller !== undefined || this.caller.length > 0;
    this.vary = [vary].flat();
    for (const name of [services].flat()) this.roles.set(name, 'service');
    for (const name of this.caller) this.roles.set(name, 'caller');
    for (const name of this.vary) this.roles.set(name, 'vary');
  }

  of(name: PropertyKey): Role | undefined {
    return this.roles.get(name);
  }

  /** The part of every key that keeps tenants, locales and the like apart. */
  varyKey(context: object): string {
    let key = '';
    for (const name of this.vary) key += `${keyText({ [name]: Reflect.get(context, name) })}:`;
    return key;
  }

  /**
   * Which properties a context has, beside its services. Every key holds this, because code that
   * copies or lists a context is not seen to miss one, such as the `user` that a guest lacks.
   */
  shapeOf(context: object): string {
    let shape = '';
    for (const name of enumerableKeys(context)) {
      if (this.roles.get(name) !== 'service' && !isIncidental(name)) shape += `${String(name)},`;
    }
    return shape;
  }

  callersIn(context: object): unknown[] {
    const { findCaller, caller } = this;
    return findCaller ? [findCaller(context)] : caller.map((name) => Reflect.get(context, name));
  }

  /** The properties that stand for the caller: those named, or those that the function reads. */
  callerNamesIn(context: object): readonly PropertyKey[] {
    if (!this.findCaller) return this.caller;
    const names: PropertyKey[] = [];
    const get = (target: object, name: PropertyKey) => {
      if (!names.includes(name)) names.push(name);
      return Reflect.get(target, name) as unknown;
    };
    try {
      this.findCaller(new Proxy(context, { get }));
    } catch {
      // Such a context has no caller's key either, so nothing private is kept for it.
    }
    return names;
  }

  /**
   * The caller's whole value, so that a changed role is a different caller. Undefined if it is not
   * plain data, and so cannot be told from another.
   */
  callerKey(context: object, headers: RequestHeaders, now: number) {
    let key = '';
    let told: string;
    let isNobody = true;
    let hasExpired = false;
    try {
      for (const value of this.callersIn(context)) {
        if (value === undefined || value === null) {
          key += '-';
          continue;
        }
        const text = typeof value === 'string' ? value : stableText(value);
        key += text === value ? `${text.length}:${text}` : `#${digest(text)}`;
        isNobody = false;
        hasExpired ||= holdsExpiredToken(text, now);
      }
      told = this.requestsIn(context).map(senderOf).join('');
    } catch {
      return undefined;
    }
    // Any guard may yet sign a guest in, and only credentials tell who that will be.
    if (isNobody) told += credentialsOf(headers);
    if (told) {
      key += `?${digest(told)}`;
      hasExpired ||= holdsExpiredToken(told, now);
    }
    // A hit skips the guard that would refuse an expired token. Some guards allow it a little
    // longer, so from then on its holder is another caller each second.
    return hasExpired ? `${key}!${Math.floor(now / 1000)}` : key;
  }

  /** The requests that a `caller` function reads. Finding its `names` runs it once more. */
  requestsIn(context: object, names = this.callerNamesIn(context)): readonly HttpRequest[] {
    if (!this.findCaller) return NO_REQUESTS;
    return names.flatMap((name) => requestIn(name, Reflect.get(context, name)) ?? []);
  }
}
