// Changes to the schema, the triggers and the outbox. No request and no write may fail.
import { setTimeout as sleep } from 'node:timers/promises';
import { catalogTables } from '../../src/app/catalog/tables.js';
import { outboxSql } from '../../src/index.js';
import { until } from '../../tools/topologies.js';
import { ALL_KEYS, EVENT_IDS } from './dataset.js';
import type { Scenario, Stage } from './scenario.js';

/** Replicas have this long to find a change in the catalog. */
const NOTICE_MS = 2000;
const WATCH_MS = 2500;
const FOLLOW_EVENTS = catalogTables.map(({ sql }) => sql).join('');

/** Counts as a write that is acknowledged only once replicas must have noticed it. */
function changeUnseen({ traffic, pool }: Stage, sql: (version: number) => string) {
  return traffic.write(EVENT_IDS, 'postgres', async (version) => {
    await pool.query(sql(version));
    await sleep(NOTICE_MS);
  });
}

const setPrices = (version: number) =>
  `UPDATE events SET price_cents = ${version} WHERE id <= ${EVENT_IDS.length}`;

async function countSuspending({ members }: Stage): Promise<number> {
  const statuses = await Promise.all(
    members.map(async ({ process }) => (await fetch(`${process.origin}/readyz`)).json()),
  );
  return (statuses as { suspended?: number }[]).filter(({ suspended }) => suspended).length;
}

/** Lets the traffic's own writes go on while no trigger reports them. */
async function breakAndMend(stage: Stage, damage: string, repair: string) {
  await stage.traffic.reserve(ALL_KEYS, () =>
    changeUnseen(stage, (version) => `LOCK events; ${damage}; ${setPrices(version)}`),
  );
  const suspending = await countSuspending(stage);
  stage.finally(() =>
    suspending < stage.members.length ? `only ${suspending} replicas reported it` : undefined,
  );
  await sleep(WATCH_MS);
  await stage.pool.query(repair);
  await until('every replica to cache again', async () => (await countSuspending(stage)) === 0);
  await stage.untilHealthy();
  await sleep(WATCH_MS);
}

export const DATABASE_FAULTS: Record<string, Scenario> = {
  'column-renamed': {
    title: 'A column that the triggers read renamed',
    async run({ traffic, pool }) {
      // The API needs the column too, so it is away only within one transaction.
      const rename = (from: string, to: string) => `ALTER TABLE events RENAME ${from} TO ${to}`;
      await traffic.reserve(EVENT_IDS, async () => {
        await traffic.write(EVENT_IDS, 'postgres', (version) =>
          pool.query(
            [rename('city_key', 'place'), setPrices(version), rename('place', 'city_key')].join(
              ';',
            ),
          ),
        );
        await sleep(WATCH_MS);
      });
    },
  },

  rewrite: {
    title: 'Rows rewritten by ALTER COLUMN TYPE',
    run: (stage) =>
      stage.traffic.reserve(EVENT_IDS, async () => {
        await changeUnseen(
          stage,
          (version) => `ALTER TABLE events ALTER price_cents TYPE int
            USING CASE WHEN id <= ${EVENT_IDS.length} THEN ${version} ELSE price_cents END`,
        );
        await sleep(WATCH_MS);
      }),
  },

  malformed: {
    title: 'Malformed rows in the outbox',
    run: ({ pool }) =>
      pool.query(`INSERT INTO frescor_cache.outbox (tags) VALUES ('{NULL}'), ('{}'), ('{""}')`),
  },

  'trigger-dropped': {
    title: 'A trigger dropped, then made again',
    run: (stage) => breakAndMend(stage, 'DROP TRIGGER frescor_update ON events', FOLLOW_EVENTS),
  },

  'outbox-dropped': {
    title: 'The outbox dropped, then made again',
    run: (stage) => breakAndMend(stage, 'DROP TABLE frescor_cache.outbox CASCADE', outboxSql),
  },
};
