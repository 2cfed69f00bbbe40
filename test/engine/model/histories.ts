import fc from 'fast-check';
import { seconds } from '../world.js';
import type { Hold } from './network.js';

export const REPLICAS = 3;

/** A key's value is the highest version among its rows, and versions only grow. */
export const KEYS = {
  row: { rows: [1], tags: ['cell:1'], policy: seconds(3600) },
  brief: { rows: [2], tags: ['cell:2'], policy: seconds(2, 2) },
  list: { rows: [1, 2], tags: ['cell:1', 'cell:2'], policy: seconds(3600) },
  counter: { rows: [1, 2], tags: [], policy: seconds(1) },
  ranking: { rows: [1, 2], tags: [], policy: seconds(1, 1) },
};
export type Key = keyof typeof KEYS;

const among = <const T>(...values: T[]) => fc.constantFrom(...values);
const replica = fc.nat(REPLICAS - 1);
const key = among<Key>('row', 'row', 'row', 'list', 'list', 'brief', 'counter', 'ranking');
const row = among(1, 1, 2);
const hold = fc.oneof(
  { weight: 5, arbitrary: fc.constant(undefined) },
  { weight: 1, arbitrary: fc.constant<Hold>({ lane: 'query', stage: 'reply', skip: 0 }) },
  {
    weight: 2,
    arbitrary: fc.record<Hold>({
      lane: among('redis', 'redis', 'push', 'outbox', 'query'),
      stage: among('request', 'reply'),
      skip: among(0, 0, 1, 2, 3, 5),
    }),
  },
);

const does = <const Name, Fields>(
  weight: number,
  name: Name,
  fields: { [Field in keyof Fields]: fc.Arbitrary<Fields[Field]> },
) => ({
  weight,
  arbitrary: fc.record<Fields>(fields).map((chosen) => ({ do: name, ...chosen })),
});

const everyday = [
  does(24, 'read', { replica, key, hold }),
  does(9, 'mutate', { replica, row, hold, thenRead: fc.boolean() }),
  does(3, 'writeSql', { row }),
  does(6, 'release', { choice: fc.nat(3) }),
  does(8, 'wait', { ms: among(15, 25, 50, 140, 251, 501, 1001, 2001), replica, hold }),
  does(2, 'pause', { ms: among(251, 1001) }),
  does(3, 'evictMemory', { replica }),
  does(2, 'evictRedis', { kind: among('tag', 'entry', 'lock', 'log'), choice: fc.nat(3) }),
] as const;

const faults = [
  does(3, 'cut', { replica, late: fc.boolean(), lasting: fc.boolean() }),
  does(3, 'reconnect', {}),
  does(3, 'backUp', {}),
  does(2, 'restore', {}),
  does(1, 'flush', {}),
  does(1, 'prune', {}),
] as const;

const none = fc.constant(undefined);

/** One hot row, and steps of time shorter than a lease, so that leases hold when things go wrong. */
const leaseTrouble = [
  does(16, 'read', { replica, key: among<Key>('row'), hold: none }),
  does(8, 'mutate', { replica, row: among(1), hold: none, thenRead: among(true, true, false) }),
  does(10, 'wait', { ms: among(15, 50, 60, 90, 126, 140), replica, hold: none }),
  does(5, 'stall', { replica, lane: among('push', 'push', 'both') }),
  does(4, 'release', { choice: fc.nat(3) }),
  does(3, 'releaseReplies', { replica }),
  does(2, 'losePushes', { replica }),
  does(3, 'freeze', { replica, suspended: fc.boolean() }),
  does(2, 'setClock', { replica, by: among(-3_600_000, -140, -60, 60, 3_600_000) }),
  does(2, 'evictRedis', { kind: among('leases', 'leases', 'log'), choice: fc.nat(3) }),
  does(4, 'mutateLate', { replica, relayer: replica }),
  does(1, 'outlastRenewal', { replica }),
] as const;

const anyAction = fc.oneof(...everyday, ...faults, ...leaseTrouble);
export type Action = typeof anyAction extends fc.Arbitrary<infer Value> ? Value : never;

const stepsOf = (action: fc.Arbitrary<Action>) =>
  fc.array(
    // How many messages are delivered before the next action begins.
    fc.tuple(action, among(Infinity, Infinity, Infinity, Infinity, 0, 2, 5, 9)),
    { maxLength: 80, size: 'max' },
  );

const historyOf = (stores: 'both' | 'postgres' | 'redis', action: fc.Arbitrary<Action>) =>
  fc.record({
    stores: fc.constant(stores),
    /** How fast each replica's monotonic clock runs. */
    rates: fc.array(among(0.96, 1, 1.04), { minLength: REPLICAS, maxLength: REPLICAS }),
    /** A lease survives either, but not a wall clock that is set back during a suspension. */
    clocks: among('are suspended', 'are suspended', 'are set'),
    steps: stepsOf(action),
    /** Seeds the order in which messages are delivered. */
    order: fc.noShrink(fc.integer({ min: 1, max: 2 ** 30 })),
    stampede: fc.record({ key, after: among('write', 'expiry', 'flush') }),
  });

export const histories = fc.oneof(
  { weight: 5, arbitrary: historyOf('both', fc.oneof(...everyday, ...faults)) },
  { weight: 1, arbitrary: historyOf('both', fc.oneof(...everyday)) },
  { weight: 1, arbitrary: historyOf('postgres', fc.oneof(...everyday, ...faults)) },
  { weight: 1, arbitrary: historyOf('both', anyAction) },
  { weight: 1, arbitrary: historyOf('redis', anyAction) },
);

export const leaseHistories = fc.oneof(
  { weight: 4, arbitrary: historyOf('both', fc.oneof(...leaseTrouble)) },
  { weight: 1, arbitrary: historyOf('redis', fc.oneof(...leaseTrouble)) },
);
export type History = typeof histories extends fc.Arbitrary<infer Value> ? Value : never;
