import { isIP } from 'node:net';
import type { Cluster, Redis } from 'ioredis';
import { lazy } from '../common/lazy.js';
import type { RedisTarget } from './url.js';

export type RedisClient = Redis | Cluster;

const ioredis = lazy<typeof import('ioredis')>('ioredis');

export const isCluster = (client: RedisClient): client is Cluster => client.isCluster;

const RECONNECT_MS = 250;

// By default ioredis queues, retries and resends. Here a command fails at once, or runs once.
const FAIL_FAST = {
  maxRetriesPerRequest: 0,
  autoResendUnfulfilledCommands: false,
  connectTimeout: 2000,
  socketTimeout: 2000,
  disconnectTimeout: 100,
  // The check needs INFO, which may be denied. The breaker's own probe finds a server not ready.
  enableReadyCheck: false,
  maintNotifications: 'disabled',
} as const;

/**
 * Hosted services route by this name, which Node sends only when told to. Their clusters have one
 * name too, and announce shards by addresses that no certificate lists.
 */
function serverNameOf({ topology, nodes: [node, ...others] }: RedisTarget): string | undefined {
  if (!node || others.length > 0 || topology === 'sentinel' || isIP(node.host)) return undefined;
  return node.host;
}

/** Creates a client that has not yet connected. */
export function createRedisClient(target: RedisTarget): RedisClient {
  const { Cluster, Redis } = ioredis();
  const { username, password, db, nodes } = target;
  const tls = target.tls ? { servername: serverNameOf(target) } : undefined;
  const connection = { ...FAIL_FAST, username, password, tls };
  const lifecycle = { lazyConnect: true, enableOfflineQueue: false };

  if (target.topology === 'cluster') {
    return new Cluster([...nodes], {
      ...lifecycle,
      redisOptions: connection,
      clusterRetryStrategy: () => RECONNECT_MS,
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      // Certificates name hosts, so the names must not be resolved to addresses first.
      dnsLookup: (address, done) => done(null, address),
    });
  }
  const options = { ...connection, ...lifecycle, db, retryStrategy: () => RECONNECT_MS };
  if (target.topology === 'standalone') return new Redis({ ...options, ...nodes[0] });
  return new Redis({
    ...options,
    sentinels: [...nodes],
    name: target.masterName,
    sentinelUsername: target.sentinelUsername,
    sentinelPassword: target.sentinelPassword,
    sentinelTLS: tls,
    enableTLSForSentinelMode: target.tls,
    sentinelCommandTimeout: 1000,
    sentinelRetryStrategy: () => RECONNECT_MS,
    failoverDetector: true,
  });
}
