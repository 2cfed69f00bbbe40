import bytes from 'bytes';
import { InvalidArgumentError, Option, type Command } from 'commander';

export interface Workload {
  name: string;
  count: number;
  valueBytes: number;
}

export interface SizeFlags {
  tags: number;
  shard: number;
  replicas: number;
  redis: string;
  json?: boolean;
}

const MAX_VALUE_BYTES = 512 * 2 ** 20;
const MULTIPLES: Record<string, number> = { k: 1e3, m: 1e6, b: 1e9 };

/** `10.000` and `1,5M` mean different things in different countries, so neither is accepted. */
function parseCount(text: string): number {
  const [, digits, suffix = ''] = /^(\d+(?:\.\d{1,2})?) *([kmb])$/i.exec(text) ?? [];
  if (digits) return Math.round(Number(digits) * (MULTIPLES[suffix.toLowerCase()] ?? 1));
  if (/^\d{1,3}([,_]\d{3}){1,4}$|^\d{1,15}$/.test(text)) return Number(text.replace(/[,_]/g, ''));
  throw new InvalidArgumentError(`Expected a count such as 5000, 100k or 2.5M, but got "${text}".`);
}

function parseSize(text: string): number {
  const isClear = /^\d+(\.\d{1,2})? *([kmgt]i?)?b$/i.test(text);
  const size = isClear && bytes.parse(text.replace(/i/i, ''));
  if (size) return size;
  throw new InvalidArgumentError(`Expected a size such as 300B, 2KB or 1.5GB, but got "${text}".`);
}

function parseVersion(text: string): string {
  if (/^\d+(\.\d+){0,2}$/.test(text)) return text;
  throw new InvalidArgumentError(`Expected a version such as 7 or 8.2, but got "${text}".`);
}

function addWorkload(text: string, earlier: Workload[] = []): Workload[] {
  const [, name, count, size] = /^(?:(.+)=)?([^=]+?)[x×*]([^=]+)$/i.exec(text) ?? [];
  if (!count || !size) {
    throw new InvalidArgumentError('Expected a count and a size, as in sessions=10Mx2KB.');
  }
  const workload = { count: parseCount(count.trim()), valueBytes: parseSize(size.trim()) };
  if (workload.valueBytes > MAX_VALUE_BYTES) {
    throw new InvalidArgumentError('Expected the size of one entry, which Redis limits to 512MB.');
  }
  return [...earlier, { name: name?.trim() ?? text, ...workload }];
}

export function addSizeCommand(program: Command): void {
  program
    .command('size')
    .description('estimate the Redis memory and shards that some entries need')
    .argument(
      '<entries...>',
      'a count and a size for each kind, as in sessions=10Mx2KB',
      addWorkload,
    )
    .option('--tags <count>', 'tags of its own that each entry has', parseCount, 1)
    .addOption(
      new Option('--shard <size>', 'the memory of one shard')
        .argParser(parseSize)
        .default(parseSize('25GB'), '25GB'),
    )
    .option('--replicas <count>', 'replicas of each shard', parseCount, 1)
    .option('--redis <version>', 'the version of Redis; 8.2 and later need less', parseVersion, '7')
    .option('--json', 'print JSON')
    .action(async (workloads: Workload[], flags: SizeFlags) =>
      (await import('./size-run.js')).runSize(workloads, flags),
    );
}
