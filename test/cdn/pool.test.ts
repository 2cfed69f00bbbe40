import { expect, test } from 'vitest';
import { Keys } from '../../src/cdn/keys.js';
import { PurgeKeys, tagsOfKeyed } from '../../src/cdn/purge/purge-keys.js';
import { EVERYTHING } from '../../src/common/tags.js';
import { followSql } from '../../src/postgres/follow-sql.js';
import { blogDatabase, startBlog } from '../operator/blog.js';
import { eventually } from '../support/index.js';
import { get, searchOf } from './shop.js';
import { startFastly } from './stand-ins.js';

const keys = new Keys('frescor');
const keyOf = (tag: string) => keys.toPurge(tag)[0]!;

test('with a pool, a write purges the responses that read its row, from the time it is followed', async () => {
  const [db, fastly] = [await blogDatabase(false), await startFastly()];
  const { origin, metrics, warnings } = await startBlog(db, { cdn: fastly.options });
  const headersOf = async (id: number) =>
    (await get(`${origin}/graphql${searchOf(`{ title(id: ${id}) }`)}`)).headers;
  expect((await headersOf(1))['cache-control']).toContain('no-store');

  await db.sql(followSql());
  const keysOf = (id: number) =>
    eventually(async () => (await headersOf(id))['surrogate-key']!.split(' '));
  await eventually(() => expect(fastly.purged()).toContain(keyOf(EVERYTHING)));
  const [changed, other] = [await keysOf(1), await keysOf(2)];
  await db.sql(`UPDATE posts SET title = 'New' WHERE id = 1`);
  const [own] = changed.filter((key) => !other.includes(key));
  await eventually(() => expect(fastly.purged()).toContain(own));
  expect(other.filter((key) => !changed.includes(key) && fastly.purged().includes(key))).toEqual(
    [],
  );
  expect(await metrics()).toMatchObject({ 'cdn_purge_failing{target="Fastly service SVC1"}': 0 });
  expect(warnings).toEqual([]);
});

test('too many changed rows purge their own table, and its files', () => {
  const tables = ['a', 'a.b'].map((label) =>
    tagsOfKeyed({ oid: 0, label, keys: new Map([['id', 'integer']]) }),
  );
  const purgeKeys = new PurgeKeys(keys, { 'a.id': '/avatars' }, () => tables);
  const many = Array.from({ length: 200 }, (_, id) => `key:a.id:${id}`);
  expect(purgeKeys.within(100, new Set([...many, 'write:a', 'key:a.b.id:7'])).sort()).toEqual(
    [...keys.toPurge('table:a'), ...keys.toPurge('key:a.b.id:7'), '/avatars/'].sort(),
  );
  expect(purgeKeys.within(100, new Set(['key:a.id:7']))).toContain('/avatars/7/');
});

test("a long header folds one column's keys, which another table's writes leave alone", () => {
  const tags = Array.from({ length: 200 }, (_, id) => `key:posts.id:${id}`);
  const sent = keys.toHeader(tags, { name: '', separator: ' ', maxBytes: 500 })!.split(' ');
  const reaches = (tag: string) => keys.toPurge(tag).some((key) => sent.includes(key));
  expect([reaches('key:posts.id:7'), reaches('key:users.id:7')]).toEqual([true, false]);
});
