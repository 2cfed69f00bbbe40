import type { Timing } from '../engine/entry.js';
import { nonce } from '../common/nonce.js';
import type { RedisBudget } from './budget.js';
import type { RedisLink, Script } from './link.js';

export const LOCK_MS = 2000;
const ITEMS_PER_TURN = 500;

export interface StoredEntry extends Timing {
  readonly encoded: string;
}

interface Wanted {
  readonly key: string;
  readonly tags: readonly string[];
}

export interface Stamped {
  readonly key: string;
  /** The epoch and the tokens of the entry's tags, as they were before any query. */
  readonly stamp: string;
  /** Present only if it carries that stamp. */
  readonly stored: StoredEntry | undefined;
  readonly invalidated: boolean;
}

export interface Fill {
  readonly lookup: Stamped;
  /** With no entry, the lock is only released. */
  readonly entry?: StoredEntry;
  readonly ttl: number;
}

export type LockResult = 'won' | 'held' | 'filled';

const CLAIM_TOKENS = `
local tokens, life = {}, tonumber(ARGV[2])
for i, key in ipairs(KEYS) do
  local token = redis.call('GET', key)
  if not token then
    token = ARGV[1]
    redis.call('SET', key, token, 'PX', 2 * life)
  elseif redis.call('PTTL', key) < life then
    redis.call('PEXPIRE', key, 2 * life)
  end
  tokens[i] = token
end
return tokens`;

// A holder with another stamp is loading a value that nobody will accept, so it is displaced.
const LOCK = `
local results = {}
for i = 1, #KEYS / 2 do
  local lock, stamp, seenAt = KEYS[2 * i], ARGV[2 * i], tonumber(ARGV[2 * i + 1])
  local start = redis.call('GETRANGE', KEYS[2 * i - 1], 0, #stamp + 20)
  local holder = redis.call('GET', lock)
  if start:sub(1, #stamp) == stamp and (tonumber(start:match('^%d+', #stamp + 1)) or 0) > seenAt then
    results[i] = 'filled'
  elseif holder and holder:sub(1, #stamp) == stamp then
    results[i] = 'held'
  else
    redis.call('SET', lock, stamp .. ARGV[1], 'PX', ${LOCK_MS})
    results[i] = 'won'
  end
end
return results`;

const RENEW = `
for i, lock in ipairs(KEYS) do
  if redis.call('GET', lock) == ARGV[i] then redis.call('PEXPIRE', lock, ${LOCK_MS}) end
end
return {}`;

// A holder that lost its lock stores nothing, so it cannot overwrite a newer value.
const FILL = `
for i = 1, #KEYS / 2 do
  local holder, text = ARGV[3 * i - 2], ARGV[3 * i - 1]
  if holder == '' or redis.call('GET', KEYS[2 * i]) == holder then
    if text ~= '' then redis.call('SET', KEYS[2 * i - 1], text, 'PX', ARGV[3 * i]) end
    redis.call('DEL', KEYS[2 * i])
  end
end
return {}`;

/** Entries, their rebuild locks, and the tag tokens that say whether an entry still counts. */
export class RedisStore {
  /** Part of every entry's key, so that different shapes of a value never meet. */
  version = '';
  private readonly claimScript: Script<string[]>;
  private readonly lockScript: Script<LockResult[]>;
  private readonly renewScript: Script<never[]>;
  private readonly fillScript: Script<never[]>;

  constructor(
    private readonly link: RedisLink,
    private readonly prefix: string,
  ) {
    this.claimScript = link.script('claimTokens', CLAIM_TOKENS);
    this.lockScript = link.script('lockEntries', LOCK);
    this.renewScript = link.script('renewLocks', RENEW);
    this.fillScript = link.script('fillEntries', FILL);
  }

  /** Reads entries and their tokens together. Tokens are made to outlive `retention`. */
  lookUp(
    wanted: readonly Wanted[],
    epoch: string,
    retention: number,
    budget: RedisBudget,
  ): Promise<Stamped[]> {
    return inTurns(wanted, (part) => this.lookUpAtOnce(part, epoch, retention, budget));
  }

