import { setTimeout as sleep } from 'node:timers/promises';
import { EVENT_FIELDS, eventsById, send, type Operation, type Versioned } from './client.js';
import * as data from './dataset.js';
import { History, type Key, type Read, type Via, type Write } from './history.js';
import type { Member, Stack } from './stack.js';

export interface Request {
  readonly via: number;
  readonly sentAt: number;
  readonly ms: number;
  readonly mutation: boolean;
  readonly error?: string;
}

const REQUESTS_A_SECOND = 320;
const SQL_WRITES_A_SECOND = 4;
const BATCH = 10;
/** A write that failed may still commit, so its key is left alone for a while. */
const UNSURE_MS = 2000;
const FAR_FUTURE = Date.UTC(2200, 0);

const PAGE = `query ($city: String, $page: Int) {
  events(city: $city, page: $page) { totalCount items ${EVENT_FIELDS} } }`;
const OWN_VIEW = `query ($id: ID!) { me { id } event(id: $id) ${EVENT_FIELDS} }`;
const UPDATE = `mutation ($id: ID!, $version: Int) {
  updateEvent(id: $id, input: { priceCents: $version }) { id } }`;
const CREATE = 'mutation ($input: CreateEventInput!) { createEvent(input: $input) { id } }';

/** From 1 to `count`, each about as likely as one over its rank. */
const skewed = (count: number) => Math.floor((count + 1) ** Math.random());
const someEvent = () => skewed(data.EVENT_IDS.length);
const someList = () => data.GROWING_LISTS[skewed(data.GROWING_LISTS.length) - 1] ?? '';

/** Sends requests at a fixed rate, however slowly they are answered, and records them. */
export class Traffic {
  readonly history = new History();
  /** When each key was last written. */
  readonly writtenAt = new Map<Key, number>();
  private requests: Request[] = [];
  private reads: Read[] = [];
  private version = 0;
  private readonly busy = new Set<Key>();
  private readonly inFlight = new Set<Promise<unknown>>();
  private timers: NodeJS.Timeout[] = [];

  constructor(private readonly stack: Stack) {}

  /** Creates the data, and has every replica read all of it. */
  async prepare(): Promise<void> {
    await this.writeSql(data.GROWING_LISTS, () => 'SELECT', { deletes: true });
    await this.writeSql(data.EVENT_IDS, data.fillSql);
    await sleep(500);
    for (const member of this.stack.members) {
      for (let page = 0; page < data.CITIES * data.PAGES_A_CITY; page++) {
        await this.readPage(member, page);
      }
    }
  }

  start(): void {
    const startedAt = performance.now();
    let sent = 0;
    const sendDue = () => {
      const due = ((performance.now() - startedAt) / 1000) * REQUESTS_A_SECOND;
      const serving = this.stack.members.filter((member) => member.serving);
      for (; sent < due; sent++) this.track(this.sendOne(serving[sent % serving.length] as Member));
    };
    this.timers = [
      setInterval(sendDue, 3),
      setInterval(() => this.track(this.updateSomeBySql()), 1000 / SQL_WRITES_A_SECOND),
    ];
  }

  async stop(): Promise<void> {
    this.timers.forEach(clearInterval);
    await Promise.all(this.inFlight);
  }

  /** What has been answered since the last call. */
  take() {
    const { requests, reads } = this;
    this.requests = [];
    this.reads = [];
    return { requests, reads };
  }

  /** Keeps the traffic from writing these keys while `task` runs. */
  async reserve<T>(keys: readonly Key[], task: () => Promise<T>): Promise<T> {
    for (const key of keys) {
      while (this.busy.has(key)) await sleep(1);
      this.busy.add(key);
    }
    return task().finally(() => keys.forEach((key) => this.busy.delete(key)));
  }

  /** Records a write of keys that are reserved. It counts as acknowledged if `run` resolves. */
  async write(keys: readonly Key[], via: Via, run: (version: number) => unknown, deletes = false) {
    const [version, sentAt] = [++this.version, performance.now()];
    const write: Write = { version, deletes, via, sentAt, ackedAt: Infinity };
    this.history.add(keys, write);
    for (const key of keys) this.writtenAt.set(key, sentAt);
    await run(version);
    write.ackedAt = performance.now();
  }

  writeSql(keys: readonly Key[], sql: (version: number) => string, { deletes = false } = {}) {
    return this.write(keys, 'postgres', (version) => this.stack.pool.query(sql(version)), deletes);
  }

