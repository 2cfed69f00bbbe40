import { nonce } from '../common/nonce.js';
import type { RedisBudget } from './budget.js';
import type { RedisLink, Script } from './link.js';

export interface LogRecord {
  readonly epoch: string;
  /** The transactions whose tags these are, and whose tokens have been deleted. */
  readonly xids: readonly string[];
  readonly tags: readonly string[];
}

/** A line in the list of leases. */
export interface Listing {
  readonly holder: string;
  /** Differs for each renewal. */
  readonly serial: string;
}

export interface LeaseList {
  /** Differs once the list has been lost and begun again. */
  readonly generation: string;
  readonly listings: readonly Listing[];
}

/** A record as Redis pushes it to every replica that listens. */
export interface Push {
  readonly id: string;
  readonly previous: string;
  readonly nonce: string;
  /** The replica that waits for each of `holders` to acknowledge the record. */
  readonly writer: string;
  readonly holders: readonly string[];
  readonly record: string;
}

type StreamEntry = [id: string, fields: ['previous', string, 'nonce', string, 'record', string]];

const KEPT_RECORDS = 10_000;
const TAIL_RECORDS = 2000;
const LIFETIME_MS = 86_400_000;

// The head names the last record, and each record names the one before it. A reader that cannot
// follow that chain from its own place has missed something: a trim, an eviction or a flush.
const ADD = `
local function add(nonce, record)
  local previous = redis.call('GET', KEYS[2]) or ''
  local id = redis.call('XADD', KEYS[1], 'MAXLEN', '~', ${KEPT_RECORDS}, '*',
    'previous', previous, 'nonce', nonce, 'record', record)
  redis.call('PEXPIRE', KEYS[1], ${LIFETIME_MS})
  redis.call('SET', KEYS[2], id .. ' ' .. nonce, 'PX', ${LIFETIME_MS})
  return id .. ' ' .. nonce, id, previous
end`;

// One script, so a lease is either listed here or renewed by a read that includes this record.
// The user may be denied PUBLISH, which only makes the writer wait for the leases to lapse.
const APPEND = `${ADD}
local nonce, record, writer, channel = unpack(ARGV)
local _, id, previous = add(nonce, record)
local fields, generation, listings, holders = redis.call('HGETALL', KEYS[3]), nil, {}, {}
for i = 1, #fields, 2 do
  if fields[i] == 'generation' then
    generation = fields[i + 1]
  else
    table.insert(listings, {fields[i], fields[i + 1]})
    table.insert(holders, fields[i])
  end
end
if not generation then
  generation = nonce
  redis.call('HSET', KEYS[3], 'generation', generation)
  redis.call('PEXPIRE', KEYS[3], ${LIFETIME_MS})
end
redis.pcall('PUBLISH', channel,
  table.concat({id, previous, nonce, writer, table.concat(holders, ' '), record}, '\\n'))
return {generation, listings}`;

const READ = `
local place, nonce, holder, serial = unpack(ARGV)
if holder and redis.call('HSET', KEYS[3], holder, serial) == 1 then
  redis.call('PEXPIRE', KEYS[3], ${LIFETIME_MS})
end
local head = redis.call('GET', KEYS[2])
if head == place then return false end
${ADD}
if not head then return {(add(nonce, '')), {}} end
return {head, redis.call('XRANGE', KEYS[1], '(' .. string.match(place, '%S+'), '+')}`;

const TAIL = `${ADD}
local id = string.match(ARGV[2], '%S+')
local kept = #redis.call('XRANGE', KEYS[1], id, id)
return {(add(ARGV[1], '')), kept, redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', ${TAIL_RECORDS})}`;

const STRIKE = `
for i = 1, #ARGV, 2 do
  if redis.call('HGET', KEYS[3], ARGV[i]) == ARGV[i + 1] then redis.call('HDEL', KEYS[3], ARGV[i]) end
end`;

/** The stream through which replicas tell each other what they have invalidated, and its leases. */
export class InvalidationLog {
  /** The last record of the unbroken run that this replica has been given. */
  private place = '0-0';
  /** Places that pushes have reached since the read in progress began. */
  private pushedDuringRead: Set<string> | undefined;
  /** The records of the last read that had any. Their pushes may still be on the way. */
  private lastRead = new Set<string>();
  /** Records that this replica wrote, and so need not apply when they come back. */
  private readonly ownNonces = new Set<string>();
  private readonly appendScript: Script<[string, [holder: string, serial: string][]]>;
  private readonly readScript: Script<[head: string, StreamEntry[]] | null>;
  private readonly tailScript: Script<[head: string, kept: number, StreamEntry[]]>;
  private readonly strikeScript: Script<null>;

