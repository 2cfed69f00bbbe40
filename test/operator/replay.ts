// Sends the same seeded traffic to fields that differ only in their maxAge, on an injected clock.
// Each field's real hit ratio is then the rerun for the others' predictions.
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { drive } from '../../load/bench/driver.js';
import { toCall } from '../../load/bench/requests.js';
import { STEP_MS } from '../../src/operator/history.js';
import type { CacheOptions } from '../../src/index.js';
import { TestClock } from '../engine/clock.js';
import { flushed } from '../engine/world.js';
import { startRedis } from '../support/index.js';
import { listen, startWatched, type Host } from './server.js';

export interface Replay {
  lifetimes: number[];
  skewed: boolean;
  keys: number;
  readsPerSecond: number;
  seconds: number;
  /** For each read. */
  writes?: number;
  untagged?: boolean;
  staleWhileRevalidate?: number;
  replicas?: number;
  options?: CacheOptions<any>;
}

function seeded(seed: number) {
  const generator = xoroshiro128plus(seed);
  return () => uniformFloat64(generator);
}

function hostOf({ lifetimes, untagged, staleWhileRevalidate }: Replay): Host {
  const window = staleWhileRevalidate ? `, staleWhileRevalidate: ${staleWhileRevalidate}` : '';
  const fields = lifetimes.map((n) => `for${n}(id: ID!): ID @cacheControl(maxAge: ${n}${window})`);
  return {
    typeDefs: `type Query {\n${fields.join('\n')}\n}
      type Mutation { write(id: ID!): ID @invalidates(tags: ["item:{id}"]) }`,
    resolvers(cache) {
      const resolvers = lifetimes.map((n) => {
        const loader = cache.loader({
          name: `for${n}`,
          serves: [`Query.for${n}`],
          tags: untagged ? [] : ['item:{key}'],
          loadOne: async (id: string) => id,
        });
        return [`for${n}`, (_: unknown, { id }: any, context: any) => loader.load(context, id)];
      });
      return { Query: Object.fromEntries(resolvers), Mutation: { write: () => 1 } };
    },
  };
}

export async function replay(plan: Replay) {
  const { lifetimes, skewed, keys, readsPerSecond, seconds, writes = 0, replicas = 1 } = plan;
  const random = seeded(1);
  const clock = Object.assign(new TestClock(), { random: seeded(2) });
  const redis = replicas > 1 ? (await startRedis()).url : undefined;
  const servers = await Promise.all(
    Array.from({ length: replicas }, () =>
      startWatched(hostOf(plan), { clock, redis, ...plan.options }),
    ),
  );
  // Steps follow the injected clock here, not the wall's.
  for (const { monitor } of servers) await monitor.stop();
  let chosen = servers[0]!;
  const port = await listen((request, response) => chosen.graphql(request, response));
  const pickKey = () => Math.floor(skewed ? (keys + 1) ** random() : keys * random());
  const call = (query: string, id: number) =>
    toCall({ query, variables: { id }, expected: '"data"' });
  const fields = lifetimes.map((n) => `for${n}(id:$id)`);
  // With Redis, each request costs a round trip, so one request reads all the fields.
  const selections = redis ? [fields.join(' ')] : fields;

  function* calls(reads: number) {
    for (let read = 0; read < reads; read++) {
      clock.skip((-Math.log(1 - random()) * 1000) / readsPerSecond);
      chosen = servers[Math.floor(random() * replicas)]!;
      const id = pickKey();
      for (const selection of selections) yield call(`query($id:ID!){${selection}}`, id);
      for (
        let write = Math.floor(read * writes);
        write < Math.floor((read + 1) * writes);
        write++
      ) {
        yield call('mutation($id:ID!){write(id:$id)}', pickKey());
      }
    }
  }

  const reads = (readsPerSecond * STEP_MS) / 1000;
  const requests = reads * selections.length + Math.floor(reads * writes);
  for (let step = 0; step < (seconds * 1000) / STEP_MS; step++) {
    const sequence = calls(reads);
    await drive(port, { next: () => sequence.next().value!, connections: 1, requests });
    for (const { monitor, engine } of servers) {
      await flushed(engine);
      await monitor.endStep(Math.round(clock.now()));
    }
  }
  return servers[0]!;
}

/** The largest difference, in points, between a prediction and its rerun. */
export async function worstError(plan: Replay) {
  const { fields } = await (await replay(plan)).report();
  const errors = fields.flatMap(({ predictions }) =>
    fields.map(({ maxAge, hitRatio }) => {
      const predicted = predictions.find((one) => one.maxAge === maxAge)!;
      return 100 * (predicted.hitRatio - hitRatio);
    }),
  );
  const ratios = fields.map(({ hitRatio }) => 100 * hitRatio);
  return { error: Math.max(...errors.map(Math.abs)), ratios };
}
