// Entries that gain tags while loading, or that are older than their load.
import { expect, test, vi } from 'vitest';
import { Amended } from '../../src/engine/source.js';
import { eventually } from '../support/index.js';
import { signal, useNotes } from './world.js';

const { servers, update, startEngine } = useNotes();

/** A replica whose entries learn their tag only as they load. */
async function startGaining(afterQuery = async () => {}) {
  const replica = await startEngine(
    {},
    {
      tagsOf: () => [],
      async load([id]) {
        const { sequence } = replica.engine.invalidations;
        const [row] = await replica.queries.sql('SELECT text FROM notes WHERE id = $1', [id]);
        await afterQuery();
        const amendment = { tags: [`note:${id}`], sequence, startedAt: Infinity, cap: Infinity };
        return [new Amended(row.text, amendment)];
      },
    },
  );
  return replica;
}

const unlocked = () =>
  eventually(async () =>
    expect(await servers.redis.command('KEYS', `${servers.prefix}*:lock:*`)).toEqual([]),
  );

test('a gained tag goes with its entry to other replicas, and ends it in every tier', async () => {
  const [a, b, c] = await Promise.all([startGaining(), startGaining(), startGaining()]);
  await a.read(1);
  await unlocked();
  expect(await b.request(1)).toMatchObject({ value: 'old', tier: 'redis' });
  await a.write(1, 'new');
  expect(await c.request(1)).toMatchObject({ value: 'new', tier: 'source' });
  expect([await a.read(1), await b.read(1)]).toEqual(['new', 'new']);
});

test('a write that deletes the token just before the entry takes it is not missed', async () => {
  const [deleted, appending] = [signal(), signal()];
  const writer = await startGaining();
  const { store } = writer.engine.redis!;
  const deleteTokens = store.deleteTokens.bind(store);
  vi.spyOn(store, 'deleteTokens').mockImplementationOnce(async (...args) => {
    await deleteTokens(...args);
    deleted.fire();
    await appending.fired;
  });
  let written: Promise<void> | undefined;
  const slow = await startGaining(async () => {
    written ??= writer.write(1, 'new');
    await deleted.fired;
  });

  expect(await slow.read(1)).toBe('old');
  await unlocked();
  appending.fire();
  await written;
  expect(await writer.read(1)).toBe('new');
});

test('a reader who came after a write does not take the flight of one who came before', async () => {
  const a = await startGaining();
  const hold = a.queries.hold();
  const early = a.read(1);
  await hold.reached;
  await update(1, 'new');
  await a.engine.freshness.settle();
  const joined = vi.spyOn(a.engine.reader, 'read');
  const late = a.read(1);
  await eventually(() => expect(joined).toHaveBeenCalled());
  hold.release();
  expect([await early, await late]).toEqual(['old', 'new']);
});
