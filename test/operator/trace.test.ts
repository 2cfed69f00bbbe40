import { expect, test } from 'vitest';
import { flushed } from '../engine/world.js';
import { NOTE, useHost } from './notes.js';

const { servers, start } = useHost();

test('a trace gives each key, its tier, its age and why it missed', async () => {
  const [a, b] = [await start(), await start()];
  const readOn = async ({ trace, engine }: typeof a) => {
    const { reads } = (await trace(NOTE)).extensions.cache;
    await flushed(engine);
    expect(reads).toHaveLength(1);
    return reads[0];
  };
  expect(await readOn(a)).toEqual({
    field: 'Query.note',
    key: 'note:1',
    tier: 'source',
    missed: 'cold',
    ageMs: 0,
    expiresInMs: 60_000,
    loadMs: 0,
    tags: ['note:1', 'table:notes'],
  });
  servers.clock.skip(1500);
  expect(await readOn(a)).toMatchObject({ tier: 'memory', missed: null, ageMs: 1500 });
  expect(await readOn(b)).toMatchObject({ tier: 'redis', ageMs: 1500, expiresInMs: 58_500 });
  await b.cache.invalidate(['note:1']);
  expect(await readOn(a)).toMatchObject({ tier: 'source', missed: 'invalidated' });
  servers.clock.skip(61_000);
  expect(await readOn(a)).toMatchObject({ tier: 'source', missed: 'expired' });
});

test('a trace is for its operator alone: no cache or CDN keeps it', async () => {
  const { client, trace } = await start();
  const ask = (token: string) => trace(NOTE, undefined, { 'x-cache-trace': token });
  for (let turn = 0; turn < 4; turn++) {
    const { extensions, headers } = await trace(NOTE);
    expect(extensions.cache.reads).toHaveLength(1);
    expect(headers.get('cache-control')).toContain('no-store');
    for (const token of ['1', '']) expect(await ask(token)).not.toHaveProperty('extensions');
  }
  expect((await client.request(NOTE)).cache).toBe('HIT');
});

test('nothing that an operator sees holds a private value, key or tag', async () => {
  const { cache, client, trace, report, scrape } = await start();
  const caller = { authorization: 'Bearer marguerite' };
  await client.as('marguerite').data('{ diary }');
  const { data, extensions } = await trace('{ diary }', undefined, caller);
  expect(data.diary).toBe('The confessions of marguerite');
  expect(extensions.cache).toMatchObject({
    scope: 'PRIVATE',
    reads: [{ key: expect.stringMatching(/^diary:#[\w-]{6}$/), tier: 'memory' }],
  });
  await cache.invalidate(['marguerite:diary', 'unheard-of:marguerite']);
  const { recent, ...rest } = await report();
  expect(recent.at(0)?.tags).toHaveLength(2);
  expect(JSON.stringify([extensions, recent, rest, await scrape()])).not.toMatch(/margu|confess/);
});

test('a long trace is cut, and says by how much', async () => {
  const { trace } = await start({ limits: { aliases: 2000, tokens: 20_000 } });
  const fields = Array.from({ length: 1005 }, (_, id) => `n${id}:note(id:${id}){body}`);
  const { extensions, errors } = await trace(`{${fields.join(' ')}}`);
  expect(errors).toBeUndefined();
  expect(extensions.cache.reads).toHaveLength(1000);
  expect(extensions.cache.omitted).toBe(5);
});
