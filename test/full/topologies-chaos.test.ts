import { expect, test } from 'vitest';
import { History } from '../../load/chaos/history.js';
import { floodMemory } from '../../load/chaos/memory.js';
import { launch, projectRoot } from '../support/index.js';

test('the chaos run fails when invalidation is switched off', async () => {
  const flags = ['--sabotage', '--scenarios', 'healthy', '--healthy', '1'];
  const args = ['--import', 'tsx', 'load/chaos/main.ts', ...flags];
  const { code, stdout } = await launch(process.execPath, args, { cwd: projectRoot }).exited;
  expect(stdout).toMatch(/\d+ reads broke a promise/);
  expect(code).toBe(1);
});

test.each([
  { writer: 1, reader: 0, faulty: false, bound: 0 },
  { writer: 'postgres', reader: 0, faulty: false, bound: 250 },
  { writer: 1, reader: 0, faulty: true, bound: 1000 },
  { writer: 0, reader: 0, faulty: true, bound: 0 },
  { writer: 0, reader: 'postgres', faulty: true, bound: 0 },
] as const)('the checker holds a read to its bound: %j', ({ writer, reader, faulty, bound }) => {
  const history = new History();
  history.add([1], { version: 1, via: writer, sentAt: 0, ackedAt: 1 });
  history.add([1], { version: 2, via: writer, sentAt: 9, ackedAt: 10 });
  if (faulty) history.addFault(5, 20);
  const violations = (version: number, sentAt: number) =>
    history.check([{ via: reader, sentAt, endedAt: sentAt + 1, seen: [[1, version]] }]).violations;

  expect(violations(1, 10 + bound)).toEqual([]);
  expect(violations(1, 11 + bound)).toHaveLength(1);
  expect(violations(2, 11 + bound)).toEqual([]);
  expect(violations(3, 11 + bound)).toEqual([expect.stringContaining('nobody had written')]);
});

test('a fault of one replica loosens no bound between the others', () => {
  const history = new History();
  history.add([1], { version: 1, via: 1, sentAt: 0, ackedAt: 1 });
  history.add([1], { version: 2, via: 1, sentAt: 9, ackedAt: 10 });
  history.addFault(5, 20, { replica: 0 });
  const reads = [0, 2].map((via) => ({ via, sentAt: 11, endedAt: 12, seen: [[1, 1]] as const }));
  expect(history.check(reads).violations).toEqual([expect.stringContaining('replica 2 showed')]);
});

test('a replica stays under 500 MB through a flood of distinct keys', async () => {
  const { keys, peaksMb } = await floodMemory(250_000);
  expect(keys).toBe(250_000);
  expect(Math.max(...peaksMb)).toBeLessThan(500);
});
