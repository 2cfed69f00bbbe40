import { readFileSync, writeFileSync } from 'node:fs';
import { drawChart } from './chart.js';
import { GROUPS } from './groups.js';
import { markdown, type Table } from './markdown.js';
import { readResults, type Comparison, type Section } from './results.js';
import * as tables from './tables.js';
import { writersTable } from './writers.js';

const page = new URL('../../docs/performance.md', import.meta.url);
const chart = new URL('../../docs/performance.svg', import.meta.url);

function block<Figures>(
  results: Section<Figures> | undefined,
  tabulate: (figures: Figures) => Table,
) {
  if (!results) return 'Not measured yet.';
  return `${markdown(tabulate(results.figures))}\n\nMeasured on ${results.date}: ${results.setting}.`;
}

/** Redraws the chart, and the parts of the page between `<!-- name -->` and `<!-- /name -->`. */
export function writeReport() {
  const { groups = {}, operations, invalidation, writers } = readResults();
  const blocks: Record<string, string> = {
    operations: block(operations, tables.operationsTable),
    invalidation: block(invalidation, tables.invalidationTable),
    writers: block(writers, writersTable),
  };
  const comparison: Comparison = {};
  for (const [name, { columns }] of Object.entries(GROUPS)) {
    blocks[name] = block(groups[name], (figures) => tables.groupTable(figures, columns));
    Object.assign(comparison, groups[name]?.figures);
  }
  let text = readFileSync(page, 'utf8');
  for (const [name, content] of Object.entries(blocks)) {
    const between = new RegExp(`(?<=<!-- ${name} -->).*(?=<!-- /${name} -->)`, 's');
    text = text.replace(between, () => `\n\n${content}\n\n`);
  }
  writeFileSync(page, text);
  if (groups.warm) writeFileSync(chart, drawChart(comparison));
}
