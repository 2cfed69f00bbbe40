import type { Command } from 'commander';
import type { Report } from '../../index.js';
import { count, percent, trafficOf } from './format.js';
import { askServer, serverOption } from './server-client.js';

function describe(statement: Report['statements'][number]): string {
  const { summary, dependsOn, hits, misses, passed, reason } = statement;
  const runs = hits + misses + passed;
  const lines = [
    summary,
    `${percent(hits / runs)} hits: ${count(hits)} hit, ${count(misses)} missed, ${count(passed)} not cached.`,
    dependsOn.length > 0 && `Depends on ${dependsOn.join('; ')}.`,
    reason && `${passed < runs ? 'Sometimes not cached' : 'Not cached'}. ${reason}`,
  ];
  return lines.filter(Boolean).join('\n  ');
}

export function addStatementsCommand(program: Command): void {
  program
    .command('statements')
    .description(
      "show what a running server's SQL depends on and how often it hits, or why it is not cached",
    )
    .addOption(serverOption())
    .option('--json', "print JSON, with each statement's whole text")
    .action(async ({ url, json }: { url?: URL; json?: boolean }) => {
      const report = await askServer<Report>(url, 'cache/report');
      const { scope, replicas, watchedSeconds, statements } = report;
      if (json) {
        return console.log(
          JSON.stringify({ scope, replicas, watchedSeconds, statements }, null, 2),
        );
      }
      const none = 'No SELECT has gone through cache.pool yet.';
      const parts = statements.length > 0 ? statements.map(describe) : [none];
      console.log([trafficOf(report), ...parts].join('\n\n'));
    });
}
