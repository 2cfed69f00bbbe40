import type { Redis } from 'ioredis';
import { RedisBudget } from './budget.js';
import type { RedisLink } from './link.js';

/** What the masters say of themselves. A hosted Redis may say less, and a user may be denied INFO. */
export interface ServerReport {
  /** Changes whenever a master restarts or is replaced. */
  readonly identity: string | undefined;
  /** How often FLUSHALL and FLUSHDB have run. */
  readonly flushes: number | undefined;
  /** A flush is still freeing memory, and may not have been counted yet. */
  readonly flushing: boolean;
  /** A master holds over half of its memory limit. */
  readonly mayBeEvicting: boolean;
}

/** Eviction may free lazily too, but only a few keys at a time. */
const LAZY_FLUSH_KEYS = 1000;

/** Connects to every master, and rejects with the reason if they cannot serve as a cache. */
export async function checkServer(link: RedisLink): Promise<ServerReport> {
  const masters = await link.reachMasters();
  const infos = await readInfos(link, masters, RedisBudget.patient());
  if (!link.client.isCluster) await refuseSharding(link);
  const demoted = masters.find((_, index) => infos[index]?.includes('\nrole:slave'));
  if (demoted) {
    // After a failover the address leads to the new master, but this connection never will.
    demoted.disconnect(true);
    throw new Error('The server is a read-only replica');
  }
  return reportOf(link, infos);
}

export async function askServer(link: RedisLink, budget: RedisBudget): Promise<ServerReport> {
  return reportOf(link, await readInfos(link, link.masters(), budget));
}

/** A server too slow for a request's few round trips would only open the breaker again. */
export async function checkSpeed(link: RedisLink): Promise<void> {
  const budget = new RedisBudget();
  for (let trip = 0; trip < 4; trip++) await link.wait(budget, link.client.ping());
}

function readInfos(link: RedisLink, masters: Redis[], budget: RedisBudget): Promise<string[]> {
  return link.wait(budget, Promise.all(masters.map((master) => master.info('all').catch(refused))));
}

function refused(error: Error): string {
  if (/^NOPERM|unknown command/.test(error.message)) return '';
  throw error;
}

/** One shard of a cluster takes the commands for its own keys, and would seem to work at times. */
async function refuseSharding({ client, namespace }: RedisLink): Promise<void> {
  await client.eval('return 0', 2, `${namespace}:{a}`, `${namespace}:{b}`).catch((cause: Error) => {
    if (!/^(CROSSSLOT|MOVED|CLUSTERDOWN)/.test(cause.message)) throw cause;
    throw new Error('The server is part of a cluster, so its URL must begin with redis+cluster://');
  });
}

function reportOf(link: RedisLink, infos: string[]): ServerReport {
  const ids = infos.map((info) => info.match(/(?<=^(?:run_id|master_replid):)\w+/gm) ?? []);
  const identified = ids.every((found) => found.length === 2);
  const flushes = infos.join('\n').match(/(?<=^cmdstat_flush(?:all|db):calls=)\d+/gm) ?? [];
  const counted = infos.every((info) => info.includes('\ncmdstat_'));
  return {
    identity: identified ? `${ids.flat().sort().join()}/${link.target.db}` : undefined,
    flushes: counted ? flushes.reduce((sum, calls) => sum + Number(calls), 0) : undefined,
    flushing: infos.some((info) => figure(info, 'lazyfree_pending_objects') > LAZY_FLUSH_KEYS),
    mayBeEvicting: infos.some((info) => {
      const limit = figure(info, 'maxmemory');
      return limit > 0 && figure(info, 'used_memory') > limit / 2;
    }),
  };
}

const figure = (info: string, name: string) =>
  Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)?.[1]);
