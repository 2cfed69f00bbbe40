import { promisify } from 'node:util';
import slotOf from 'cluster-key-slot';
import type { Redis } from 'ioredis';
import { RedisBudget, TICK_MS } from './budget.js';
import { isCluster, createRedisClient, type RedisClient } from './client.js';
import type { RedisTarget } from './url.js';

/** What a healthy Redis gets through, with room to spare. */
const KEYS_A_TICK = 200;

interface PendingCall {
  readonly budget: RedisBudget;
  /** The tick from which it is charged. */
  readonly dueAt: number;
  readonly reject: (error: unknown) => void;
}

export interface Listener {
  onMessage(channel: string, text: string): void;
  onClose(): void;
}

export type Script<T> = (keys: string[], args: (string | number)[]) => Promise<T>;

/** The connection to Redis. Any error, timeout or reconnection fails every call in progress. */
export class RedisLink {
  readonly client: RedisClient;
  /** Begins every key. It changes with the database, so it must be read at each use. */
  namespace = '';
  /** Counts faults. What was verified before the last one says nothing about the server now. */
  faults = 0;
  /** Counts connections made, to any shard. */
  connections = 0;
  onFault: (cause: unknown) => void = () => {};
  private readonly pending = new Set<PendingCall>();
  private watchdog: NodeJS.Timeout | undefined;
  private tick = 0;
  private connectionError: unknown;

  constructor(readonly target: RedisTarget) {
    this.client = createRedisClient(target);
    this.client.on('error', (error: Error & { lastNodeError?: Error }) => {
      // A cluster's own error says only that no node answered.
      this.connectionError = error.lastNodeError ?? error;
    });
    if (isCluster(this.client)) this.client.on('+node', (node: Redis) => this.watch(node));
    else this.watch(this.client);
  }

  /** Never rejects: the client keeps trying in the background. */
  async connect(): Promise<void> {
    await this.client.connect().catch(() => {});
  }

  close(): void {
    clearInterval(this.watchdog);
    this.client.disconnect();
  }

  script<T>(name: string, lua: string): Script<T> {
    this.client.defineCommand(name, { lua });
    const command = Reflect.get(this.client, name) as (...args: unknown[]) => Promise<T>;
    return (keys, args) => command.call(this.client, keys.length, keys, args);
  }

  /** Waits for `reply` within the budget, which does not pay for the work on so many `keys`. */
  wait<T>(budget: RedisBudget, reply: Promise<T>, keys = 0): Promise<T> {
    this.watchdog ??= setInterval(() => this.charge(), TICK_MS);
    return new Promise((resolve, reject) => {
      // The first tick may come before the reply has had a chance to be read.
      const call = { budget, dueAt: this.tick + 2 + Math.floor(keys / KEYS_A_TICK), reject };
      this.pending.add(call);
      reply.then(
        (value) => this.pending.delete(call) && resolve(value),
        (error: unknown) => this.pending.has(call) && this.fail(error),
      );
    });
  }

  /** Sends one command for each hash slot, and gives the replies in the order of `items`. */
  async bySlot<Item, Reply>(
    items: readonly Item[],
    keyOf: (item: Item) => string,
    send: (group: readonly Item[]) => Promise<Reply[]>,
  ): Promise<Reply[]> {
    if (items.length === 0) return [];
    if (!this.client.isCluster) return send(items);
    const groups = new Map<number, number[]>();
    items.forEach((item, index) => {
      const slot = slotOf(keyOf(item));
      const group = groups.get(slot);
      if (group) group.push(index);
      else groups.set(slot, [index]);
    });
    const replies: Reply[] = [];
    const sent = [...groups.values()].map(async (indexes) => {
      const group = await send(indexes.map((index) => items[index] as Item));
      indexes.forEach((index, place) => (replies[index] = group[place] as Reply));
    });
    await Promise.all(sent);
    return replies;
  }

  /** Connects to every master, and gives them. It rejects with the reason if that cannot be done. */
  async reachMasters(): Promise<Redis[]> {
    const { client } = this;
    if (client.status !== 'ready') throw this.connectionError ?? new Error('Not connected');
    if (isCluster(client)) await promisify(client.refreshSlotsCache.bind(client))();
    const masters = this.masters();
    // Shards connect at their first command, which counts as a fault and so must come first.
    // The client stays on database 0 if its own SELECT is refused.
    const { db } = this.target;
    await Promise.all(masters.map((master) => (db ? master.select(db) : master.ping())));
    return masters;
  }

  masters(): Redis[] {
    return isCluster(this.client) ? this.client.nodes('master') : [this.client];
  }

  /**
   * The server that holds the log. Messages are sent and heard there, because one that crosses a
   * cluster's own bus can be held up for tens of milliseconds.
   */
  logServer(): RedisClient {
    const { client } = this;
    if (!isCluster(client)) return client;
    const address = client.slots[slotOf('{log}')]?.[0];
    const isOwner = ({ options }: Redis) => `${options.host}:${options.port}` === address;
    return this.masters().find(isOwner) ?? client;
  }

  /** Listens on a connection of its own, until `signal` aborts. Its loss is no fault of the link. */
  async subscribe(channels: string[], listener: Listener, signal: AbortSignal): Promise<void> {
    const server = this.logServer();
    const isShard = server !== this.client && !isCluster(server);
    const client = isShard ? server.duplicate() : createRedisClient(this.target);
    signal.addEventListener('abort', () => client.disconnect());
    // Whatever ends the connection also closes it, or rejects a call below.
    client.on('error', () => {});
    client.on('close', () => listener.onClose());
    client.on('message', (channel: string, text: string) => listener.onMessage(channel, text));
    await client.connect();
    await client.subscribe(...channels);
  }

  fail(cause: unknown): void {
    this.faults++;
    const calls = [...this.pending];
    this.pending.clear();
    this.onFault(cause);
    for (const call of calls) call.reject(cause);
  }

  private watch(node: Redis): void {
    node.on('close', () => this.fail(this.connectionError ?? new Error('Connection closed')));
    node.on('connect', () => {
      this.connections++;
      this.connectionError = undefined;
      this.fail(new Error('New connection'));
    });
  }

  private charge(): void {
    this.tick++;
    if (this.pending.size === 0) {
      clearInterval(this.watchdog);
      this.watchdog = undefined;
    }
    for (const { budget, dueAt } of this.pending) {
      if (this.tick >= dueAt && budget.charge(this.tick)) return this.fail(new Error('Timed out'));
    }
  }
}