  private async lookUpAtOnce(
    wanted: readonly Wanted[],
    epoch: string,
    retention: number,
    budget: RedisBudget,
  ): Promise<Stamped[]> {
    const { link } = this;
    const tags = [...new Set(wanted.flatMap((want) => want.tags))];
    const [tokens, texts] = await link.wait(
      budget,
      Promise.all([
        link.bySlot(tags.map(this.tokenKey), String, (keys) =>
          this.claimScript([...keys], [nonce(), retention + LOCK_MS]),
        ),
        link.bySlot(wanted.map(this.entryKey), String, (keys) => link.client.mget([...keys])),
      ]),
      wanted.length,
    );
    const tokenOf = new Map(tags.map((tag, index) => [tag, tokens[index]]));
    return wanted.map(({ key, tags }, index) => {
      const stamp = `${epoch},${tags.map((tag) => tokenOf.get(tag)).join()}|`;
      const text = texts[index];
      const stored = text?.startsWith(stamp) ? parseEntry(text.slice(stamp.length)) : undefined;
      return { key, stamp, stored, invalidated: Boolean(text) && !stored };
    });
  }

  lock(lookups: readonly Stamped[], owner: string, budget: RedisBudget): Promise<LockResult[]> {
    const lock = (group: readonly Stamped[]) =>
      this.lockScript(group.flatMap(this.entryAndLockKeys), [
        owner,
        ...group.flatMap(({ stamp, stored }) => [stamp, stored?.loadedAt ?? -1]),
      ]);
    return inTurns(lookups, (part) =>
      this.link.wait(budget, this.link.bySlot(part, this.entryKey, lock), part.length),
    );
  }

  renew(lookups: readonly Stamped[], owner: string): Promise<unknown> {
    const renew = (group: readonly Stamped[]) =>
      this.renewScript(
        group.map(this.lockKey),
        group.map(({ stamp }) => stamp + owner),
      );
    return inTurns(lookups, (part) => this.link.bySlot(part, this.entryKey, renew));
  }

  /** Stores entries and releases their locks. With no owner, it stores them regardless. */
  fill(fills: readonly Fill[], owner: string | undefined): Promise<unknown> {
    const fill = (group: readonly Fill[]) =>
      this.fillScript(
        group.flatMap(({ lookup }) => this.entryAndLockKeys(lookup)),
        group.flatMap(({ lookup: { stamp }, entry, ttl }) => [
          owner ? stamp + owner : '',
          entry && ttl > 0 ? stamp + formatEntry(entry) : '',
          ttl,
        ]),
      );
    return inTurns(fills, (part) =>
      this.link.bySlot(part, ({ lookup }) => this.entryKey(lookup), fill),
    );
  }

  async deleteTokens(tags: readonly string[], budget: RedisBudget): Promise<void> {
    const { link } = this;
    const remove = async (keys: readonly string[]) => [await link.client.del([...keys])];
    await inTurns(tags.map(this.tokenKey), (keys) =>
      link.wait(budget, link.bySlot(keys, String, remove), keys.length),
    );
  }

  private readonly tokenKey = (tag: string) => `${this.prefix}:tag:${tag}`;
  private readonly entryKey = ({ key }: { key: string }) => `${this.prefix}:${this.version}:${key}`;
  // The braces put a lock in its entry's hash slot.
  private readonly lockKey = (lookup: Stamped) => `${this.prefix}:lock:{${this.entryKey(lookup)}}`;
  private readonly entryAndLockKeys = (lookup: Stamped) => [
    this.entryKey(lookup),
    this.lockKey(lookup),
  ];
}

/** One huge command would hold up every other request's, and time out a healthy Redis. */
async function inTurns<Item, Reply>(
  items: readonly Item[],
  send: (part: readonly Item[]) => Promise<Reply[]>,
): Promise<Reply[]> {
  const replies: Reply[] = [];
  for (let from = 0; from < items.length; from += ITEMS_PER_TURN) {
    replies.push(...(await send(items.slice(from, from + ITEMS_PER_TURN))));
  }
  return replies;
}

function formatEntry({ loadedAt, loadMs, chance, cap, encoded }: StoredEntry): string {
  return `${loadedAt} ${loadMs} ${chance} ${cap}\n${encoded}`;
}

function parseEntry(text: string): StoredEntry {
  const end = text.indexOf('\n');
  const [loadedAt = 0, loadMs = 0, chance = 0, cap = 0] = text.slice(0, end).split(' ').map(Number);
  return { loadedAt, loadMs, chance, cap, encoded: text.slice(end + 1) };
}