  /** Sends the mutation that takes `key` to `version`. */
  mutate(member: Member, key: Key, version: number): Promise<unknown> {
    const token = data.tokenOf(data.organizerOf(key));
    if (typeof key === 'number') {
      return this.request(member, { query: UPDATE, variables: { id: key, version }, token });
    }
    const startsAt = new Date(FAR_FUTURE - version * 1000);
    const input = { title: 'New', city: key, startsAt, priceCents: version };
    return this.request(member, { query: CREATE, variables: { input }, token });
  }

  /** Reads every key from Postgres itself, which shows any write that was lost. */
  audit(): Promise<void> {
    return this.read('postgres', async () => {
      const { rows } = await this.stack.pool.query<{ key: string; version: number }>(
        data.VERSIONS_SQL,
      );
      const versions = new Map(rows.map(({ key, version }) => [key, version]));
      return data.ALL_KEYS.map((key) => [key, versions.get(String(key)) ?? null]);
    });
  }

  private sendOne(member: Member): Promise<unknown> {
    const share = Math.random() * 100;
    if (share < 7) return this.mutateIfFree(member, someEvent());
    if (share < 8) return this.mutateIfFree(member, someList());
    if (share < 13) return this.readList(member, someList());
    if (share < 23) return this.readAsUser(member, someEvent());
    if (share < 38) return this.readEvents(member, Array.from({ length: BATCH }, someEvent));
    if (share < 65) return this.readPage(member, skewed(data.CITIES * data.PAGES_A_CITY) - 1);
    return this.readEvents(member, [someEvent()]);
  }

  private mutateIfFree(member: Member, key: Key): Promise<unknown> {
    if (this.busy.has(key)) return this.readEvents(member, [someEvent()]);
    return this.writeOne(key, member.index, (version) => this.mutate(member, key, version));
  }

  private async updateSomeBySql(): Promise<void> {
    const id = someEvent();
    if (this.busy.has(id)) return;
    await this.writeOne(id, 'postgres', (version) =>
      this.stack.pool.query('UPDATE events SET price_cents = $1 WHERE id = $2', [version, id]),
    );
  }

  private writeOne(key: Key, via: Via, run: (version: number) => unknown): Promise<void> {
    return this.reserve([key], () => this.write([key], via, run).catch(() => sleep(UNSURE_MS)));
  }

  private readEvents(member: Member, ids: number[]): Promise<void> {
    return this.read(member.index, async () => {
      const found = await this.request<Record<string, Versioned | null>>(member, eventsById(ids));
      return ids.map((id, index) => [id, found[`e${index}`]?.version ?? null]);
    });
  }

  private readAsUser(member: Member, id: number): Promise<void> {
    const user = data.organizerOf(someEvent());
    const operation = { query: OWN_VIEW, variables: { id }, token: data.tokenOf(user) };
    type Data = { me: { id: string } | null; event: Versioned | null };
    return this.read(member.index, async () => {
      const { event } = await this.request<Data>(member, operation, ({ me }) => {
        if (me && me.id !== String(user)) throw new Error(`User ${user} was shown user ${me.id}`);
      });
      return [[id, event?.version ?? null]];
    });
  }

  private readPage(member: Member, rank: number): Promise<void> {
    const [city, page] = [`City ${rank % data.CITIES}`, Math.floor(rank / data.CITIES) + 1];
    return this.read(member.index, async () =>
      (await this.items(member, city, page)).map(({ id, version }) => [Number(id), version]),
    );
  }

  private readList(member: Member, city: string): Promise<void> {
    return this.read(member.index, async () => {
      const [top] = await this.items(member, city, 1);
      return [[city, top?.version ?? null]];
    });
  }

  private async items(member: Member, city: string, page: number): Promise<Versioned[]> {
    const operation = { query: PAGE, variables: { city, page } };
    return (await this.request<{ events: { items: Versioned[] } }>(member, operation)).events.items;
  }

  private async read(via: Via, run: () => Promise<Read['seen']>): Promise<void> {
    const sentAt = performance.now();
    const seen = await run();
    this.reads.push({ via, sentAt, endedAt: performance.now(), seen });
  }

  private async request<Data>(member: Member, operation: Operation, verify?: (data: Data) => void) {
    const sentAt = performance.now();
    const sent = { via: member.index, sentAt, mutation: operation.query.startsWith('mutation') };
    const record = (error?: string) =>
      this.requests.push({ ...sent, ms: performance.now() - sentAt, error });
    try {
      const answer = await send<Data>(member.process.url, operation);
      verify?.(answer);
      record();
      return answer;
    } catch (error) {
      record(String(error));
      throw error;
    }
  }

  /** A request that fails has been recorded by then. */
  private track(work: Promise<unknown>): void {
    const settled = work.catch(() => {}).then(() => void this.inFlight.delete(settled));
    this.inFlight.add(settled);
  }
}
