import { expect, test } from 'vitest';
import { flushed } from '../engine/world.js';
import { NOTE, useHost } from './notes.js';

const { start } = useHost();
const SEARCH = 'query ($text: String!) { search(text: $text) }';

/** Two replicas. Everything is read on `b` and purged on `a`, which knows of it only by Redis. */
async function startPair() {
  const [a, b] = [await start(), await start()];
  const reads = {
    'note:1': () => b.client.request(NOTE, { id: 1 }),
    'note:2': () => b.client.request(NOTE, { id: 2 }),
    city: () => b.client.request(SEARCH, { text: 'sao paulo' }),
    odd: () => b.client.request(SEARCH, { text: 'a, note:2' }),
  };
  async function missing() {
    const names = [];
    for (const [name, read] of Object.entries(reads)) {
      if ((await read()).cache === 'MISS') names.push(name);
    }
    await flushed(b.engine);
    return names;
  }
  await missing();
  const purge = async (tags: unknown, on = a) =>
    ((await (await on.ask('/cache/purge', { tags })).json()) as any).tags;
  return { a, b, missing, purge };
}

test('tags are taken as people type them, and reach every replica', async () => {
  const { missing, purge } = await startPair();
  const both = ['note:1', 'note:2'];
  for (const [typed, purged] of [
    [[' Note:01\r\n'], ['note:1']],
    ['note: 1', ['note:1']],
    ['note : 1', ['note:1']],
    [['table:notes'], both],
    [both, both],
    ['note:1 note:2', both],
    ['note:1,note:2,', both],
    ['note:1;\tnote:2\n', both],
    ['["note:1", "note:2"]', both],
    ['“note:1” `note:2`', both],
    ['search:São  Paulo', ['city']],
    ['search:São Paulo, note:1', ['note:1', 'city']],
    ['search:a, note:2', ['odd']],
  ]) {
    const unmatched = (await purge(typed)).filter(({ inUse }: any) => !inUse);
    expect({ typed, unmatched, purged: await missing() }).toEqual({ typed, unmatched: [], purged });
  }
});

test('a tag that matches nothing says so, with the nearest that does', async () => {
  const { a, b, missing, purge } = await startPair();
  expect(await purge('note:1x', a)).toEqual([
    {
      tag: 'note:1x',
      inUse: false,
      nearest: 'note:1',
      message: 'note:1x matched nothing in use. The nearest that does is note:1.',
    },
  ]);
  const answers = await purge('nte:2 table:note search:sao paolo elsewhere:7', b);
  expect(answers.map(({ inUse, nearest }: any) => [inUse, nearest])).toEqual([
    [false, 'note:2'],
    [false, 'table:notes'],
    [false, 'search:sao paulo'],
    [false, undefined],
  ]);
  expect(await missing()).toEqual([]);
  expect(await purge('note:1')).toMatchObject([{ inUse: true }]);
  expect(await purge('note:1')).toMatchObject([{ inUse: false }]);
});

test('a fingerprint purges what it stands for, on any replica, and no hint reveals it', async () => {
  const { a, b, purge } = await startPair();
  const diary = () => b.client.as('marguerite').request('{ diary }');
  await diary();
  expect(JSON.stringify(await purge('marguerita:diary', b))).not.toContain('marguerite');
  await a.trace('{ diary }', undefined, { authorization: 'Bearer marguerite' });
  const traced = await a.trace('{ diary }', undefined, { authorization: 'Bearer marguerite' });
  const [shown] = traced.extensions.cache.reads[0].tags;
  await a.monitor.endStep(Date.now());
  expect(await purge(shown, b)).toEqual([{ tag: shown, inUse: true, message: `Purged ${shown}.` }]);
  expect((await diary()).cache).toBe('MISS');
  expect(await purge('#AAAAAA', b)).toMatchObject([{ inUse: false }]);
});

test('bad input is refused with its cause, and purges nothing', async () => {
  const { a, missing } = await startPair();
  for (const [tags, message] of [
    [[], '1 to 1000 tags'],
    [7, '1 to 1000 tags'],
    [Array(1001).fill('note:1'), '1 to 1000 tags'],
    ['note:1 '.repeat(1001), '1 to 1000 tags'],
    [[' '], 'empty'],
    ['note:1 note:*', 'not a pattern'],
    [['note:\0'], 'plain text'],
    [['n'.repeat(1001)], 'at most 1000 characters'],
    [`a${' '.repeat(200_000)}b:${'n'.repeat(1001)}`, 'at most 1000 characters'],
  ] as const) {
    const response = await a.ask('/cache/purge', { tags });
    expect([response.status, await response.text()]).toEqual([
      400,
      expect.stringContaining(message),
    ]);
  }
  expect(await missing()).toEqual([]);
});
