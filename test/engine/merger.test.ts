import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { Engine } from '../../src/engine/engine.js';
import type { Source } from '../../src/engine/source.js';
import { seconds, signal } from './world.js';

/** Requests that pass the barrier together, each with its own source as a loader would make it. */
async function together(
  requests: number[][],
  sourceOf: (request: number) => Partial<Source<number>> = () => ({}),
) {
  const engine = new Engine({});
  const loads: (readonly number[])[] = [];
  const admission = await engine.freshness.barrier();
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
    return engine.reader.read(source, wants, engine.begin(admission));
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

test('a lone miss goes at once, and those that follow it are gathered while it runs', async () => {
  const [lull, database] = [signal(), signal()];
  const engine = new Engine({ clock: { ...systemClock, lull: () => lull.fired } });
  const admission = await engine.freshness.barrier();
  const loads: (readonly number[])[] = [];
  const source: Source<number> = {
    name: 'row',
    retention: 0,
    mergeKey: 'row',
    tagsOf: () => [],
    load: (ids) => (loads.push(ids), database.fired.then(() => ids)),
  };
  const answers = [];
  for (const id of [1, 2, 3]) {
    const want = { key: `row:${id}`, argument: id, policy: seconds(60) };
    answers.push(engine.reader.read(source, [want], engine.begin(admission)));
    await setImmediate();
  }
  expect(loads).toEqual([[1]]);
  lull.fire();
  database.fire();
  expect(await Promise.all(answers)).toEqual([[1], [2], [3]]);
  expect(loads).toEqual([[1], [2, 3]]);
});
