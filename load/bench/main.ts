// `npm run bench`: see docs/performance.md.
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { exitOnSignals, projectRoot, run } from '../../tools/processes.js';
import { positive } from '../flags.js';
import { compare, type Plan } from './compare.js';
import { leaveServerCore } from './cores.js';
import { createDataset, SIZES } from './dataset.js';
import { timeInvalidation } from './invalidation.js';
import { timeOperations } from './operations.js';
import { writeReport } from './report.js';
import { saveResults, section, type Results } from './results.js';
import { SUBJECT_NAMES } from './subjects.js';
import * as tables from './tables.js';
import { WORKLOADS } from './workloads.js';

const someOf = (flags: string, description: string, names: string[]) =>
  new Option(flags, description).choices(names).default(names, 'all');

function print(...all: tables.Table[]) {
  for (const table of all) if (table.length > 1) console.log(`\n${tables.markdown(table)}`);
}

/** A run with options is a trial, and leaves the published figures alone. */
function publish(command: Command, results: Results) {
  const sources = Object.keys(command.opts()).map((name) => command.getOptionValueSource(name));
  if (sources.includes('cli')) return;
  saveResults(results);
  writeReport();
  console.log('\nUpdated load/results.json and docs/performance.md.');
}

const program = new Command('npm run bench --');

program
  .command('compare', { isDefault: true })
  .description('measure Frescor beside the peers and the ceiling')
  .addOption(someOf('-w, --workloads <names...>', 'the workloads to run', Object.keys(WORKLOADS)))
  .addOption(someOf('-s, --subjects <names...>', 'the servers to measure', SUBJECT_NAMES))
  .option('-r, --rounds <count>', 'timed turns for each server', positive, 5)
  .option('-d, --seconds <seconds>', 'the length of a turn', positive, 1)
  .option('--settle <seconds>', 'how long a mix runs before it is timed', positive, 8)
  .option('--profile', "save a CPU profile of Frescor's timed turns, and print a summary")
  .action(async (plan: Plan, command: Command) => {
    await run(process.execPath, [join(projectRoot, 'scripts/setup.js'), 'load/peers']);
    await leaveServerCore();
    const figures = await compare(plan, await createDataset(SIZES.usual));
    print(tables.subjectsTable(figures), tables.mixTable(figures), tables.targetsTable(figures));
    publish(command, { comparison: await section(figures) });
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
  .command('report')
  .description('redraw docs/performance.md and its chart from load/results.json')
  .action(writeReport);

exitOnSignals();
await program.parseAsync();
// Exiting stops every server that is still running.
process.exit();
