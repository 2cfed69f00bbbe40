import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './processes.js';
import { startRedis } from './redis.js';

export interface Security {
  password?: string;
  /** Paths of a certificate for `localhost`, which signs itself, and of its key. */
  tls?: { certificate: string; key: string };
}

export type RedisNode = Awaited<ReturnType<typeof startNode>>;

export interface Topology {
  /** What `REDIS_URL` takes. */
  url: string;
  /** The servers that hold data, masters first. */
  nodes: [RedisNode, ...RedisNode[]];
  watcher?: RedisNode;
  stop(): Promise<unknown>;
}

const SLOTS = 16_384;
const PATIENCE_MS = 30_000;

/** Waits for `holds`; a rejection counts as "not yet". */
export async function until(what: string, holds: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds().catch(() => false))) {
    if (Date.now() > deadline) throw new Error(`Waited ${PATIENCE_MS / 1000} s for ${what}.`);
    await sleep(50);
  }
}

async function startNode({ password, tls }: Security, lines: string[] = [], args: string[] = []) {
  const tlsPort = tls && (await freePort());
  const tlsLines = tls && [
    `tls-port ${tlsPort}`,
    `tls-cert-file ${tls.certificate}`,
    `tls-ca-cert-file ${tls.certificate}`,
    `tls-key-file ${tls.key}`,
    'tls-auth-clients no',
    'tls-replication yes',
    'tls-cluster yes',
  ];
  const config = [...(tlsLines ?? []), ...lines].join('\n');
  const server = await startRedis({ config, args, password });
  return {
    ...server,
    /** The port that clients and other servers use. */
    publicPort: tlsPort ?? server.port,
    says: async (text: string, name: string, ...values: string[]) =>
      String(await server.command(name, ...values)).includes(text),
  };
}

function urlOf(suffix: string, { password, tls }: Security, nodes: RedisNode[]): string {
  const login = password ? `:${encodeURIComponent(password)}@` : '';
  const hosts = nodes.map(({ publicPort }) => `${tls ? 'localhost' : '127.0.0.1'}:${publicPort}`);
  return `${tls ? 'rediss' : 'redis'}${suffix}://${login}${hosts.join()}`;
}

const stopAll = (nodes: RedisNode[]) => () => Promise.all(nodes.map((node) => node.stop()));

async function standalone(security: Security = {}): Promise<Topology> {
  const node = await startNode(security);
  return { url: urlOf('', security, [node]), nodes: [node], stop: stopAll([node]) };
}

/** Three shards, with no replicas. */
async function cluster(security: Security = {}): Promise<Topology> {
  const start = () => startNode(security, ['cluster-enabled yes', 'cluster-node-timeout 2000']);
  const nodes = await Promise.all([start(), start(), start()]);
  const slots = Array.from({ length: SLOTS }, (_, slot) => slot);
  const firstSlot = (index: number) => Math.floor((index * SLOTS) / nodes.length);
  for (const [index, node] of nodes.entries()) {
    const share = slots.slice(firstSlot(index), firstSlot(index + 1));
    await node.command('CLUSTER', 'ADDSLOTS', ...share);
    await node.command('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    for (const other of nodes.slice(0, index)) {
      await node.command('CLUSTER', 'MEET', '127.0.0.1', other.publicPort);
    }
  }
  for (const node of nodes) {
    await until('the cluster to form', () => node.says('cluster_state:ok', 'CLUSTER', 'INFO'));
  }
  return { url: urlOf('+cluster', security, nodes), nodes, stop: stopAll(nodes) };
}

/** A master, its replica, and a sentinel that promotes the replica after a second of silence. */
async function sentinel(security: Security = {}): Promise<Topology> {
  const { password } = security;
  const master = await startNode(security, ['repl-diskless-sync-delay 0']);
  const standby = await startNode(security, [`replicaof 127.0.0.1 ${master.publicPort}`]);
  await until('replication', () => standby.says('master_link_status:up', 'INFO'));
  const lines = [
    `sentinel monitor main 127.0.0.1 ${master.publicPort} 1`,
    'sentinel down-after-milliseconds main 1000',
    'sentinel failover-timeout main 3000',
    ...(password ? [`sentinel auth-pass main "${password}"`] : []),
  ];
  const watcher = await startNode(security, lines, ['--sentinel']);
  await until('the sentinel to find the replica', () =>
    watcher.says('master-link-status,ok', 'SENTINEL', 'REPLICAS', 'main'),
  );
  const query = password ? `?sentinelPassword=${encodeURIComponent(password)}` : '';
  return {
    url: `${urlOf('+sentinel', security, [watcher])}/main${query}`,
    nodes: [master, standby],
    watcher,
    stop: stopAll([master, standby, watcher]),
  };
}

/** With its link cut and unable to sign in again, the standby misses every later write. */
export async function cutReplication(master: RedisNode, standby: RedisNode): Promise<void> {
  await standby.command('CONFIG', 'SET', 'masteruser', 'nobody');
  await standby.command('CONFIG', 'SET', 'masterauth', 'wrong');
  await master.command('CLIENT', 'KILL', 'TYPE', 'replica');
}

/** Sentinel names the new master before it announces the switch, at which clients connect again. */
export async function untilFailedOver({ nodes: [, standby], watcher }: Topology): Promise<void> {
  if (!standby || !watcher) throw new Error('Expected a Redis that Sentinel watches.');
  await until('the failover', () =>
    watcher.says(`,port,${standby.publicPort},`, 'SENTINEL', 'MASTER', 'main'),
  );
}

/** Starts real Redis servers on loopback, in each arrangement that `REDIS_URL` can name. */
export const TOPOLOGIES = { standalone, cluster, sentinel };
export type TopologyName = keyof typeof TOPOLOGIES;
