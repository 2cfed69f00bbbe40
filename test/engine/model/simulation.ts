// Plays one history on real engines and servers. Nothing happens unless the history says so:
// the clock stands still, timers never fire, and Redis keys never expire by themselves.
import { Command, type Redis } from 'ioredis';
import { Engine } from '../../../src/engine/engine.js';
import type { Source } from '../../../src/engine/source.js';
import { followTable } from '../../../src/index.js';
import type { Listener } from '../../../src/redis/link.js';
import type { Database } from '../../support/index.js';
import { TestClock } from '../clock.js';
import { neverTimeOut, pruneNow } from '../world.js';
import { ReplicaClock } from './clocks.js';
import { KEYS, REPLICAS, type Action, type History, type Key } from './histories.js';
import { Network } from './network.js';
import { promiseFor, type Read, type Write } from './promises.js';

export const cells = followTable({ table: 'cells', tags: ['cell:{id}'] });

/** How often each promise was put to the test. */
export type Checks = Record<1 | 2 | 3 | 4 | 7 | 'under a lease', number>;

const NEVER_EXPIRE = `for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('PEXPIRE', key, 1e8) end`;
const BACK_UP = `redis.call('SELECT', 1) redis.call('FLUSHDB') redis.call('SELECT', 0)
for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', key, key, 'DB', 1) end`;
const PATTERNS = {
  tag: '*:tag:*',
  entry: '*:v1:*[^}]',
  lock: '*:lock:*',
  log: '*:{log}*',
  leases: '*:leases',
};
const KEY_NAMES = Object.keys(KEYS) as Key[];
/** A read that is held up for this long may be refused. */
const PATIENCE_MS = 10_000;
/** Long enough for the slowest clock. */
const LOCK_RETRY_MS = 27;

interface Replica {
  index: number;
  engine: Engine;
  clock: ReplicaClock;
  /** What it has subscribed to. */
  subscription?: { channels: string[]; listener: Listener };
  source: Source<Key>;
  cutOff: boolean;
  breakerChanges: number;
}

export class Simulation {
  private readonly clock = new TestClock(true);
  private readonly network = new Network();
  private readonly replicas: Replica[] = [];
  private readonly writes: Write[] = [];
  private readonly broken: string[] = [];
  private unanswered = 0;
  private queries = 0;
  private faulted = false;
  private clockWasSet = false;
  private ended = false;
  private order: number;

  constructor(
    private readonly history: History,
    private readonly db: Database,
    private readonly redis: { url: string; admin: Redis; subscriber: Redis },
    private readonly checks: Checks,
  ) {
    this.order = history.order;
    this.network.isFrozen = (index) => this.replicas[index]?.clock.isFrozen ?? false;
  }

  /** Gives a line for each promise that was broken. */
  async play(): Promise<string[]> {
    await this.redis.admin.flushall();
    await this.db.sql(`UPDATE cells SET version = 0;
      DELETE FROM frescor_cache.outbox; DELETE FROM frescor_cache.followers`);
    this.redis.subscriber.on('pmessage', this.forwardPush);
    try {
      for (let index = 0; index < REPLICAS; index++) await this.startReplica(index);
      this.network.controlled = true;
      for (const [action, messages] of this.history.steps) {
        await this.act(action);
        await this.deliver(messages);
      }
      await this.heal();
      await this.readEverything();
      if (!this.clockWasSet) await this.stampede();
    } finally {
      this.ended = true;
      for (const { clock } of this.replicas) clock.thaw();
      this.network.releaseAll();
      const stopped = Promise.all(this.replicas.map(({ engine }) => engine.stop()));
      await this.deliver();
      await stopped;
      this.redis.subscriber.off('pmessage', this.forwardPush);
    }
    return this.broken;
  }

