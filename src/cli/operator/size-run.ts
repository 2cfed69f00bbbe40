import bytes from 'bytes';
import Table from 'cli-table3';
import { estimateRedis } from '../../index.js';
import type { SizeFlags, Workload } from './size.js';

/** How full Redis should be. The rest is for fragmentation, replication and snapshots. */
const FILL = 0.75;

const amount = (value: number) => bytes.format(value, { unitSeparator: ' ', decimalPlaces: 1 });
const whole = (value: number) => value.toLocaleString('en-US');

export function runSize(workloads: Workload[], flags: SizeFlags): void {
  const { tags, shard, replicas, redis, json } = flags;
  const kinds = workloads.map((workload) => ({ ...workload, tags }));
  const total = estimateRedis(kinds, redis);
  const shards = Math.max(1, Math.ceil(total.totalBytes / FILL / shard));
  const provisionBytes = Math.ceil(total.totalBytes / FILL);
  const nodes = shards * (1 + replicas);
  const rows = kinds.map((kind) => ({ ...kind, ...estimateRedis([kind], redis) }));
  if (json) {
    return console.log(
      JSON.stringify({ kinds: rows, ...total, provisionBytes, shards, nodes }, null, 2),
    );
  }

  const table = new Table({
    head: ['Kind', 'Entries', 'Value', 'In Redis', 'Tag tokens', 'Total'],
    colAligns: ['left', 'right', 'right', 'right', 'right', 'right'],
    style: { head: [], border: [], compact: true },
  });
  for (const { name, count, valueBytes, entryBytes, tokenBytes, totalBytes } of rows) {
    table.push([
      name,
      whole(count),
      ...[valueBytes, entryBytes, tokenBytes, totalBytes].map(amount),
    ]);
  }
  console.log(`${table.toString()}
Used memory: ${amount(total.totalBytes)} in ${whole(total.keys)} keys
Provision:   ${amount(provisionBytes)}, to be ${FILL * 100}% full
Shards:      ${shards} of ${amount(shard)}
Nodes:       ${nodes}, with ${replicas} ${replicas === 1 ? 'replica' : 'replicas'} a shard`);
}
