// For a longer search: SQL_SEED=100 SQL_SCHEMAS=20 SQL_READS=10000 npx vitest run test/pool/generated
import { expect, test } from 'vitest';
import { startRedis } from '../support/index.js';
import { play } from './generated/play.js';

const FIRST_SEED = Number(process.env.SQL_SEED ?? 1);
const SCHEMAS = Number(process.env.SQL_SCHEMAS ?? 2);
const READS = Number(process.env.SQL_READS ?? 3000);

test.for(Array.from({ length: SCHEMAS }, (_, at) => FIRST_SEED + at))(
  "every read of generated schema %i is Postgres's own answer",
  { timeout: 60_000 + READS * 20 },
  async (seed) => {
    // One schema in four is read by two replicas that share a Redis.
    const redis = seed % 4 === 2 ? (await startRedis()).url : undefined;
    const totals = await play(seed, READS, redis);
    if (process.env.SQL_READS) console.log(JSON.stringify({ seed, ...totals }));
    expect(totals.hits).toBeGreaterThan(totals.reads / 10);
    expect(totals.changed).toBeGreaterThan(0);
    expect(totals.pruned).toBeGreaterThan(0);
    expect(totals.locks).toBeGreaterThan(0);
  },
);
