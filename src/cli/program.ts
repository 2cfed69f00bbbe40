import { Command, InvalidArgumentError, Option } from 'commander';
import type { z } from 'zod';
import { duration, wholeNumber } from '../app/env.js';
import { VERSION } from '../app/package-file.js';
import { DEFAULT_SIZES, DEMO_ACCOUNT } from '../app/seed/defaults.js';
import { addOperatorCommands } from './operator/index.js';

/** Checks an option with the same parser that checks such a setting. */
function parsedBy<Value>(schema: z.ZodType<Value, string>) {
  return (text: string): Value => {
    const result = schema.safeParse(text);
    if (result.success) return result.data;
    throw new InvalidArgumentError(`Expected ${result.error.issues[0]?.message}.`);
  };
}

/** Commands load their code when they run, so that the light ones start quickly. */
export function createProgram(): Command {
  const program = new Command('frescor')
    .description(
      'A GraphQL API whose cache is fast and never stale. Settings come from the environment and ./.env.',
    )
    .version(VERSION);
  const count = (min: number) => parsedBy(wholeNumber(min, 100_000_000));

  program
    .command('follow')
    .description("print a migration that lets the cache see changes to DATABASE_URL's tables")
    .argument('[tables...]', 'the tables to follow; by default, all on the search path')
    .option('--apply', 'run the migration')
    .option('--drop', 'stop following the tables')
    .addOption(new Option('--print', 'with --drop, only print the migration').conflicts('apply'))
    .action(async (tables: string[], flags) =>
      (await import('./follow.js')).follow(process.env.DATABASE_URL?.trim(), tables, flags),
    );

  program
    .command('serve')
    .description('migrate the database and serve the API; with no DATABASE_URL, run the demo')
    .action(async () => (await import('./serve.js')).serve(process.env));

  program
    .command('seed')
    .description('grow the demo data to a given size; safe to repeat')
    .option('--users <count>', 'how many users', count(1), DEFAULT_SIZES.users)
    .option('--events <count>', 'how many events', count(0), DEFAULT_SIZES.events)
    .option('--posts <count>', 'how many posts', count(0), DEFAULT_SIZES.posts)
    .option('--password <password>', 'the password of the users it adds', DEMO_ACCOUNT.password)
    .action(async (options) => (await import('./seed.js')).seedDatabase(process.env, options));

  program
    .command('sponsor')
    .description('publish a sponsored post')
    .argument('<handle>', 'its author, who can end it early by deleting it')
    .argument('<body>', 'its text')
    .option('--event <id>', 'the event it is about')
    .addOption(
      new Option('--for <duration>', 'how long it runs')
        .argParser(parsedBy(duration))
        .default(duration.parse('7d'), '7d'),
    )
    .action(async (handle: string, body: string, options) =>
      (await import('./sponsor.js')).sponsor(process.env, { handle, body, ...options }),
    );

  program
    .command('schema')
    .description('print the GraphQL schema, for code generators')
    .option('--triggers', 'print the SQL of the outbox triggers instead, for a new migration')
    .action(async (options) => (await import('./schema.js')).printSchemaOrTriggers(options));

  addOperatorCommands(program);
  return program;
}