  private async act(action: Action): Promise<unknown> {
    const { network, clock, replicas } = this;
    const { admin } = this.redis;
    if ('hold' in action && action.hold) network.hold(action.replica, action.hold);
    switch (action.do) {
      case 'read':
        return this.read(replicas[action.replica], action.key);
      case 'mutate':
        return this.mutate(replicas[action.replica], action.row, action.thenRead);
      case 'mutateLate':
        return this.mutate(replicas[action.replica], 1, true, replicas[action.relayer]);
      case 'outlastRenewal':
        // The reply to a renewal is held up for longer than a writer waits.
        for (const lane of ['push', 'redis', 'outbox'] as const) {
          network.hold(action.replica, { lane, stage: 'reply', skip: 0 });
        }
        this.inBackground(() => replicas[action.replica].engine.freshness.barrier());
        await this.deliver();
        await this.mutate(replicas[(action.replica + 1) % REPLICAS], 1, false);
        await this.deliver();
        clock.advance(140);
        await this.deliver();
        // The next renewal would bring the record, so it is held up in its turn.
        network.hold(action.replica, { lane: 'redis', stage: 'request', skip: 0 });
        return this.act({ do: 'releaseReplies', replica: action.replica });
      case 'writeSql':
        return this.history.stores !== 'redis' && this.commit(action.row);
      case 'stall':
        network.hold(action.replica, { lane: 'push', stage: 'reply', skip: 0 });
        if (action.lane === 'push') return;
        return network.hold(action.replica, { lane: 'redis', stage: 'reply', skip: 0 });
      case 'releaseReplies':
        network.release(action.replica, 'redis');
        await this.deliver();
        return this.read(replicas[action.replica], 'row');
      case 'losePushes':
        return network.losePushes(action.replica);
      case 'freeze': {
        const suspended = action.suspended && this.history.clocks === 'are suspended';
        return replicas[action.replica].clock.freeze(suspended);
      }
      case 'setClock':
        if (this.history.clocks !== 'are set') return;
        this.clockWasSet = true;
        return (replicas[action.replica].clock.offset += action.by);
      case 'release':
        return network.releaseOne(action.choice);
      case 'wait':
        return clock.advance(action.ms);
      case 'pause':
        return clock.skip(action.ms);
      case 'evictMemory':
        return this.evictMemory(replicas[action.replica]);
      case 'evictRedis': {
        const keys = (await admin.keys(PATTERNS[action.kind])).toSorted();
        return keys.length > 0 && admin.del(keys[action.choice % keys.length]);
      }
      case 'cut':
        this.cut(replicas[action.replica], action.late);
        return action.lasting || this.reconnect(replicas[action.replica]);
      case 'reconnect':
        for (const replica of replicas) this.reconnect(replica);
        return clock.advance(500);
      case 'backUp':
        return admin.eval(BACK_UP, 0);
      case 'restore':
        // As in a failover: older data, a new identity, and new connections.
        for (const replica of replicas) this.cut(replica, false);
        await admin.swapdb(0, 1);
        await admin.call('DEBUG', 'CHANGE-REPL-ID');
        return replicas.forEach((replica) => this.reconnect(replica));
      case 'flush':
        return admin.flushdb();
      case 'prune':
        this.faulted = true;
        return pruneNow(this.db);
    }
  }

  private async startReplica(index: number) {
    const { network, db } = this;
    const { stores, rates } = this.history;
    const clock = new ReplicaClock(this.clock, rates[index]);
    const sql = (text: string, values: unknown[]) =>
      network.call(index, 'outbox', () => db.sql(text, values));
    const engine = new Engine({
      redis: stores === 'postgres' ? undefined : this.redis.url,
      ...(stores !== 'redis' && { sql, tables: [cells] }),
      prefix: 'm',
      clock,
    });
    const source: Source<Key> = {
      name: 'cell',
      retention: 0,
      mergeKey: 'cell',
      tagsOf: (key) => KEYS[key].tags,
      load: async (keys) => {
        this.queries += keys.length;
        const rows = await network.call(index, 'query', () => db.sql('SELECT * FROM cells'));
        const versionOf = (id: number) => rows.find((row) => row.id === id).version;
        return keys.map((key) => Math.max(...KEYS[key].rows.map(versionOf)));
      },
    };
    const replica: Replica = { index, engine, clock, source, cutOff: false, breakerChanges: 0 };
    this.replicas.push(replica);
    engine.events.on('redis', () => replica.breakerChanges++);
    neverTimeOut(engine);
    const link = engine.redis?.relay.link;
    if (link) {
      link.subscribe = async (channels, listener) =>
        void (replica.subscription = { channels, listener });
    }
    await engine.start('v1');

    const client = link?.client;
    if (!client) return;
    const send = client.sendCommand.bind(client) as (command: Command) => Promise<unknown>;
    client.sendCommand = (command: Command) => {
      if (replica.cutOff) return Promise.reject(new Error('Not connected'));
      return network.call(index, 'redis', async () => {
        const sent = [send(command), send(new Command('eval', [NEVER_EXPIRE, 0]))];
        const [reply] = await Promise.all(sent);
        // Whatever the command published has reached the network by the time that this answers.
        await this.redis.subscriber.ping();
        return reply;
      });
    };
  }

