import { expect, test, vi } from 'vitest';
import { eventually } from '../support/index.js';
import { NOTE, useHost } from './notes.js';
import { TOKEN } from './server.js';

const { servers, start, writeUnseen } = useHost();
const CHANGE = `UPDATE notes SET body = 'changed' WHERE id = 1`;
const ANOTHER_QUERY = '{ again: note(id: 1) { body } }';

type Server = Awaited<ReturnType<typeof start>>;

async function warmed(...args: Parameters<typeof start>) {
  const server = await start(...args);
  await server.client.data(NOTE);
  return server;
}

async function auditHit({ monitor, client }: Server, query = NOTE) {
  monitor.audit.schedule();
  expect((await client.request(query)).cache).toBe('HIT');
}

/** Lets time pass until the check is over, and gives the verdicts that were reached. */
function verdictsOf({ monitor }: Server) {
  return eventually(() => {
    servers.clock.advance(500);
    const reached = Object.entries(monitor.audit.verdicts).filter(([, count]) => count > 0);
    expect(reached).not.toEqual([]);
    return Object.fromEntries(reached);
  });
}

test.each([
  ['a whole response', NOTE],
  ['an entry', ANOTHER_QUERY],
])('a wrong value in %s is caught, and evicted from every replica', async (_, query) => {
  const [a, b] = [await warmed(), await warmed()];
  await writeUnseen(CHANGE);
  await auditHit(a, query);

  expect(await verdictsOf(a)).toEqual({ violation: 1 });
  for (const { client } of [b, a]) expect((await client.data(NOTE)).note.body).toBe('changed');
  expect((await a.metrics())['audits_total{verdict="violation"}']).toBe(1);
  expect((await a.report()).recent).toContainEqual(
    expect.objectContaining({ kind: 'violation', detail: 'note', tags: ['note:1'] }),
  );
  expect(a.warnings.join()).toContain('evicted a wrong entry of "note"');
});

test('audits run by themselves, and a right value costs one query', async () => {
  const server = await warmed({}, { token: TOKEN, auditsPerMinute: 3000 });
  const { verdicts } = server.monitor.audit;
  await eventually(async () => {
    await server.client.data(NOTE);
    expect(verdicts.fresh).toBeGreaterThan(1);
  });
  await eventually(() => expect(server.queries.count).toBe(1 + verdicts.fresh));
});

test('a write that has committed but is not yet polled is a race', async () => {
  const server = await warmed();
  await servers.db.sql(CHANGE);
  await auditHit(server);
  expect(await verdictsOf(server)).toEqual({ raced: 1 });
});

test('a writer that invalidates by hand has time to do so', async () => {
  const server = await warmed();
  await writeUnseen(CHANGE);
  const sleep = vi.spyOn(servers.clock, 'sleep');
  await auditHit(server);
  await eventually(() => expect(sleep).toHaveBeenCalledWith(2000, expect.anything()));
  await server.cache.invalidate(['note:1']);
  expect(await verdictsOf(server)).toEqual({ raced: 1 });
});

test('a column that the table ignores is declared staleness', async () => {
  const server = await warmed();
  await servers.db.sql('UPDATE notes SET view_count = 7');
  await auditHit(server);
  expect(await verdictsOf(server)).toEqual({ declared: 1 });
});

test.each([
  ['an untagged field', '{ length(id: 1) }'],
  ['an approximate loader', NOTE],
])('%s is not audited', async (_, query) => {
  const server = await start({}, { token: TOKEN, auditsPerMinute: 0 }, true);
  await server.client.data(query);
  await writeUnseen(CHANGE);
  await auditHit(server, query);
  expect(server.monitor.audit.due).toBe(true);
  expect(server.queries.count).toBe(1);
});

test('a source that fails proves nothing, and evicts nothing', async () => {
  const server = await warmed();
  server.queries.failing = true;
  await auditHit(server);
  expect(await verdictsOf(server)).toEqual({ inconclusive: 1 });
  expect((await server.client.request(NOTE)).cache).toBe('HIT');
});
