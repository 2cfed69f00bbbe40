// `npm run chaos`: see docs/promises.md.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { exitOnSignals } from '../../tools/processes.js';
import { TOPOLOGIES, type TopologyName } from '../../tools/topologies.js';
import { positive } from '../flags.js';
import { DATABASE_FAULTS } from './database-faults.js';
import { LEASE_FAULTS } from './lease-faults.js';
import { floodMemory } from './memory.js';
import { OTHER_FAULTS } from './other-faults.js';
import { REDIS_FAULTS } from './redis-faults.js';
import { checkedReads, publish, report } from './report.js';
import { play, type Result, type Scenario } from './scenario.js';
import { startStack } from './stack.js';
import { Traffic } from './traffic.js';

const SCENARIOS = { ...LEASE_FAULTS, ...REDIS_FAULTS, ...OTHER_FAULTS, ...DATABASE_FAULTS };
const NAMES = ['healthy', ...Object.keys(SCENARIOS), 'memory'];
const MIN_CHECKED_READS = 1_000_000;
// Disabled triggers would be noticed. These run, and believe that they have reported the whole table.
const SILENCE_TRIGGERS = `DO $$ DECLARE routine pg_proc; BEGIN
  FOR routine IN SELECT * FROM pg_proc WHERE oid IN
    (SELECT tgfoid FROM pg_trigger WHERE tgrelid = 'events'::regclass AND NOT tgisinternal)
  LOOP
    EXECUTE format('ALTER FUNCTION %s SET frescor.%I = %L', routine.oid::regprocedure, routine.proname, 'all');
  END LOOP;
END $$`;

const WARM_UP_MS = 6000;

exitOnSignals();

const options = new Command('npm run chaos --')
  .description('Break things under load, and check every read against every write.')
  .addOption(
    new Option('-s, --scenarios <names...>', 'what to run').choices(NAMES).default(NAMES, 'all'),
  )
  .addOption(
    new Option('-t, --topologies <names...>', 'where to run it')
      .choices(Object.keys(TOPOLOGIES))
      .default(Object.keys(TOPOLOGIES), 'all'),
  )
  .option('--healthy <seconds>', 'how long normal load is measured', positive, 15)
  .option('--aftermath <seconds>', 'how long to watch after a Redis fault', positive, 30)
  .option('--keys <count>', 'distinct keys in the memory scenario', positive, 1_000_000)
  .option('--sabotage', 'switch invalidation off, to see the checker fail')
  .option('--logs', "print the replicas' logs")
  .addOption(
    new Option('--write', 'put the results in docs/promises.md').conflicts([
      'scenarios',
      'topologies',
      'healthy',
      'aftermath',
      'keys',
      'sabotage',
    ]),
  )
  .parse()
  .opts<{
    scenarios: string[];
    topologies: TopologyName[];
    healthy: number;
    aftermath: number;
    keys: number;
    sabotage?: true;
    logs?: true;
    write?: true;
  }>();

/** Plays scenarios one after another on a new stack, once its normal load is known. */
async function playOnOneStack(topology: TopologyName, scenarios: Scenario[]): Promise<Result[]> {
  const stack = await startStack(topology);
  const traffic = new Traffic(stack);
  await stack.untilHealthy();
  await traffic.prepare();
  if (options.sabotage) await stack.pool.query(SILENCE_TRIGGERS);
  traffic.start();
  await sleep(WARM_UP_MS);
  await traffic.stop();
  traffic.take();

  const healthy = { title: `Healthy, ${topology}`, run: () => sleep(options.healthy * 1000) };
  const results: Result[] = [];
  const redisAftermathMs = options.aftermath * 1000;
  for (const scenario of [healthy, ...scenarios]) {
    const result = await play(scenario, stack, traffic, { redisAftermathMs, normal: results[0] });
    const verdict = result.broken.join('; ') || 'kept its bounds';
    console.error(`[${process.uptime().toFixed(0)} s] ${result.title}: ${verdict}`);
    results.push(result);
  }
  if (options.logs) for (const member of stack.members) console.error(member.process.logs());
  await stack.stop();
  return results;
}

const chosen = Object.entries(SCENARIOS)
  .filter(([name]) => options.scenarios.includes(name))
  .map(([, scenario]) => scenario);

// One stack at a time: it needs a core, and two would measure each other.
const results: Result[] = [];
for (const topology of options.topologies) {
  const scenarios = chosen
    .filter(({ topologies = ['standalone'] }) => topologies.includes(topology))
    .map((one) => (one.topologies?.[1] ? { ...one, title: `${one.title}, ${topology}` } : one));
  const baselineOnly = topology === 'standalone' && options.scenarios.includes('healthy');
  if (scenarios.length > 0 || baselineOnly) {
    results.push(...(await playOnOneStack(topology, scenarios)));
  }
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
