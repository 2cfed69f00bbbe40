import { hash } from 'node:crypto';
import { buildSchema, getOperationAST, parse } from 'graphql';
import { expect, test } from 'vitest';
import { Engine } from '../../src/engine/engine.js';
import { PersistedQueries } from '../../src/hosts/apollo/persisted-queries.js';
import { Executor } from '../../src/graphql/execution/executor.js';
import { Limits } from '../../src/graphql/limits/limits.js';

const padded = (n: number, length: number) => `{ one } #${n}`.padEnd(length);

test('persisted queries give way once they pass 8 million characters', async () => {
  const store = new PersistedQueries(new Engine({}));
  const texts = Array.from({ length: 100 }, (_, n) => padded(n, 100_000));
  for (const text of texts) await store.set(`apq:${hash('sha256', text)}`, text);
  const kept = texts.filter((text) => store.known(hash('sha256', text)));
  expect(kept).toEqual(texts.slice(-83));
});

test('a flood of operations drops its own oldest, and not one that recurs', () => {
  const executor = new Executor(buildSchema('type Query { one: Int }'), new Limits(undefined));
  const sources = Array.from({ length: 500 }, (_, n) => padded(n, 1000));
  for (const source of [sources[0], ...sources]) {
    const document = parse(source);
    executor.prepare(source, undefined, document, getOperationAST(document)!);
  }
  const isKept = (n: number) => executor.find(sources[n], undefined) !== undefined;
  expect([0, 1, 499].map(isKept)).toEqual([true, false, true]);
});
