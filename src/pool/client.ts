import { EventEmitter } from 'node:events';
import type { PoolClient } from 'pg';
import { answer, isCall, isSubmittable, type Call, type Result } from './call.js';
import type { Checkout, Passing } from './checkout.js';
import { ignore } from './connections.js';

export interface ClientParts {
  /** The cache's way to answer a call, or else how to pass it through. */
  route(call: Call, reason?: string): (() => Promise<Result>) | Passing;
  take(): Promise<Checkout>;
  /** Any connection of the pool. */
  sample(): PoolClient | undefined;
  /** The operation that is calling has read something that the cache cannot see. */
  noteUnseenRead(): void;
  /** A client was given back as broken before it had been tried. */
  noteRejected(): void;
}

const EVENTS = ['drain', 'end', 'error', 'notice', 'notification'] as const;
const SHARED_MEMBERS = new Set<PropertyKey>(
  'connectionParameters database escapeIdentifier escapeLiteral getTypeParser host port ssl user'.split(
    ' ',
  ),
);
const HOLDS_A_CONNECTION = 'It ran in a transaction, or on a client that had run other statements.';

/**
 * What `pool.connect()` gives. Kysely, Knex and Prisma 8 connect for every statement, so inside a
 * query operation it begins with no connection. It takes one at the first statement that must pass
 * through, and from then on is that connection.
 */
class Client {
  readonly events = new EventEmitter();
  private checkout: Checkout | undefined;
  private taking: Promise<Checkout> | undefined;
  /** Calls that wait for their turn, since a connection runs its statements in order. */
  private waiting = 0;
  private last: Promise<unknown> | undefined;
  private released = false;
  private detach = ignore;
  /** Settings that were not sent, since a usual connection has them already. */
  private readonly unsent: Passing[] = [];
  private used = false;
  /** A hit prepares nothing, so a later call by name alone needs the text again. */
  private prepared: Map<string, string> | undefined;

  constructor(
    private readonly parts: ClientParts,
    checkout: Checkout | undefined,
  ) {
    if (checkout) this.hold(checkout);
  }

  query(args: unknown[]): unknown {
    const [config, ...rest] = args;
    this.used = true;
    if (isCall(config)) return answer([config, ...rest] as [Call], (call) => this.call(call));
    if (!isSubmittable(config)) throw new TypeError('Client was passed a null or undefined query');
    this.parts.noteUnseenRead();
    this.onConnection((checkout) => checkout.submit([config, ...rest])).catch((error: unknown) =>
      (config as { handleError?(error: unknown): void }).handleError?.(error),
    );
    return config;
  }

  release(error: unknown): void {
    if (this.released) {
      throw new Error('Release called on client which has already been released to the pool.');
    }
    this.released = true;
    if (error && !this.used) this.parts.noteRejected();
    const release = () => {
      this.detach();
      this.checkout?.release(error);
    };
    if (this.waiting > 0) void this.last?.then(release);
    else release();
  }

  has(name: PropertyKey): boolean {
    return this.checkout ? name in this.checkout.client : SHARED_MEMBERS.has(name);
  }

  /** Any other member of pg's client. */
  member(name: PropertyKey): unknown {
    const real = this.checkout?.client ?? this.parts.sample();
    const value: unknown = real && Reflect.get(real, name);
    if (this.checkout || SHARED_MEMBERS.has(name)) {
      return typeof value === 'function' ? value.bind(real) : value;
    }
    if (name === 'getTransactionStatus') return () => 'I';
    if (typeof value !== 'function') return undefined;
    return (...args: unknown[]) =>
      this.onConnection(({ client }): unknown => value.apply(client, args)).catch(ignore);
  }

  private call(given: Call): Promise<Result> {
    const { name, text } = given;
    if (name && text) (this.prepared ??= new Map()).set(name, text);
    const call = name && !text ? { ...given, text: this.prepared?.get(name) } : given;
    const route = this.parts.route(call, this.taking && HOLDS_A_CONNECTION);
    if (typeof route === 'function') return this.inTurn(route);
    if (route.restated && !this.taking) {
      this.unsent.push(route);
      return Promise.resolve(route.restated);
    }
    return this.onConnection((checkout) => checkout.run(route));
  }

  private onConnection<T>(task: (checkout: Checkout) => T | Promise<T>): Promise<T> {
    if (this.checkout && this.waiting === 0) return Promise.resolve(task(this.checkout));
    if (this.released && !this.taking) {
      return Promise.reject(new Error('Client was released and is not queryable'));
    }
    const taking = (this.taking ??= this.inTurn(() => this.take()));
    return this.inTurn(async () => task(await taking));
  }

  private async take(): Promise<Checkout> {
    const checkout = this.hold(await this.parts.take());
    if (checkout.apart) for (const setting of this.unsent) await checkout.run(setting);
    return checkout;
  }

  private inTurn<T>(task: () => Promise<T>): Promise<T> {
    const started = this.waiting++ > 0 && this.last ? this.last.then(task) : task();
    const done = () => this.waiting--;
    this.last = started.then(done, done);
    return started;
  }

  private hold(checkout: Checkout): Checkout {
    this.checkout = checkout;
    this.taking ??= Promise.resolve(checkout);
    const source: EventEmitter = checkout.client;
    const relays = EVENTS.map((name) => {
      const relay = (...args: unknown[]) => this.events.emit(name, ...args);
      source.on(name, relay);
      return () => source.off(name, relay);
    });
    const detach = () => relays.forEach((stop) => stop());
    this.detach = detach;
    return checkout;
  }
}

export function createClient(parts: ClientParts, checkout?: Checkout): PoolClient {
  const client = new Client(parts, checkout);
  // The app may be listening on the real connection, and each statement reports the loss too.
  client.events.on('error', ignore);
  const own = Object.assign(client.events, {
    query: (...args: unknown[]) => client.query(args),
    release: (error?: unknown) => client.release(error),
  });
  return new Proxy(own, {
    get: (target, name): unknown =>
      name in target ? Reflect.get(target, name) : client.member(name),
    has: (target, name) => name in target || client.has(name),
    getPrototypeOf: (target) => Reflect.getPrototypeOf(parts.sample() ?? target),
  }) as unknown as PoolClient;
}
