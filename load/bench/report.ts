import { readFileSync, writeFileSync } from 'node:fs';
import { drawChart } from './chart.js';
import { readResults, type Section } from './results.js';
import * as tables from './tables.js';

const page = new URL('../../docs/performance.md', import.meta.url);
const chart = new URL('../../docs/performance.svg', import.meta.url);

function block<Figures>(
  results: Section<Figures> | undefined,
  tabulate: (figures: Figures) => tables.Table,
) {
  return results ? tables.markdown(tabulate(results.figures)) : 'Not measured yet.';
}

const setting = (results: Section<unknown> | undefined) =>
  results ? `\n\nMeasured on ${results.date}: ${results.setting}.` : '';

/** Redraws the chart, and the parts of the page between `<!-- name -->` and `<!-- /name -->`. */
export function writeReport() {
  const { comparison, operations, invalidation } = readResults();
  const blocks = {
    targets: block(comparison, tables.targetsTable) + setting(comparison),
    subjects: block(comparison, tables.subjectsTable),
    mix: block(comparison, tables.mixTable),
    operations: block(operations, tables.operationsTable) + setting(operations),
    invalidation: block(invalidation, tables.invalidationTable) + setting(invalidation),
  };
  let text = readFileSync(page, 'utf8');
  for (const [name, content] of Object.entries(blocks)) {
    const between = new RegExp(`(?<=<!-- ${name} -->).*(?=<!-- /${name} -->)`, 's');
    text = text.replace(between, () => `\n\n${content}\n\n`);
  }
  writeFileSync(page, text);
  if (comparison) writeFileSync(chart, drawChart(comparison.figures));
}