  private readonly forwardPush = (_pattern: string, channel: string, text: string) => {
    for (const { index, subscription, cutOff } of this.replicas) {
      if (cutOff || !subscription?.channels.includes(channel)) continue;
      this.network.push(index, () => subscription.listener.onMessage(channel, text));
    }
  };

  private cut(replica: Replica, late: boolean) {
    this.faulted = replica.cutOff = true;
    replica.engine.redis?.relay.link.client.emit('close');
    this.network.breakRedis(replica.index, late);
  }

  private reconnect(replica: Replica) {
    if (replica.cutOff) replica.engine.redis?.relay.link.client.emit('connect');
    replica.cutOff = false;
  }

  private evictMemory({ engine: { memory } }: Replica) {
    memory['probation'].clear();
    memory['protected'].clear();
  }

  private async commit(row: number) {
    const version = this.writes.length + 1;
    await this.db.sql('UPDATE cells SET version = $2 WHERE id = $1', [row, version]);
    const write: Write = { row, version, committedAt: this.clock.now() };
    this.writes.push(write);
    return write;
  }

  private async mutate(replica: Replica, row: number, thenRead: boolean, relayer?: Replica) {
    const { freshness } = replica.engine;
    const write = await this.commit(row);
    const stayedHealthy = this.watchHealth(replica);
    // Between its commit and its settling, another replica finds its row and relays it.
    if (relayer) {
      this.inBackground(() => relayer.engine.freshness.settle());
      await this.deliver();
    }
    replica.clock.thaw();
    this.inBackground(async () => {
      if (this.history.stores === 'redis') await freshness.invalidate([`cell:${row}`]);
      else await freshness.settle();
      write.answered = { replica: replica.index, healthy: stayedHealthy() };
      if (thenRead && !this.ended) for (const other of this.replicas) this.read(other, 'row');
    });
  }

  private read(replica: Replica, key: Key) {
    const { engine, source, index } = replica;
    const { policy } = KEYS[key];
    const [startedAt, writes] = [this.clock.now(), structuredClone(this.writes)];
    const stayedHealthy = this.watchHealth(replica);
    // A process that wakes may see a request before any timer or message.
    replica.clock.thaw();
    this.inBackground(async () => {
      const admission = engine.freshness.admitNow();
      if (admission && engine.redis?.relay.trusted) this.checks['under a lease']++;
      const reading = engine.begin(admission ?? (await engine.freshness.barrier()));
      const hit = engine.reader.peek(key, policy, reading);
      const want = { key, argument: key, policy };
      const [value] = hit ? [hit.value] : await engine.reader.read(source, [want], reading);
      const { faulted, clockWasSet, history } = this;
      const world = { faulted, clockWasSet, hasOutbox: history.stores !== 'redis' };
      const read = { replica: index, key, startedAt, writes, healthy: stayedHealthy(), ...world };
      if (typeof value === 'number') this.check(read, value);
      else if (this.clock.now() - startedAt < PATIENCE_MS && !clockWasSet) throw value;
    });
  }

