import { Option, type Command } from 'commander';

export interface ExplainFlags {
  module?: string;
  from?: string;
  field?: string;
  cdn?: 'varnish' | 'fastly' | 'cloudflare' | 'front-door';
  invalidated?: string[];
  json?: boolean;
  check?: boolean;
}

export function addExplainCommand(program: Command): void {
  program
    .command('explain')
    .description('say how each field is cached and how stale it can be; needs no database')
    .argument('[operation]', 'a file of operations, a name or a text; omit it for the whole schema')
    .option('--module <file>', 'a module that exports { cache, schema }, in place of this API')
    .option('--from <file>', 'where to look up a name (default: the example operations)')
    .option('--field <coordinate>', 'show only this type or field, such as Event.priceCents')
    .addOption(
      new Option('--cdn <provider>', 'assume this CDN, in place of the configured one').choices([
        'varnish',
        'fastly',
        'cloudflare',
        'front-door',
      ]),
    )
    .option('--invalidated <tags...>', 'tags that your code passes to cache.invalidate')
    .option('--json', 'print JSON')
    .option('--check', 'print only the mistakes in the policy, and fail if there is one')
    .action(async (operation: string | undefined, flags: ExplainFlags) =>
      (await import('./explain-run.js')).runExplain(operation, flags),
    );
}
