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
  const sources = Array.from({ length: 500 }, (_, n) => padded(n, 30_000));
  for (const source of [sources[0], ...sources]) {
    const document = parse(source);
    executor.prepare(source, undefined, document, getOperationAST(document)!);
  }
  const isKept = (n: number) => executor.find(sources[n], undefined) !== undefined;
  expect([0, 1, 499].map(isKept)).toEqual([true, false, true]);
});

test('an operation weighs more as its plans grow, up to a bound', async () => {
  const executor = new Executor(buildSchema('type Query { one: Int }'), new Limits(undefined));
  const names = Array.from({ length: 10 }, (_, n) => `v${n}`);
  const source = `query(${names.map((name) => `$${name}: Boolean!`).join(' ')}) {
    ${names.map((name) => `${name}: one @include(if: $${name})`).join(' ')} }`;
  const document = parse(source);
  const prepared = executor.prepare(source, undefined, document, getOperationAST(document)!);
  const weights = [];
  for (let outcome = 0; outcome < 1024; outcome++) {
    const variables = Object.fromEntries(
      names.map((name, bit) => [name, (outcome >> bit) % 2 === 1]),
    );
    const { data } = await executor.run(prepared, variables, {});
    expect(Object.keys(data!)).toEqual(names.filter((name) => variables[name]));
    weights.push(executor.find(source, undefined)!.bytes);
  }
  expect(weights[0]).toBeLessThan(200_000);
  expect(weights[100]).toBeGreaterThan(1_000_000);
  expect(weights[1023]).toBe(weights[500]);
});
