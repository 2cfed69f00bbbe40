import { nonce } from '../common/nonce.js';
import type { RedisBudget } from './budget.js';
import type { RedisLink, Script } from './link.js';

export const LOCK_MS = 2000;
const ITEMS_PER_TURN = 500;

/** An entry holds no expiry of its own, so that readers with different policies can share it. */
export interface Timing {
  /** When the query began. */
  readonly loadedAt: number;
  readonly loadMs: number;
  /** From 0 to 1, drawn once, so that every replica agrees on when the entry expires. */
  readonly chance: number;
  /** When the value stops being true by itself. No stale window reaches past it. */
  readonly cap: number;
}

export interface StoredEntry extends Timing {
  /** Tags that the entry gained while loading. Their tokens are stored with it. */
  readonly gainedTags: readonly string[];
  readonly encoded: string;
}

interface Tagged {
  readonly key: string;
  readonly tags: readonly string[];
}

/** What Redis holds for one key. */
export interface Stamped {
  readonly key: string;
  /** The epoch and the tokens of the entry's tags, as they were before any query. */
  readonly stamp: string;
  /** Present only if it carries that stamp. */
  readonly stored: StoredEntry | undefined;
  /** When the entry with that stamp was loaded, whether or not it still counts; or -1. */
  readonly seenAt: number;
  readonly invalidated: boolean;
}

export interface Fill {
  readonly stamped: Stamped;
  /** With no entry, the lock is only released. */
  readonly entry?: StoredEntry;
  /** The tokens of the entry's gained tags. */
  readonly tokens?: ReadonlyMap<string, string>;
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

  constructor(private readonly link: RedisLink) {
    this.claimScript = link.script('claimTokens', CLAIM_TOKENS);
    this.lockScript = link.script('lockEntries', LOCK);
    this.renewScript = link.script('renewLocks', RENEW);
    this.fillScript = link.script('fillEntries', FILL);
  }

  /** Reads entries and their tokens together. Tokens are made to outlive `retention`. */
  lookUp(
    entries: readonly Tagged[],
    epoch: string,
    retention: number,
    budget: RedisBudget,
  ): Promise<Stamped[]> {
    return inTurns(entries, (part) => this.lookUpAtOnce(part, epoch, retention, budget));
  }

  private async lookUpAtOnce(
    entries: readonly Tagged[],
    epoch: string,
    retention: number,
    budget: RedisBudget,
  ): Promise<Stamped[]> {
    const { link } = this;
    const [tokens, texts] = await link.wait(
      budget,
      Promise.all([
        this.claim([...new Set(entries.flatMap(({ tags }) => tags))], retention),
        link.bySlot(entries.map(this.entryKey), String, (keys) => link.client.mget([...keys])),
      ]),
      entries.length,
    );
    const tokenOf = new Map(tokens);
    const found = entries.map(({ key, tags }, index) => {
      const stamp = `${epoch},${tags.map((tag) => tokenOf.get(tag)).join()}|`;
      const text = texts[index];
      const parsed = text?.startsWith(stamp) ? parseEntry(text.slice(stamp.length)) : undefined;
      return { key, stamp, text, parsed };
    });

    // Only an entry itself knows the tags that it gained, so their tokens take a second trip.
    const gained = found.flatMap(({ parsed }) => parsed?.gainedTags ?? []);
    const present = gained.length > 0 ? await this.takeTokens(gained, retention, budget) : tokenOf;
    return found.map(({ key, stamp, text, parsed }) => {
      const counts = parsed?.gainedTags.every((tag, at) => present.get(tag) === parsed.tokens[at]);
      const stored = counts ? parsed : undefined;
      const seenAt = parsed?.loadedAt ?? -1;
      return { key, stamp, stored, seenAt, invalidated: Boolean(text) && !stored };
    });
  }

  /** Each tag's token. A tag that has none is given one. */
  async takeTokens(tags: readonly string[], retention: number, budget: RedisBudget) {
    const take = (part: readonly string[]) =>
      this.link.wait(budget, this.claim(part, retention), part.length);
    return new Map(await inTurns([...new Set(tags)], take));
  }

