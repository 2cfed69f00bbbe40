// `npm run chaos`: see docs/promises.md.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { positive } from '../flags.js';
import { floodMemory } from './memory.js';
import { OTHER_FAULTS } from './other-faults.js';
import { REDIS_FAULTS } from './redis-faults.js';
import { checkedReads, publish, report } from './report.js';
import { play, type Result, type Scenario } from './scenario.js';
import { startStack } from './stack.js';
import { Traffic } from './traffic.js';

const SCENARIOS = { ...REDIS_FAULTS, ...OTHER_FAULTS };
const NAMES = ['healthy', ...Object.keys(SCENARIOS), 'memory'];
const MIN_CHECKED_READS = 1_000_000;
const WARM_UP_MS = 3000;

const options = new Command('npm run chaos --')
  .description('Break things under load, and check every read against every write.')
  .addOption(
    new Option('-s, --scenarios <names...>', 'what to run').choices(NAMES).default(NAMES, 'all'),
  )
  .option('--healthy <seconds>', 'how long normal load is measured', positive, 12)
  .option('--aftermath <seconds>', 'how long to watch after a Redis fault', positive, 30)
  .option('--keys <count>', 'distinct keys in the memory scenario', positive, 1_000_000)
  .option('--sabotage', 'switch invalidation off, to see the checker fail')
  .option('--logs', "print the replicas' logs")
  .addOption(
    new Option('--write', 'put the results in docs/promises.md').conflicts([
      'scenarios',
      'healthy',
      'aftermath',
      'keys',
      'sabotage',
    ]),
  )
  .parse()
  .opts<{
    scenarios: string[];
    healthy: number;
    aftermath: number;
    keys: number;
    sabotage?: true;
    logs?: true;
    write?: true;
  }>();

/** Plays scenarios one after another on a new stack, once its normal load is known. */
async function playOnOneStack(scenarios: Scenario[]): Promise<Result[]> {
  const topology = scenarios[0]?.topology ?? 'standalone';
  const stack = await startStack(topology);
  const traffic = new Traffic(stack);
  await stack.untilHealthy();
  await traffic.prepare();
  if (options.sabotage) await stack.pool.query('ALTER TABLE events DISABLE TRIGGER USER');
  traffic.start();
  await sleep(WARM_UP_MS);
  traffic.take();

  const healthy = { title: `Healthy, ${topology}`, run: () => sleep(options.healthy * 1000) };
  const results: Result[] = [];
  const redisAftermathMs = options.aftermath * 1000;
  let normalQueriesPerMs: number | undefined;
  for (const scenario of [healthy, ...scenarios]) {
    const result = await play(scenario, stack, traffic, { redisAftermathMs, normalQueriesPerMs });
    normalQueriesPerMs ??= result.queriesPerMs;
    console.error(`${result.title}: ${result.broken.join('; ') || 'kept its bounds'}`);
    results.push(result);
  }
  await traffic.stop();
  if (options.logs) for (const member of stack.members) console.error(member.process.logs());
  await stack.stop();
  return results;
}

async function playInTurn(groups: Scenario[][]): Promise<Result[]> {
  const results: Result[] = [];
  for (const group of groups.filter(({ length }) => length > 0)) {
    results.push(...(await playOnOneStack(group)));
  }
  return results;
}

const chosen = (scenarios: Record<string, Scenario>, topology?: Scenario['topology']) =>
  Object.entries(scenarios)
    .filter(
      ([name, scenario]) => options.scenarios.includes(name) && scenario.topology === topology,
    )
    .map(([, scenario]) => scenario);

// Two stacks that share only the machine run at a time, which halves the wait.
const lanes = await Promise.all([
  playInTurn([chosen(REDIS_FAULTS)]),
  playInTurn([chosen(SCENARIOS, 'sentinel'), chosen(SCENARIOS, 'cluster'), chosen(OTHER_FAULTS)]),
]);
const results = lanes.flat();
if (results.length === 0 && options.scenarios.includes('healthy')) {
  results.push(...(await playOnOneStack([])));
}
const memory = options.scenarios.includes('memory') ? await floodMemory(options.keys) : undefined;

const broken = [...results, { title: 'Memory', broken: memory?.broken ?? [] }].flatMap((result) =>
  result.broken.map((line) => `${result.title}: ${line}`),
);
if (process.argv.slice(2).every((flag) => flag === '--write' || flag === '--logs')) {
  if (checkedReads(results) < MIN_CHECKED_READS) broken.push('Too few reads were checked');
}
const text = report(results, memory, broken);
console.log(`\n${text}`);
if (options.write) await publish(text);
// Exiting stops every server that is still running.
process.exit(broken.length > 0 ? 1 : 0);
