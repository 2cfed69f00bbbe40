import { setTimeout as sleep } from 'node:timers/promises';
import type { Statement } from '../../tools/sql-proxy.js';
import { ALL_KEYS, EVENT_IDS, fillSql, organizerOf, padSql } from './dataset.js';
import type { Key } from './history.js';
import { loadsEvents, type Scenario, type Stage } from './scenario.js';
import type { Member } from './stack.js';

const HOT = 1;
const BULK_ROWS = 100_000;
/** Long enough for a write that does not show to break every bound. */
const WATCH_MS = 1500;

const loadsHot = (query: Statement) => loadsEvents(query) && query.values.includes(String(HOT));

/** Invalidates the hot row, and keeps back the answer to the first query that rebuilds it. */
async function stallRebuild({ members, traffic }: Stage) {
  await sleep(300);
  const holds = members.map((member) => ({ member, ...member.sqlProxy.holdReply(loadsHot) }));
  await traffic.write([HOT], 0, (version) => traffic.mutate(members[0], HOT, version));
  const first = await Promise.race(holds.map((hold) => hold.reached.then(() => hold)));
  for (const hold of holds) if (hold !== first) hold.release();
  return first;
}

export async function kill(stage: Stage, victim: Member) {
  const killedAt = performance.now();
  stage.excuse(({ via, sentAt }) => via === victim.index && sentAt <= killedAt);
  await victim.kill();
}

function deleteAndRestore({ traffic }: Stage, keys: Key[], sql: string) {
  return traffic.reserve(keys, async () => {
    await traffic.writeSql(keys, () => sql, { deletes: true });
    await sleep(WATCH_MS);
    await traffic.writeSql(
      keys.filter((key) => typeof key === 'number'),
      fillSql,
    );
  });
}

export const OTHER_FAULTS: Record<string, Scenario> = {
  'lock-holder': {
    title: 'Lock holder killed',
    fault: 'process',
    async run(stage) {
      const { member } = await stage.traffic.reserve([HOT], async () => {
        const holder = await stallRebuild(stage);
        await kill(stage, holder.member);
        // No write displaces the lock, so the others must outwait it.
        await sleep(3000);
        return holder;
      });
      await member.restart();
    },
  },

  writer: {
    title: 'Writer killed between commit and relay',
    fault: 'process',
    async run(stage) {
      const { traffic, members } = stage;
      const [writer] = members;
      await traffic.reserve([HOT], async () => {
        // The writer never answers, so the commit is what others must follow.
        await traffic.write([HOT], 'postgres', async (version) => {
          const hold = writer.sqlProxy.holdReply(
            ({ text, values }) => text.includes('UPDATE events') && values.includes(`${version}`),
          );
          traffic.mutate(writer, HOT, version).catch(() => {});
          await hold.reached;
          void kill(stage, writer);
        });
        await sleep(WATCH_MS);
      });
      await writer.restart();
    },
  },

  paused: {
    title: 'Replica paused for 3 s',
    fault: 'process',
    async run({ members: [member] }) {
      member.process.pause();
      await sleep(3000);
      member.process.resume();
      await sleep(WATCH_MS);
    },
  },

  postgres: {
    title: 'Postgres crashed and restarted',
    fault: 'process',
    async run(stage) {
      const killedAt = performance.now();
      await stage.postgres.kill();
      await sleep(2000);
      await stage.postgres.restart();
      stage.traffic.history.outages.push({ from: killedAt, to: performance.now() });
      await stage.untilHealthy();
      const backAt = performance.now();
      stage.excuse(({ sentAt, ms }) => sentAt + ms >= killedAt && sentAt <= backAt);
    },
  },

  'slow-query': {
    title: 'A 2 s query on the hottest key',
    run: (stage) =>
      stage.traffic.reserve([HOT], async () => {
        const rebuild = await stallRebuild(stage);
        const countLoads = () => stage.queries().filter(loadsHot).length;
        const before = countLoads();
        await sleep(2000);
        rebuild.release();
        await sleep(500);
        const extra = countLoads() - before;
        stage.finally(() =>
          extra > 0 ? `the slow query was sent ${extra} more times` : undefined,
        );
      }),
  },

  transaction: {
    title: 'Unrelated write transaction held open',
    async run({ pool }) {
      const client = await pool.connect();
      await client.query(
        "BEGIN; INSERT INTO users (id, handle, display_name) VALUES (999, 'late', '')",
      );
      await sleep(4000);
      await client.query('COMMIT');
      client.release();
    },
  },

  update: {
    title: 'Plain SQL UPDATE',
    async run({ traffic }) {
      const hottest = EVENT_IDS.slice(0, 10);
      await traffic.reserve(hottest, async () => {
        for (let round = 0; round < 8; round++) {
          await traffic.writeSql(
            hottest,
            (version) =>
              `UPDATE events SET price_cents = ${version} WHERE id IN (${hottest.join()})`,
          );
          await sleep(500);
        }
      });
    },
  },

  cascade: {
    title: 'Plain SQL cascade DELETE',
    run(stage) {
      const user = organizerOf(HOT);
      const events = EVENT_IDS.filter((id) => organizerOf(id) === user);
      return deleteAndRestore(stage, events, `DELETE FROM users WHERE id = ${user}`);
    },
  },

  truncate: {
    title: 'Plain SQL TRUNCATE',
    run: (stage) => deleteAndRestore(stage, ALL_KEYS, 'TRUNCATE events CASCADE'),
  },

  bulk: {
    title: 'Plain SQL UPDATE of 100,000 rows',
    async run({ traffic, pool }) {
      await pool.query(padSql(BULK_ROWS));
      await traffic.reserve(EVENT_IDS, async () => {
        await traffic.writeSql(
          EVENT_IDS,
          (version) => `UPDATE events SET price_cents = ${version} WHERE id <= ${BULK_ROWS}`,
        );
        await sleep(WATCH_MS);
      });
    },
  },
};
