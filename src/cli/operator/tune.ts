import Table from 'cli-table3';
import type { Command } from 'commander';
import ms from 'ms';
import type { FieldTuning, Report } from '../../index.js';
import { count, percent, trafficOf } from './format.js';
import { askServer, serverOption } from './server-client.js';

const SHOWN_LIFETIMES = [1, 5, 10, 30, 60, 300, 600, 3600];

function table(head: string[], rows: string[][]): string {
  const drawn = new Table({
    head,
    colAligns: head.map((_, column) => (column === 0 ? 'left' : 'right')),
    style: { head: [], border: [], compact: true },
  });
  drawn.push(...rows);
  return drawn.toString();
}

function measured(fields: readonly FieldTuning[]): string {
  return table(
    ['Field', 'maxAge', 'Reads', 'Hits', 'Cold', 'Expired', 'Invalidated', 'Evicted', 'Time saved'],
    fields.map(({ coordinate, maxAge, reads, hitRatio, misses, savedMs }) => [
      coordinate,
      `${maxAge}s`,
      count(reads),
      percent(hitRatio),
      ...[misses.cold, misses.expired, misses.invalidated, misses.evicted].map(count),
      ms(savedMs),
    ]),
  );
}

function predicted(fields: readonly FieldTuning[]): string {
  return table(
    ['Field', ...SHOWN_LIFETIMES.map((seconds) => ms(seconds * 1000)), 'Best'],
    fields.map(({ coordinate, predictions, best }) => [
      coordinate,
      ...predictions
        .filter(({ maxAge }) => SHOWN_LIFETIMES.includes(maxAge))
        .map(({ hitRatio }) => percent(hitRatio)),
      percent(best.hitRatio),
    ]),
  );
}

function advised(fields: readonly FieldTuning[]): string[] {
  const waiting = fields.filter(({ advice }) => advice.action === 'wait');
  const distinct = new Map(fields.map(({ advice }) => [advice.coordinate, advice]));
  const changes = [...distinct.values()]
    .filter(({ action }) => action !== 'wait' && action !== 'keep')
    .map(({ coordinate, reason, change, staleness }) =>
      [
        `${coordinate}${change?.location ? ` (${change.location})` : ''}: ${reason}`,
        ...(change ? [`  - ${change.from}`, `  + ${change.to}`, `  Staleness: ${staleness}`] : []),
      ].join('\n'),
    );
  if (changes.length === 0) changes.push('No change is advised.');
  if (waiting.length === 0) return changes;
  return [
    ...changes,
    `Too early to judge: ${waiting.map(({ coordinate }) => coordinate).join(', ')}.`,
  ];
}

function describe(report: Report): string {
  const { fields } = report;
  const heading = trafficOf(report);
  if (fields.length === 0) return `${heading}\nNo cached field has been read yet.`;
  return [
    `${heading}\n${measured(fields)}`,
    `Predicted hit ratio at each maxAge:\n${predicted(fields)}`,
    ...advised(fields),
  ].join('\n\n');
}

export function addTuneCommand(program: Command): void {
  program
    .command('tune')
    .description("show each field's hit ratio on a running server, and advise on its maxAge")
    .addOption(serverOption())
    .option('--json', 'print JSON')
    .action(async ({ url, json }: { url?: URL; json?: boolean }) => {
      const report = await askServer<Report>(url, 'cache/report');
      const { scope, replicas, watchedSeconds, fields } = report;
      console.log(
        json
          ? JSON.stringify({ scope, replicas, watchedSeconds, fields }, null, 2)
          : describe(report),
      );
    });
}
