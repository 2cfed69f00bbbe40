import pg from 'pg';
import { startReplica } from '../../tools/frescor.js';
import { startPostgres } from '../../tools/postgres.js';
import { startProxy } from '../../tools/proxy.js';
import { startSqlProxy, type Statement } from '../../tools/sql-proxy.js';
import { TOPOLOGIES, until, type TopologyName } from '../../tools/topologies.js';

export type Stack = Awaited<ReturnType<typeof startStack>>;
export type Member = Awaited<ReturnType<typeof startMember>>;

const BREAKER_OPENED = /"time":(\d+).*Redis is not in use until it recovers: (.*)"/g;

/** A replica, with proxies of its own in front of Postgres and a standalone Redis. */
async function startMember(index: number, databaseUrl: string, redisUrl: string) {
  const sqlProxy = await startSqlProxy(databaseUrl);
  const redisProxy = redisUrl.startsWith('redis:') ? await startProxy(redisUrl) : undefined;
  const env = {
    DATABASE_URL: sqlProxy.url,
    REDIS_URL: redisProxy?.url ?? redisUrl,
    RATE_LIMIT_ENABLED: 'false',
  };
  const member = {
    index,
    sqlProxy,
    redisProxy,
    process: await startReplica(env),
    /** Whether a load balancer would send it requests. */
    serving: true,
    async kill() {
      member.serving = false;
      await member.process.kill();
    },
    async restart() {
      member.process = await startReplica(env);
      member.serving = true;
    },
    /** Why its breaker has opened since `time`, which is from `performance.now()`. */
    breakerCausesSince: (time: number) =>
      [...member.process.logs().matchAll(BREAKER_OPENED)]
        .filter(([, at]) => Number(at) >= performance.timeOrigin + time)
        .map(([, , cause]) => `replica ${index}: ${cause}`),
    async isHealthy() {
      const response = await fetch(`${member.process.origin}/readyz`);
      const status = (await response.json()) as Record<string, unknown>;
      return response.ok && status.redis === 'trusted' && status.outbox === 'current';
    },
    stop: () => Promise.all([member.kill(), sqlProxy.stop(), redisProxy?.stop()]),
  };
  return member;
}

/** Three replicas, on a Postgres and a Redis that nothing else uses. */
export async function startStack(topology: TopologyName) {
  const [postgres, redis] = await Promise.all([startPostgres(), TOPOLOGIES[topology]()]);
  const start = (index: number) => startMember(index, postgres.url, redis.url);
  const members = await Promise.all([start(0), start(1), start(2)]);
  const pool = new pg.Pool({ connectionString: postgres.url });
  // A restart ends idle connections; the pool replaces them.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));

  return {
    postgres,
    redis,
    members,
    pool,
    untilHealthy: () =>
      until('every replica to trust Redis and follow the outbox', async () =>
        (await Promise.all(members.map((member) => member.isHealthy()))).every(Boolean),
      ),
    /** The data queries that replicas have sent, writes aside, since `forgetQueries`. */
    queries: (): Statement[] =>
      members.flatMap(({ sqlProxy }) => sqlProxy.dataQueries(/^(?!\s*(INSERT|UPDATE))/)),
    forgetQueries: () => members.forEach(({ sqlProxy }) => sqlProxy.reset()),
    async stop() {
      await Promise.all([...members.map((member) => member.stop()), pool.end()]);
      await Promise.all([postgres.stop(), redis.stop()]);
    },
  };
}
