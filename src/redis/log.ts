import { nonce } from '../common/nonce.js';
import type { RedisBudget } from './budget.js';
import type { RedisLink, Script } from './link.js';

export interface LogRecord {
  readonly epoch: string;
  /** The transactions whose tags these are. */
  readonly xids: readonly string[];
  readonly tags: readonly string[];
}

type StreamEntry = [id: string, fields: ['previous', string, 'nonce', string, 'record', string]];

const KEPT_RECORDS = 10_000;
const TAIL_RECORDS = 2000;
const LIFETIME_MS = 86_400_000;

// The head names the last record, and each record names the one before it. A reader that cannot
// follow that chain from its own place has missed something: a trim, an eviction or a flush.
const APPEND = `
local function append(nonce, record)
  local id = redis.call('XADD', KEYS[1], 'MAXLEN', '~', ${KEPT_RECORDS}, '*',
    'previous', redis.call('GET', KEYS[2]) or '', 'nonce', nonce, 'record', record)
  redis.call('PEXPIRE', KEYS[1], ${LIFETIME_MS})
  redis.call('SET', KEYS[2], id .. ' ' .. nonce, 'PX', ${LIFETIME_MS})
  return id .. ' ' .. nonce
end`;

const READ = `
local head = redis.call('GET', KEYS[2])
if head == ARGV[1] then return false end
${APPEND}
if not head then return {append(ARGV[2], ''), {}} end
return {head, redis.call('XRANGE', KEYS[1], '(' .. string.match(ARGV[1], '%S+'), '+')}`;

const TAIL = `${APPEND}
return {append(ARGV[1], ''), redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', ${TAIL_RECORDS})}`;

/** The stream through which replicas tell each other what they have invalidated. */
export class InvalidationLog {
  private place = '0-0';
  /** Records that this replica wrote, and so need not apply when it reads them back. */
  private readonly ownNonces = new Set<string>();
  private readonly keys: string[];
  private readonly appendScript: Script<string>;
  private readonly readScript: Script<[head: string, StreamEntry[]] | null>;
  private readonly tailScript: Script<[head: string, StreamEntry[]]>;

  constructor(
    private readonly link: RedisLink,
    prefix: string,
  ) {
    this.keys = [`${prefix}:{log}`, `${prefix}:{log}:head`];
    this.appendScript = link.script('appendLog', `${APPEND} return append(ARGV[1], ARGV[2])`);
    this.readScript = link.script('readLog', READ);
    this.tailScript = link.script('tailLog', TAIL);
  }

  /** The caller must have applied the record to its own memory. */
  async append(record: LogRecord, budget: RedisBudget): Promise<void> {
    const own = nonce();
    this.ownNonces.add(own);
    await this.link.wait(budget, this.appendScript(this.keys, [own, JSON.stringify(record)]));
  }

  /** Other replicas' records since the last read, or 'gap' if some may be missing. */
  async read(budget: RedisBudget): Promise<LogRecord[] | 'gap'> {
    const reply = await this.link.wait(budget, this.readScript(this.keys, [this.place, nonce()]));
    if (!reply) return [];
    const [head, entries] = reply;
    let reached = this.place;
    for (const [id, [, previous, , entryNonce]] of entries) {
      if (previous === reached) reached = `${id} ${entryNonce}`;
    }
    this.place = head;
    if (reached === head) return this.recordsOf(entries);
    this.ownNonces.clear();
    return 'gap';
  }

  /** Moves to the end, and gives the latest records. It writes, so it also tests the server. */
  async skipToEnd(budget: RedisBudget): Promise<LogRecord[]> {
    const [head, entries] = await this.link.wait(budget, this.tailScript(this.keys, [nonce()]));
    this.place = head;
    this.ownNonces.clear();
    return this.recordsOf(entries);
  }

  private recordsOf(entries: StreamEntry[]): LogRecord[] {
    return entries.flatMap(([, [, , , entryNonce, , record]]) =>
      record && !this.ownNonces.delete(entryNonce) ? [JSON.parse(record) as LogRecord] : [],
    );
  }
}
