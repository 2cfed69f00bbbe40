// `npm run bench`: see docs/performance.md.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { exitOnSignals, projectRoot, run } from '../../tools/processes.js';
import { positive } from '../flags.js';
import { leaveServerCore } from './cores.js';
import { GROUP_NAMES, GROUPS, ROWS, type Group, type GroupName } from './groups.js';
import { timeInvalidation } from './invalidation.js';
import { markdown, type Table } from './markdown.js';
import { timeOperations } from './operations.js';
import { writeReport } from './report.js';
import { readResults, saveResults, section, type Comparison, type Results } from './results.js';
import { Stage, type Plan } from './stage.js';
import { SUBJECT_NAMES } from './subjects.js';
import * as tables from './tables.js';
import { timeWriters, writersTable } from './writers.js';

const someOf = (flags: string, description: string, names: string[]) =>
  new Option(flags, description).choices(names).default(names, 'all');

function builtCheckout(folder: string) {
  if (existsSync(join(folder, 'dist/main.js'))) return resolve(folder);
  throw new InvalidArgumentError('Expected a checkout in which `npm run build` has run.');
}

function print(table: Table) {
  if (table.length > 1) console.log(`\n${markdown(table)}\n`);
}

/** A run with options is a trial, and leaves the published figures alone. A baseline changes none. */
function publish(command: Command, results: Results) {
  const isGiven = (name: string) => command.getOptionValueSource(name) === 'cli';
  if (Object.keys(command.opts()).some((name) => name !== 'baseline' && isGiven(name))) return;
  saveResults(results);
  writeReport();
  console.log('Updated load/results.json and docs/performance.md.');
}

async function runGroup(stage: Stage, { rows, columns }: Group, chosen: string[]) {
  const { subjects, baseline } = stage.plan;
  const figures: Comparison = {};
  for (const [name, row] of Object.entries(rows)) {
    const names = row.subjects.filter(
      (one) => subjects.includes(one) && (one !== 'baseline' || baseline),
    );
    if (!chosen.includes(name) || names.length === 0) continue;
    console.error(`${Math.round(process.uptime())} s: ${name}…`);
    const failed = Object.fromEntries(names.map((one) => [one, {}]));
    const result = (await stage.attempt(name, () => row.run(stage, names, name))) ?? failed;
    figures[name] = result;
    print(tables.groupTable({ [name]: result }, columns));
  }
  await stage.clear();
  return figures;
}

function withoutBaseline(figures: Comparison) {
  const copy = structuredClone(figures);
  for (const result of Object.values(copy)) delete result.baseline;
  return copy;
}

const program = new Command('npm run bench --');

program
  .command('compare', { isDefault: true })
  .description('measure Frescor beside its peers')
  .addArgument(new Argument('[groups...]').choices(GROUP_NAMES).default(GROUP_NAMES, 'all'))
  .addOption(someOf('-w, --workloads <names...>', 'the workloads to run', Object.keys(ROWS)))
  .addOption(someOf('-s, --subjects <names...>', 'the servers to measure', SUBJECT_NAMES))
  .option('-r, --rounds <count>', 'timed turns for each server', positive, 5)
  .option('-d, --seconds <seconds>', 'the length of a turn', positive, 0.3)
  .option('--settle <seconds>', 'how long a mix runs before it is timed', positive, 8)
  .option('--baseline <folder>', 'measure another built checkout too', builtCheckout)
  .addOption(
    new Option('--profile [subject]', "save a CPU profile of a server's turns, and sum it up")
      .preset('frescor')
      .choices(SUBJECT_NAMES),
  )
  .action(async (chosen: GroupName[], plan: Plan & { workloads: string[] }, command: Command) => {
    await run(process.execPath, [join(projectRoot, 'scripts/setup.js'), 'load/peers']);
    await leaveServerCore();
    const stage = new Stage(plan);
    const all: Comparison = {};
    for (const name of GROUP_NAMES.filter((group) => chosen.includes(group))) {
      const figures = await runGroup(stage, GROUPS[name], plan.workloads);
      Object.assign(all, figures);
      if (Object.keys(figures).length === 0) continue;
      // Each group is saved as it ends, so that a run cut short keeps what it measured.
      const measured = await section(withoutBaseline(figures));
      publish(command, { groups: { ...readResults().groups, [name]: measured } });
    }
    print(tables.targetsTable(all));
    console.error(`Done in ${Math.round(process.uptime())} s.`);
    if (stage.failures.length === 0) return;
    console.error(`These failed, for the reasons above: ${stage.failures.join('; ')}.`);
    process.exitCode = 1;
  });

program
  .command('operations')
  .description('time every example operation, on small data and on large')
  .option('-o, --only <names...>', 'the operations to time')
  .action(async ({ only }: { only?: string[] }, command: Command) => {
    await leaveServerCore();
    const figures = await timeOperations(only);
    print(tables.operationsTable(figures));
    publish(command, { operations: await section(figures) });
  });

program
  .command('invalidation')
  .description('time a write with few keys cached, and with many')
  .addOption(
    new Option('-k, --keys <counts>', 'how many keys to cache, separated by commas')
      .argParser((text) => text.split(',').map(positive))
      .default([1000, 1_000_000]),
  )
  .action(async ({ keys }: { keys: number[] }, command: Command) => {
    await leaveServerCore();
    const figures = await timeInvalidation(keys);
    print(tables.invalidationTable(figures));
    publish(command, { invalidation: await section(figures) });
  });

program
  .command('writers')
  .description('time updates with the triggers, and without')
  .action(async (_: unknown, command: Command) => {
    await leaveServerCore();
    const figures = await timeWriters();
    print(writersTable(figures));
    publish(command, { writers: await section(figures) });
  });

program
  .command('report')
  .description('redraw docs/performance.md and its chart from load/results.json')
  .action(writeReport);

exitOnSignals();
await program.parseAsync();
// Exiting stops every server that is still running.
process.exit();
