import { expect, test } from 'vitest';
import { Engine } from '../../src/cache/engine.js';
import type { Source } from '../../src/cache/source.js';
import { seconds } from './world.js';

/** Requests that pass the barrier together, each with its own source as a loader would make it. */
async function together(
  requests: number[][],
  sourceOf: (request: number) => Partial<Source<number>> = () => ({}),
) {
  const engine = new Engine({});
  const loads: (readonly number[])[] = [];
  const passage = await engine.coherence.barrier();
  const answers = requests.map((ids, request) => {
    const source: Source<number> = {
      name: 'double',
      retention: 0,
      mergeKey: 'double',
      tagsOf: () => [],
      async load(asked) {
        loads.push(asked);
        if (asked.some((id) => id < 0)) throw new RangeError('Negative');
        return asked.map((id) => id * 2);
      },
      ...sourceOf(request),
    };
    const wants = ids.map((id) => ({ key: `double:${id}`, argument: id, policy: seconds(60) }));
    return engine.reader.read(source, wants, engine.begin(passage));
  });
  return { values: await Promise.all(answers), loads };
}

test('the misses of several requests make one query, with each key once', async () => {
  expect(await together([[1, 2], [2, 3], [4]])).toEqual({
    values: [[2, 4], [4, 6], [8]],
    loads: [[1, 2, 3, 4]],
  });
});

test('sources that differ, or that name no merge key, are loaded apart', async () => {
  const mergeKeys = ['shop a', 'shop b', 'shop a', undefined, undefined];
  const { loads } = await together([[0], [1], [2], [3], [4]], (n) => ({ mergeKey: mergeKeys[n] }));
  expect(loads.map(String).toSorted()).toEqual(['0,2', '1', '3', '4']);
});

test('a merged query has 500 keys at most', async () => {
  const requests = Array.from({ length: 600 }, (_, n) => [2 * n, 2 * n + 1]);
  const { values, loads } = await together(requests);
  expect(loads.map((ids) => ids.length)).toEqual([500, 500, 200]);
  expect(values).toEqual(requests.map((ids) => ids.map((id) => id * 2)));
});

test("one request's bad key does not fail the requests merged with it", async () => {
  const { values } = await together([[1], [-1], [3]]);
  expect(values).toEqual([[2], [new RangeError('Negative')], [6]]);
});