  private check(read: Read, version: number) {
    const due = read.writes.findLast((write) => promiseFor(read, write));
    if (!due) return;
    const promise = promiseFor(read, due)!;
    this.checks[promise]++;
    if (version >= due.version) return;
    this.broken.push(
      `Promise ${promise}: replica ${read.replica} read ${read.key} at version ${version}, not ${due.version}`,
    );
  }

  private watchHealth(replica: Replica) {
    const { breakerChanges, engine } = replica;
    return () => engine.status().redis === 'trusted' && replica.breakerChanges === breakerChanges;
  }

  private inBackground(request: () => Promise<unknown>) {
    this.unanswered++;
    void request()
      .catch((error) => this.broken.push(`A request failed: ${error.stack}`))
      .finally(() => this.unanswered--);
  }

  private deliver(limit?: number) {
    return this.network.run(() => (this.order = (this.order * 48_271) % 2_147_483_647), limit);
  }

  private async waitUntil(what: string, ms: number, done: () => boolean) {
    await this.deliver();
    for (let round = 0; !done(); round++) {
      if (round === 40) throw new Error(`Waited in vain for ${what}`);
      this.clock.advance(ms);
      await this.deliver();
    }
  }

  private answers() {
    return this.waitUntil('an answer', LOCK_RETRY_MS, () => this.unanswered === 0);
  }

  /** Ends every fault, and lets all work finish. */
  private async heal() {
    this.network.releaseAll();
    for (const replica of this.replicas) {
      replica.clock.thaw();
      this.reconnect(replica);
    }
    await this.deliver();
    // A lock whose release was lost would have lapsed.
    for (const lock of await this.redis.admin.keys(PATTERNS.lock)) await this.redis.admin.del(lock);
    this.clock.advance(LOCK_RETRY_MS);
    await this.answers();
    await this.settleAll();
  }

  private async settleAll() {
    const isSteady = ({ engine }: Replica) => /trusted|none/.test(engine.status().redis);
    const changes = () => this.replicas.map((replica) => replica.breakerChanges).join();
    // A poll can show a replica that another has begun a new epoch.
    for (let before; before !== changes();) {
      await this.waitUntil('Redis to be trusted', 500, () => this.replicas.every(isSteady));
      before = changes();
      for (const { engine } of this.replicas) {
        this.inBackground(() => engine.freshness.barrier().then(() => engine.freshness.settle()));
      }
      await this.answers();
    }
  }

  /** Finds what is still stale in any memory, and then in Redis. */
  private async readEverything() {
    this.clock.skip(1001);
    for (const replica of this.replicas) for (const key of KEY_NAMES) this.read(replica, key);
    await this.answers();
    this.evictMemory(this.replicas[0]);
    for (const key of KEY_NAMES) this.read(this.replicas[0], key);
    await this.answers();
  }

  private async stampede() {
    const { key, after } = this.history.stampede;
    const { rows, tags, policy } = KEYS[key];
    // A refresh that still waits for a lock would rebuild the key before the count begins.
    this.clock.advance(LOCK_RETRY_MS);
    await this.deliver();
    if (after === 'flush') {
      await this.settleAll();
      await this.redis.admin.flushdb();
      for (const replica of this.replicas) this.evictMemory(replica);
    } else if (after === 'write' && tags.length > 0)
      await this.mutate(this.replicas[0], rows[0], false);
    else this.clock.skip(2 * policy.maxAge + policy.staleWhileRevalidate);
    this.clock.advance(LOCK_RETRY_MS);
    await this.settleAll();
    this.clock.advance(LOCK_RETRY_MS);
    await this.deliver();

    this.queries = 0;
    for (const replica of [...this.replicas, ...this.replicas, ...this.replicas]) {
      this.read(replica, key);
      await this.deliver(this.order % 4);
    }
    await this.answers();
    this.checks[4]++;
    if (this.queries === (this.history.stores === 'postgres' ? REPLICAS : 1)) return;
    this.broken.push(`Promise 4: ${key} cost ${this.queries} queries after a ${after}`);
  }
}