  constructor(private readonly link: RedisLink) {
    this.appendScript = link.script('appendLog', APPEND);
    this.readScript = link.script('readLog', READ);
    this.tailScript = link.script('tailLog', TAIL);
    this.strikeScript = link.script('strikeLeases', STRIKE);
  }

  /** Where records are pushed. All of a server's databases share its channels. */
  get channel(): string {
    return `${this.link.namespace}:log:${this.link.target.db}`;
  }

  /** Gives the leases that were listed at that moment. The caller must have applied the record. */
  async append(
    record: LogRecord,
    from: { nonce: string; writer: string },
    budget: RedisBudget,
  ): Promise<LeaseList> {
    this.ownNonces.add(from.nonce);
    const args = [from.nonce, JSON.stringify(record), from.writer, this.channel];
    const [generation, lines] = await this.link.wait(budget, this.appendScript(this.keys, args));
    return { generation, listings: lines.map(([holder, serial]) => ({ holder, serial })) };
  }

  /**
   * Lists a lease, if given one, and hands over other replicas' new records, or 'gap' if some may
   * be missing. A callback takes them, so that no push can come between the place moving and the
   * records being applied. Reads must not overlap.
   */
  async read(
    listing: Listing | undefined,
    budget: RedisBudget,
    take: (records: LogRecord[] | 'gap') => void,
  ): Promise<void> {
    const pushed = (this.pushedDuringRead = new Set([this.place]));
    const args = [this.place, nonce(), ...(listing ? [listing.holder, listing.serial] : [])];
    const reply = await this.link.wait(budget, this.readScript(this.keys, args));
    this.pushedDuringRead = undefined;
    if (!reply || pushed.has(reply[0])) return;
    const [head, entries] = reply;
    const run = entries.filter(([id, [, previous, , entryNonce]]) => {
      if (previous !== this.place) return false;
      this.place = `${id} ${entryNonce}`;
      return true;
    });
    this.lastRead = new Set(run.map(([, [, , , entryNonce]]) => entryNonce));
    if (this.place === head) return take(this.recordsOf(run));
    this.place = head;
    this.ownNonces.clear();
    take('gap');
  }

  /** The records that a push adds to the unbroken run, or undefined if it is not next in line. */
  follow({ id, previous, nonce: pushNonce, record }: Push): LogRecord[] | undefined {
    if (this.lastRead.has(pushNonce)) return [];
    if (previous !== this.place) return undefined;
    this.place = `${id} ${pushNonce}`;
    this.pushedDuringRead?.add(this.place);
    return this.parse(pushNonce, record);
  }

  /**
   * Moves to the end, and gives the latest records, and whether the place that it left is still
   * in the log. It writes, so it also tests the server.
   */
  async skipToEnd(budget: RedisBudget): Promise<{ records: LogRecord[]; placeKept: boolean }> {
    const reply = this.tailScript(this.keys, [nonce(), this.place]);
    const [head, kept, entries] = await this.link.wait(budget, reply);
    this.pushedDuringRead = undefined;
    this.place = head;
    this.ownNonces.clear();
    return { records: this.recordsOf(entries), placeKept: kept > 0 };
  }

  /** Takes lapsed leases off the list, unless they have been renewed since. */
  strike(listings: readonly Listing[]): void {
    const args = listings.flatMap(({ holder, serial }) => [holder, serial]);
    // A line that stays costs a later writer one wait, so a failure needs no handling.
    this.strikeScript(this.keys, args).catch(() => {});
  }

  /** Takes off the list a holder that will never renew again. */
  release(holder: string): void {
    this.link.client.hdel(this.keys[2], holder).catch(() => {});
  }

  private get keys(): [stream: string, head: string, leases: string] {
    const stream = `${this.link.namespace}:{log}`;
    return [stream, `${stream}:head`, `${stream}:leases`];
  }

  private recordsOf(entries: StreamEntry[]): LogRecord[] {
    return entries.flatMap(([, [, , , entryNonce, , record]]) => this.parse(entryNonce, record));
  }

  private parse(entryNonce: string, record: string): LogRecord[] {
    return record && !this.ownNonces.delete(entryNonce) ? [JSON.parse(record) as LogRecord] : [];
  }
}

export function parsePush(text: string): Push {
  const [id = '', previous = '', nonce = '', writer = '', holders = '', record = ''] =
    text.split('\n');
  return { id, previous, nonce, writer, holders: holders.split(' '), record };
}
