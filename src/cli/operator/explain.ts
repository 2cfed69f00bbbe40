import { Option, type Command } from 'commander';

export interface ExplainFlags {
  module?: string;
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
    .argument('[operations...]', 'files, texts, or names among them; none for the whole schema')
    .option('--module <file>', 'a module that exports { cache, schema }, in place of this API')
    .option('--field <coordinate>', 'show only this type or field, such as Event.priceCents')
    .addOption(
      new Option('--cdn <provider>', 'assume this CDN, in place of the configured one').choices([
        'varnish',
        'fastly',
        'cloudflare',
        'front-door',
      ]),
    )
    .option(
      '--invalidated <tag>',
      'a tag that your code passes to cache.invalidate; repeat it for more',
      (tag, earlier: string[] | undefined) => [...(earlier ?? []), tag],
    )
    .option('--json', 'print JSON')
    .option('--check', 'print only the mistakes in the policy, and fail if there is one')
    .action(async (operations: string[], flags: ExplainFlags) =>
      (await import('./explain-run.js')).runExplain(operations, flags),
    );
}
