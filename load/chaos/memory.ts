import { startReplica } from '../../tools/frescor.js';
import { query, startPostgres } from '../../tools/postgres.js';
import { run } from '../../tools/processes.js';
import { startRedis } from '../../tools/redis.js';
import { eventsById, send, type Versioned } from './client.js';
import { EVENT_IDS, fillSql, padSql } from './dataset.js';

export interface MemoryResult {
  keys: number;
  /** The replica's highest resident memory in each tenth of the keys. */
  peaksMb: number[];
  broken: string[];
}

const KEYS_A_REQUEST = 50;
const CLIENTS = 8;
/** Most of the cache's room is only for entries that are read again. */
const REREAD_ONE_IN = 4;
const STAGES = 10;
const SAMPLE_MS = 250;
const MAX_MB = 500;
/** Memory has levelled off if the last three tenths add no more than this share to the peak. */
const MAX_LATE_GROWTH = 0.1;

/** The scenario reads by id alone, and these would triple the time that its rows take to insert. */
const DROP_INDEXES = `DO $$ DECLARE name text; BEGIN
  FOR name IN SELECT indexrelid::regclass FROM pg_index
    WHERE indrelid = 'events'::regclass AND NOT indisprimary
  LOOP EXECUTE 'DROP INDEX ' || name; END LOOP;
END $$; SET session_replication_role = replica`;

const residentMb = async (pid: number | undefined) =>
  (Number(await run('ps', ['-o', 'rss=', '-p', String(pid)])) * 1024) / 1e6;

/** Has one replica, with default settings, read `keys` different rows as fast as it can. */
export async function floodMemory(keys: number): Promise<MemoryResult> {
  const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
  const replica = await startReplica({ DATABASE_URL: postgres.url, REDIS_URL: redis.url });
  const firstId = EVENT_IDS.length + 1;
  await query(postgres.url, `${fillSql(0)}; ${DROP_INDEXES}; ${padSql(firstId + keys)}`);

  let asked = 0;
  let wrong = 0;
  let failure: unknown;
  const peaksMb = Array.from({ length: STAGES }, () => 0);
  async function sample() {
    const stage = Math.min(Math.floor((asked / keys) * STAGES), STAGES - 1);
    const mb = await residentMb(replica.pid);
    peaksMb[stage] = Math.max(peaksMb[stage] ?? 0, mb);
  }
  async function read(ids: number[]) {
    const found = await send<Record<string, Versioned | null>>(replica.url, eventsById(ids));
    wrong += ids.filter((id, index) => found[`e${index}`]?.version !== id).length;
  }
  async function readUntilDone() {
    for (let batch = 0; asked < keys; batch++) {
      const length = Math.min(KEYS_A_REQUEST, keys - asked);
      const ids = Array.from({ length }, () => firstId + asked++);
      await read(ids);
      // In another order, so that the entries answer and not the finished response.
      if (batch % REREAD_ONE_IN === 0) await read(ids.toReversed());
    }
  }
  const fail = (error: unknown) => (failure ??= error);
  const sampling = setInterval(() => void sample().catch(fail), SAMPLE_MS);
  await Promise.all(Array.from({ length: CLIENTS }, () => readUntilDone().catch(fail)));
  clearInterval(sampling);
  await sample().catch(fail);
  await replica.kill();
  await Promise.all([postgres.stop(), redis.stop()]);

  const [peak, earlyPeak] = [Math.max(...peaksMb), Math.max(...peaksMb.slice(0, -3))];
  const broken = [
    failure instanceof Error && `the flood failed: ${failure.message}`,
    wrong > 0 && `${wrong} rows were wrong`,
    peak >= MAX_MB && `resident memory reached ${peak.toFixed(0)} MB`,
    peak > earlyPeak * (1 + MAX_LATE_GROWTH) && 'resident memory was still growing',
  ].filter((line) => typeof line === 'string');
  return { keys: asked, peaksMb, broken };
}