  private async claim(tags: readonly string[], retention: number): Promise<[string, string][]> {
    const tokens = await this.link.bySlot(tags.map(this.tokenKey), String, (keys) =>
      this.claimScript([...keys], [nonce(), retention + LOCK_MS]),
    );
    return tags.map((tag, index) => [tag, tokens[index] ?? '']);
  }

  lock(stamps: readonly Stamped[], owner: string, budget: RedisBudget): Promise<LockResult[]> {
    const lock = (group: readonly Stamped[]) =>
      this.lockScript(group.flatMap(this.entryAndLockKeys), [
        owner,
        ...group.flatMap(({ stamp, seenAt }) => [stamp, seenAt]),
      ]);
    return inTurns(stamps, (part) =>
      this.link.wait(budget, this.link.bySlot(part, this.entryKey, lock), part.length),
    );
  }

  renew(stamps: readonly Stamped[], owner: string): Promise<unknown> {
    const renew = (group: readonly Stamped[]) =>
      this.renewScript(
        group.map(this.lockKey),
        group.map(({ stamp }) => stamp + owner),
      );
    return inTurns(stamps, (part) => this.link.bySlot(part, this.entryKey, renew));
  }

  /** Stores entries and releases their locks. With no owner, it stores them regardless. */
  fill(fills: readonly Fill[], owner: string | undefined): Promise<unknown> {
    const fill = (group: readonly Fill[]) =>
      this.fillScript(
        group.flatMap(({ stamped }) => this.entryAndLockKeys(stamped)),
        group.flatMap(({ stamped: { stamp }, entry, tokens, ttl }) => [
          owner ? stamp + owner : '',
          entry && ttl > 0 ? stamp + formatEntry(entry, tokens) : '',
          ttl,
        ]),
      );
    return inTurns(fills, (part) =>
      this.link.bySlot(part, ({ stamped }) => this.entryKey(stamped), fill),
    );
  }

  async deleteTokens(tags: readonly string[], budget: RedisBudget): Promise<void> {
    const { link } = this;
    const remove = async (keys: readonly string[]) => [await link.client.del([...keys])];
    await inTurns(tags.map(this.tokenKey), (keys) =>
      link.wait(budget, link.bySlot(keys, String, remove), keys.length),
    );
  }

  deleteEntries(keys: readonly string[]): Promise<unknown> {
    const { link } = this;
    const remove = async (group: readonly string[]) => [await link.client.del([...group])];
    const entryKeys = keys.map((key) => this.entryKey({ key }));
    return inTurns(entryKeys, (part) => link.bySlot(part, String, remove));
  }

  readonly tokenKey = (tag: string) => `${this.link.namespace}:tag:${tag}`;
  private readonly entryKey = ({ key }: { key: string }) =>
    `${this.link.namespace}:${this.version}:${key}`;
  // The braces put a lock in its entry's hash slot.
  private readonly lockKey = (stamped: Stamped) =>
    `${this.link.namespace}:lock:{${this.entryKey(stamped)}}`;
  private readonly entryAndLockKeys = (stamped: Stamped) => [
    this.entryKey(stamped),
    this.lockKey(stamped),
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

/** Three lines: the timing, the gained tags with their tokens (most often empty), and the value. */
function formatEntry(entry: StoredEntry, tokens: Fill['tokens']): string {
  const { loadedAt, loadMs, chance, cap, gainedTags, encoded } = entry;
  const gained = [gainedTags, gainedTags.map((tag) => tokens?.get(tag))];
  const gainedLine = gainedTags.length > 0 ? JSON.stringify(gained) : '';
  return `${loadedAt} ${loadMs} ${chance} ${cap}\n${gainedLine}\n${encoded}`;
}

function parseEntry(text: string): StoredEntry & { tokens: readonly string[] } {
  const [timing = '', gained = ''] = text.split('\n', 2);
  const [loadedAt = 0, loadMs = 0, chance = 0, cap = 0] = timing.split(' ').map(Number);
  const [gainedTags = [], tokens = []] = gained ? (JSON.parse(gained) as string[][]) : [];
  const encoded = text.slice(timing.length + gained.length + 2);
  return { loadedAt, loadMs, chance, cap, gainedTags, tokens, encoded };
}
